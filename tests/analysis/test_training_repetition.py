"""The rule for repetitive sessions."""

import random

import pytest

import longtalk as lt
from longtalk.analysis import training
from longtalk.analysis.training.repetition import repeated_shares
from longtalk.corpora.splits import Splits
from made_up import episode

FIRST = ["A: we went to the sea", "B: Hi"]
AGAIN = ["A: We went to the hills!", "B: Hi", "A: one two three four", "B: one two three four"]
FRESH = ["A: something else was said today", "B: Hi"]


def splits_of(*episodes):
    return Splits(*[list(episodes)] * 5)


def test_a_phrase_is_a_repeat_if_any_earlier_utterance_has_it():
    assert repeated_shares(episode("e", FIRST, AGAIN, FRESH, ["A: Hi"])) == [0, 0.5, 0, 0]


def test_a_repetitive_session_is_neither_a_reply_nor_a_past():
    splits = splits_of(episode("long", FIRST, AGAIN, FRESH), episode("short", FIRST, AGAIN))
    [kept] = training.without_repetitive(splits, 0.4).test
    [reply] = kept.replies()
    assert (reply.session, [session.number for session in reply.past]) == (3, [1])
    assert training.without_repetitive(splits, 0.5) == splits


@pytest.mark.parametrize("seed", range(5))
def test_a_higher_limit_keeps_more_and_one_keeps_all(seed):
    rng = random.Random(seed)

    def session():
        return [f"{who}: {' '.join(rng.choices('xyz', k=7))}" for who in "AB"]

    talks = (episode(f"e{n}", *(session() for _ in range(5))) for n in range(6))
    splits = splits_of(episode("safe", FIRST, FRESH), *talks)
    parts = [training.without_repetitive(splits, limit) for limit in (0, 0.2, 1)]
    few, more, every = ({(e.id, s) for e in part.dev for s in e.sessions} for part in parts)
    assert few < more < every and parts[-1] == splits


def test_a_limit_that_empties_a_split_or_is_no_share_is_refused():
    splits = splits_of(episode("short", FIRST, AGAIN))
    with pytest.raises(lt.LongtalkError, match="no episode of train keeps two sessions"):
        training.without_repetitive(splits, 0.1)
    with pytest.raises(lt.LongtalkError, match="from 0 to 1"):
        training.without_repetitive(splits, 10)
