"""Odd conversations: a third speaker, empty and long utterances, runs, and lone episodes."""

import pandas as pd
import pytest

import longtalk as lt
from longtalk.core.placebo import Strangers
from longtalk.core.prompts import build_prompt
from longtalk.corpora import sample_replies
from longtalk.errors import LongtalkWarning


def table(**episodes):
    """`kite="Ann:hi Bob:hey | Ann:bye"` is an episode of two sessions."""
    rows = [
        (name, number, *line.split(":"))
        for name, sessions in episodes.items()
        for number, session in enumerate(sessions.split("|"))
        for line in session.split()
    ]
    return pd.DataFrame(rows, columns=["episode", "session", "speaker", "text"])


def test_a_third_speaker_is_reported_and_keeps_their_lines():
    frame = table(trio="Ann:a Cy:b Bob:c | Cy:d Bob:e", duo="Di:f Ed:g Di:h | Di:i Ed:j")
    with pytest.warns(LongtalkWarning, match=r"two speakers, kept: 1 \(trio\)"):
        episodes = lt.load(frame)
    trio, duo = sample_replies(episodes)
    assert [turn.text for turn in trio.candidates()] == ["Ann: a", "Cy: b\nBob: c"]
    assert build_prompt(trio).header == "A conversation between Ann and Bob and Cy."
    strangers = Strangers(episodes)
    assert [u.speaker for u in strangers.swap(duo).past[0].utterances] == ["Di", "Ed", "Di"]
    assert [u.speaker for u in strangers.swap(trio).past[0].utterances] == ["Ann", "Cy", "Ann"]


def test_an_empty_utterance_is_context_but_never_a_reply():
    episodes = lt.load(table(e="Ann:a Bob:b | Ann:c Bob: Ann:d"))
    with pytest.warns(LongtalkWarning, match="1 replies have no text"):
        [reply] = sample_replies(episodes)
    assert build_prompt(reply).text.endswith("Ann: c\nBob: \nAnn:")


@pytest.mark.filterwarnings("error")
def test_a_run_of_one_speaker_is_never_merged():
    [reply] = sample_replies(lt.load(table(e="Ann:a Ann:b Bob:c Bob:d | Bob:e Bob:f")))
    assert [turn.text for turn in reply.candidates()] == ["Ann: a", "Ann: b\nBob: c", "Bob: d"]


def test_an_episode_of_one_session_has_no_reply_but_lends_its_past():
    with pytest.warns(LongtalkWarning, match=r"of one session.*: 1 \(short\)"):
        episodes = lt.load(table(short="Cy:x Di:y", long="Ann:a Bob:b | Ann:c Bob:d"))
    [reply] = sample_replies(episodes)
    assert [u.text for u in Strangers(episodes).swap(reply).past[0].utterances] == ["x", "y"]
    with pytest.raises(lt.LongtalkError, match="needs an earlier session"):
        sample_replies(episodes[:1])
