import pandas as pd
import pytest

import longtalk as lt
from longtalk.analysis import leaderboard


def rows(**pi):
    who = {"episode": list("abcdef"), "question": 1}
    return pd.concat(pd.DataFrame(who | {"condition": c, "pi": own}) for c, own in pi.items())


def test_systems_are_ranked_by_their_net_and_one_without_a_placebo_is_not():
    table = rows(bm25=3.0, bm25_placebo=2.5, recent=1.0, recent_placebo=0.0, file=9.0)
    assert list(leaderboard.nets(table)["condition"]) == ["recent", "bm25"]
    assert list(leaderboard.nets(table, against="recent")["mean"]) == [8, 2]


def test_a_net_that_comes_from_harming_the_placebo_is_not_granted():
    assert list(leaderboard.nets(rows(a=0.0, a_placebo=-1.0))["mean"]) == [0]


def test_budgets_with_their_own_items_get_measures_rows_from_one_feeding(tiny, sample):
    fed = []

    class Store:
        def __init__(self):
            self.lines = []

        def add(self, session):
            fed.append(session)
            self.lines += [u.line for u in session.utterances]

        def search(self, query):
            return self.lines

    setup, systems = lt.Setup(lm=tiny), ["bm25", Store]
    many, few = (lt.sample_questions(sample[:3], n) for n in (4, 2))
    whole = lt.measure(sample, setup, systems, items=many, budget=[16, 32])
    once = len(fed)
    found = leaderboard.measure_budgets(sample, setup, systems, {16: few, 32: many})
    assert len(fed) == 2 * once
    assert found.groupby("budget").size().to_dict() == {16: 2 * 4, 32: 4 * 4}
    both = found.merge(whole, on=["episode", "question", "condition", "budget", "recalled_text"])
    assert list(both["pi_y"]) == pytest.approx(list(found["pi"]), abs=1e-4)
