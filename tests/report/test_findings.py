import math

import pandas as pd
import pytest

import longtalk as lt
from longtalk.report import pair_verdicts


@pytest.mark.parametrize("lead", [0, 1e-5])
def test_level_conditions_get_their_interval_and_no_size(lead):
    rows = pd.DataFrame(
        {"episode": episode, "reply": "r", "condition": name, "pi": pi}
        for episode in range(10)
        for name, pi in (("a", lead + 0.125 * (-1) ** episode), ("b", 0.0))
    )
    said = pair_verdicts(lt.head_to_head(rows))
    assert said.endswith("Undecided: a against b (nearly level at 0.000 [−0.103, 0.103]).")


@pytest.mark.parametrize(
    ("needed", "words"),
    [
        (1526, " (about 1,500 needed)"),
        (80, " (over 100 needed)"),
        (103, " (over 100 needed)"),
        (math.nan, ""),
    ],
)
def test_the_size_needed_is_rough_and_never_one_that_was_already_too_small(needed, words):
    pair = {"condition": "a", "against": "b", "significant": False, "n": 100, "needed": needed}
    assert pair_verdicts(pd.DataFrame([pair])).endswith(f"Undecided: a against b{words}.")
