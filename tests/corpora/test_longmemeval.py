import json
from datetime import datetime

import pytest

import longtalk as lt
from longtalk.dialogue import Question
from longtalk.errors import LongtalkWarning
from longtalk.files import corpus_folders

pytestmark = pytest.mark.filterwarnings("ignore::longtalk.errors.LongtalkWarning")


def chat(asked, answered, **marks):
    return [{"role": "user", "content": asked, **marks}, {"role": "assistant", "content": answered}]


LATER = "s2", "2023/05/20 (Sat) 17:50", chat("I bought a fourth hen.", "Name her.", has_answer=True)
EARLIER = "s1", "2023/05/02 (Tue) 08:05", chat("I keep three hens.", "Good.", has_answer=False)


def item(*sessions, **changes):
    ids, dates, messages = zip(*sessions, strict=True)
    return {
        "question_id": "q1",
        "question_type": "multi-session",
        "question": "How many hens?",
        "answer": 4,
        "question_date": "2023/06/01 (Thu) 09:00",
        "haystack_dates": dates,
        "haystack_session_ids": ids,
        "haystack_sessions": messages,
    } | changes


@pytest.fixture
def load(tmp_path):
    def load(*items):
        (tmp_path / "any.json").write_text(json.dumps(items))
        return lt.load(tmp_path / "any.json")

    return load


def test_a_question_is_an_episode_whose_sessions_go_by_date(load):
    with pytest.warns(LongtalkWarning, match=r"put in date order: 1 \(q1\)\.$"):
        [episode] = load(item(LATER, EARLIER))
    assert [(u.id, u.line) for u in episode.utterances] == [
        ("D1:1", "user: I keep three hens."),
        ("D1:2", "assistant: Good."),
        ("D2:1", "user: I bought a fourth hen."),
        ("D2:2", "assistant: Name her."),
    ]
    dates = [datetime(2023, 5, 2, 8, 5), datetime(2023, 5, 20, 17, 50)]
    assert episode.id == "q1" and [session.date for session in episode.sessions] == dates
    asked = Question("How many hens?", "4", "multi-session", ("D2:1",), datetime(2023, 6, 1, 9))
    assert episode.questions == (asked,)


def test_an_abstention_question_has_no_answer_and_shared_sessions_are_counted(load):
    with pytest.warns(LongtalkWarning, match=r"several histories share, kept: 1\.$"):
        _, episode = load(item(EARLIER, LATER), item(EARLIER, question_id="q1_abs", answer="None."))
    assert episode.questions[0].answer is None


@pytest.mark.parametrize(
    ("extra", "kept", "note"),
    [
        (("s3", "2023/05/21 (Sun) 10:00", []), 2, "empty sessions.*"),
        (("s2", "2023/05/21 (Sun) 10:00", LATER[2]), 2, "copies of one, dropped"),
        (("s3", "soon", chat("Hi.", "Hi.")), 3, "unreadable dates, left empty"),
    ],
)
def test_an_odd_session_is_counted(load, extra, kept, note):
    with pytest.warns(LongtalkWarning, match=f"{note}: 1"):
        [episode] = load(item(EARLIER, LATER, extra))
    assert [s.number for s in episode.sessions] == list(range(1, kept + 1))
    assert episode.questions[0].evidence == ("D2:1",)


def test_lists_that_are_not_parallel_are_refused(load):
    with pytest.raises(lt.LongtalkError, match=r"any\.json, record 1: .* differ in number"):
        load(item(EARLIER, haystack_dates=[]))


def test_the_real_slice():
    path = corpus_folders()[0] / "longmemeval_slice/oracle_sample.json"
    if not path.is_file():
        pytest.skip("The slice of LongMemEval is not on disk; set LONGTALK_DATA")
    episodes = lt.load(path)
    assert len(episodes) == 97 and sum(e.questions[0].answer is None for e in episodes) == 2
    for episode, record in zip(episodes, json.loads(path.read_bytes()), strict=True):
        messages = [message for session in record["haystack_sessions"] for message in session]
        texts = {u.id: u.text for u in episode.utterances}
        marked = sorted(m["content"].strip() for m in messages if m["has_answer"])
        assert len(texts) == len(messages)
        assert sorted(texts[id] for id in episode.questions[0].evidence) == marked
