import longtalk as lt
from made_up import numbered

EPISODES = [numbered(f"e{i}", 10, 10, 4) for i in range(2)]
REPLIES = lt.sample_replies(EPISODES, sessions=[3])


def test_history_is_the_end_of_the_past(tiny):
    last = "Bob: e0s2u7\nAnn: e0s2u8\nBob: e0s2u9"
    budgets = [0, 999, tiny.tokens.count(last)]
    rows = lt.measure(EPISODES, tiny, ["history"], items=REPLIES[:1], budget=budgets, placebo=False)
    nothing, some, everything = rows["recalled_text"]
    assert (nothing, some, everything.count("e0s")) == ("", last, 20)
    assert list(rows["limit"]) == ["", "", "past"]


def test_a_budget_beyond_the_window_is_marked_and_costs_no_context(tiny_model):
    narrow = lt.LanguageModel(tiny_model("llama"), window=150)
    rows = lt.measure(EPISODES, narrow, ["history"], items=REPLIES, budget=999)
    assert set(rows["limit"]) == {"window"} and not rows["dropped_context"].any()
    assert rows.groupby(["episode", "condition"])["recalled"].nunique().max() == 1
