"""Placeholders, repeated texts and bursts of messages."""

import warnings

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import longtalk as lt
from longtalk.corpora import checksum
from longtalk.errors import LongtalkWarning

pytestmark = pytest.mark.filterwarnings("ignore::longtalk.errors.LongtalkWarning")


def table(speakers, texts=None, episode="e"):
    """Two sessions, of which the first has one utterance."""
    texts = texts or [f"t{n}" for n in range(len(speakers))]
    sessions = [1] + [2] * (len(speakers) - 1)
    return pd.DataFrame(
        {"episode": episode, "session": sessions, "speaker": list(speakers), "text": texts}
    )


def asking(*evidence):
    return pd.DataFrame({"question": "?", "answer": "a", "evidence": list(evidence)})


def doubts(frame, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        lt.load(frame, **options)
    return [text for warning in caught if (text := str(warning.message)).startswith("In ")]


def test_placeholders_are_dropped_and_evidence_still_counts_their_rows():
    texts = ["<Media omitted>", "\u200eimage omitted", "null", "Mensagem apagada", "<b>"]
    with pytest.warns(LongtalkWarning, match="placeholders.*dropped: 3"):
        [episode] = lt.load(table("ABABA", texts), questions=asking("D2:4"))
    [session] = episode.sessions
    assert [(u.id, u.text) for u in session.utterances] == [("D2:2", "null"), ("D2:4", "<b>")]
    assert (session.number, episode.questions[0].evidence) == (1, ("D2:4",))


def test_a_text_that_is_much_of_the_replies_is_cited_but_not_quoted():
    texts = ["<no picture>" if n % 10 == 5 else f"t{n}" for n in range(102)]
    [doubt] = doubts(table("AB" * 51, texts))
    assert "10% of the replies are one and the same text, first at D2:5 of e" in doubt
    assert "picture" not in doubt and not doubts(table("AB" * 51))


def test_a_corpus_of_bursts_says_so_until_they_are_joined():
    [doubt] = doubts(frame := table("AAABB" * 6))
    assert "61% of the replies continue" in doubt and "join_bursts=True" in doubt
    assert doubts(frame, join_bursts="auto") and not doubts(frame, join_bursts=True)


def test_auto_joins_only_an_export(sample):
    export = table("AAAB", episode="telegram-0123abcd")
    counts = [len(lt.load(export, join_bursts=j)[0].utterances) for j in (False, "auto", True)]
    assert counts == [4, 3, 3]
    assert checksum(lt.load("sample", join_bursts="auto")) == checksum(sample)
    with pytest.raises(lt.LongtalkError, match="True, False or 'auto'"):
        lt.load(export, join_bursts="yes")


@settings(max_examples=30)
@given(st.text("AB", min_size=2, max_size=12))
def test_joining_loses_no_text_and_evidence_follows_it(speakers):
    frame = table(speakers)
    [apart] = lt.load(frame)
    questions = asking(*(u.id for u in apart.utterances))
    [joined] = lt.load(frame, questions=questions, join_bursts=True)
    assert "\n".join(u.text for u in joined.utterances).split() == list(frame.text)
    assert all(r.context[-1].speaker != r.utterance.speaker for r in joined.replies())
    by_id = {u.id: u for u in joined.utterances}
    for cited, question in zip(apart.utterances, joined.questions, strict=True):
        [holder] = (by_id[id] for id in question.evidence)
        assert cited.text in holder.text.split() and cited.speaker == holder.speaker


def test_memories_and_callbacks_follow_too(sample):
    joined = lt.load("sample", join_bursts=True)
    assert sum(len(e.utterances) for e in joined) < sum(len(e.utterances) for e in sample)
    for before, after in zip(sample, joined, strict=True):
        cited = [id for u in after.utterances for id in u.callbacks]
        cited += [id for s in after.sessions for memory in s.memories for id in memory.evidence]
        assert set(cited) <= {u.id for u in after.utterances}
        labels = [{label for u in e.utterances for label in u.labels} for e in (before, after)]
        assert labels[0] == labels[1]
