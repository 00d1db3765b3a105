import pandas as pd

from longtalk.analysis import select
from longtalk.analysis.select_rule import SECOND_THRESHOLD, select_again
from longtalk.retrieval import Dense
from made_up import episode

TALKS = [
    episode(
        "a",
        ["Ann: The weather is lovely today.", "Bo: My cat Zanzibar swallowed a thimble."],
        [
            "Bo: Hello.",
            "Ann: The weather is lovely today.",
            "Bo: Yes.",
            "Ann: Has Zanzibar passed the thimble?",
        ],
    ),
    episode("b", *[["Cy: The weather is lovely today.", "Di: Have some tea."] * 4] * 3),
]


def test_of_two_replies_with_one_margin_it_takes_the_callback_and_not_the_habit():
    replies = list(TALKS[0].replies())
    first = pd.DataFrame(
        {
            "episode": "a",
            "session": 2,
            "reply": [reply.utterance.id for reply in replies],
            "position": [1, 2, 3],
            "margin": [3.1, None, 3.1],
            "selected": [True, False, False],
        }
    )
    second = select_again(TALKS, first, Dense())
    assert list(second["selected"]) == [False, False, True]
    assert second["evidence"].iloc[-1] == "D1:2" and second["evidence"].count() == 1


def test_the_shipped_labels_follow_their_rule_and_leave_the_first_as_they_were(locomo, tiny):
    first = select.selection(locomo, lm=None)
    second = select.second_selection(locomo, first, tiny)
    assert second["selected"].equals(second["score"] >= SECOND_THRESHOLD)
    for subset, labels in (("select", first), ("select_v2", second)):
        picks = select.keys_of(labels[labels["selected"]])
        assert select.subset_keys(subset, locomo, tiny) == picks
    assert second["selected"].sum() >= first["selected"].sum() == 234
