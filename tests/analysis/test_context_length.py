import math

import pandas as pd
import pytest

import longtalk as lt
from longtalk import analysis
from longtalk.core.placebo import Strangers
from longtalk.corpora import sample_replies
from longtalk.report import interval, matching_tokens
from longtalk.retrieval import resolve
from made_up import episode, numbered

pytestmark = pytest.mark.filterwarnings("ignore:Where there are fewer")
EPISODES = [numbered(f"e{i}", 10, 10, 4) for i in range(2)]
REPLIES = sample_replies(EPISODES, sessions=[3])


def test_history_is_the_end_of_the_past(tiny):
    nothing, some, everything = analysis.latest_history([0, 999, 31, 0], tiny)(REPLIES[:1])
    assert nothing.text == "" and some.text == "Bob: e0s2u7\nAnn: e0s2u8\nBob: e0s2u9"
    assert [len(passage) for passage in everything.passages] == [10, 10]
    assert [r.limit for r in (nothing, some, everything)] == ["", "", "past"]


def test_budgets_are_kept_on_real_text(tiny, sample):
    replies, budgets = sample_replies(sample, 8, sessions=[6]), [40, 100, 400]
    for method in (
        analysis.latest_history(budgets, tiny),
        analysis.turns_within(resolve(["bm25"]), budgets, tiny),
    ):
        for recall in method(replies):
            assert recall.budget - 130 < tiny.tokens.count(recall.text) <= recall.budget


def test_a_budget_beyond_the_window_is_marked_and_costs_no_context(tiny_model):
    narrow = lt.LanguageModel(tiny_model("llama"), window=150)
    recalls = analysis.with_placebos(
        analysis.latest_history([999], narrow), REPLIES, Strangers(EPISODES)
    )
    table = analysis.score_recalls(narrow, recalls)
    assert set(table["limit"]) == {"window"} and not table["dropped_context"].any()
    assert table.groupby(["episode", "condition"])["recalled"].nunique().max() == 1
    assert set(analysis.curves(table)["limited"]) == {1}


def test_context_is_measured_against_no_context(tiny):
    table = analysis.score_contexts(tiny, REPLIES[:1], [1, 2]).set_index("budget")
    head = "A conversation between Ann and Bob.\n\nNow:\n"
    bare, one = tiny.token_logprobs(
        [(f"{head}{said}Bob:", " e0s3u1") for said in ("", "Ann: e0s3u0\n")]
    )
    assert list(table["pi"]) == pytest.approx([0, *[(one - bare).mean()] * 2], abs=1e-5)
    assert list(table["limit"]) == ["", "", "session"]


def rows(condition, **columns):
    who = {"episode": list("abcdef"), "session": 2, "reply": "r", "budget": 8, "limit": ""}
    return pd.DataFrame(who | {"condition": condition} | columns)


def test_perplexity_is_pooled_over_tokens():
    table = rows("history", pi=0.0, loss=[1.0, 3.0] * 3, tokens=[3, 1] * 3)
    assert analysis.curves(table).set_index("metric")["mean"]["perplexity"] == pytest.approx(
        math.exp(1.5)
    )


def test_the_placebos_share_is_a_ratio_of_means_at_the_largest_budget():
    table = pd.concat(
        [
            rows("history", pi=[0.15, 0.25] * 3),
            rows("history_placebo", pi=0.05),
            rows("history", pi=9.0, budget=1),
        ]
    )
    assert analysis.placebo_share(table)["mean"] == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("gains", "told"), [([-0.02] * 6, "undefined"), ([0.3, -0.2] * 3, "−1.000 (no interval)")]
)
def test_there_is_no_interval_for_a_share_of_a_gain_that_may_be_none(gains, told):
    table = pd.concat([rows("history", pi=gains), rows("history_placebo", pi=-0.05)])
    with pytest.warns(UserWarning, match="share has no interval"):
        assert interval(analysis.placebo_share(table)) == told


def test_tokens_to_match_interpolates_and_never_extrapolates():
    points = pd.DataFrame(
        [
            ("history", 100, 90, 0.01, 0.0),
            ("history", 800, 790, 0.10, 0.05),
            ("bm25", 100, 80, 0.05, 0.02),
            ("bm25", 200, 180, 0.15, 0.04),
        ],
        columns=["condition", "budget", "tokens", "mean", "net"],
    ).assign(metric="pi")
    matches = analysis.tokens_to_match(points)
    assert matches["tokens"][0] == pytest.approx(130) and math.isnan(matches["tokens"][1])
    assert "about 130 tokens" in matching_tokens(matches[:1])
    assert "does not match it, reaching 80% of it with 180" in matching_tokens(matches[1:])


def test_generated_replies_are_set_against_the_reply_and_the_recalled_answer():
    class Parrot:
        def generate(self, prompts, decoding):
            return ["green tea" if "green tea" in prompt.text else "no tea" for prompt in prompts]

    reply = next(
        episode("e", ["A: drink?", "B: green tea"], ["A: now?", "B: green beans"]).replies()
    )
    recalls = [
        analysis.Recall.of(reply, "turn", reply.candidates()),
        analysis.Recall(reply, "none"),
    ]
    turn, none = analysis.generate_replies(Parrot(), recalls).itertuples()
    assert (turn.rouge1, turn.consistency_rouge1, turn.consistency_gain) == (0.5, 1, 0.5)
    assert none.rouge1 == 0 and math.isnan(none.consistency_rouge1)
