import json
from collections import Counter
from datetime import datetime

import pytest

import longtalk as lt
from longtalk.errors import LongtalkWarning


def line(id, speaker="Ann", **more):
    return {"speaker": speaker, "dia_id": id, "text": f" said {id}\n", **more}


QUIRKY = {
    "sample_id": "conv-1",
    "conversation": {
        "speaker_a": "Ann",
        "speaker_b": "Bob",
        "session_10": [line("D10:1"), line("D10:2", "Bob")],
        "session_9": [line("D9:1", blip_caption="a kite"), line("D9:2", "Bob")],
        "session_9_date_time": "1:56 pm on 8 May, 2023",
        "session_11_date_time": "2:00 pm on 9 May, 2023",
    },
    "qa": [
        {"question": "a", "answer": 2022, "category": 2, "evidence": ["D9:1; D10:2"]},
        {"question": "b", "adversarial_answer": "no", "category": 5, "evidence": ["D9:1 D9:2"]},
        {
            "question": "c",
            "answer": "x",
            "category": 1,
            "evidence": ["D:9:2", "D10:01", "D", "D4:36"],
        },
        {"question": "d", "answer": "x", "category": 3, "evidence": []},
    ],
    "observation": {
        "session_9_observation": {"Ann": [["f", ["D9:1", "D9:2"]], ["g", "D9:1, D9:2"]]}
    },
    "event_summary": {"events_session_9": {"Bob": ["moves"], "date": "8 May"}},
}


def test_every_quirk_is_read_and_reported_once(tmp_path):
    path = tmp_path / "quirky.json"
    path.write_text(json.dumps([QUIRKY]))
    with pytest.warns(LongtalkWarning) as caught:
        [episode] = lt.load(path)
    [report] = [str(warning.message) for warning in caught]
    assert "dropped: 2 (D, D4:36)" in report and "repaired: 2" in report and "ignored: 1" in report

    first, second = episode.sessions
    assert [first.utterances[0].id, second.utterances[0].id] == ["D9:1", "D10:1"]
    assert (first.date, second.date) == (datetime(2023, 5, 8, 13, 56), None)
    assert (first.utterances[0].text, first.utterances[0].caption) == ("said D9:1", "a kite")
    assert first.utterances[1].labels == ("f", "g")
    assert [(m.text, m.owner) for m in first.memories if m.kind == "personal_event"] == [
        ("moves", "Bob")
    ]
    assert [(q.answer, q.category, q.evidence) for q in episode.questions] == [
        ("2022", "temporal", ("D9:1", "D10:2")),
        (None, "adversarial", ("D9:1", "D9:2")),
        ("x", "multi-hop", ("D9:2", "D10:1")),
        ("x", "open-domain", ()),
    ]


def test_the_real_file_gives_its_known_counts(locomo):
    said = [u for episode in locomo for u in episode.utterances]
    sessions = [s for episode in locomo for s in episode.sessions]
    questions = [q for episode in locomo for q in episode.questions]
    assert (len(locomo), len(sessions), len(said)) == (10, 272, 5882)
    assert sum(bool(u.caption) for u in said) == 1226
    assert sum(1 for episode in locomo for _ in episode.replies()) == 5396
    assert sum(bool(m.evidence) for s in sessions for m in s.memories) == 2541
    assert all(s.date and s.summary for s in sessions)
    assert Counter(q.category for q in questions) == {
        "multi-hop": 282,
        "temporal": 321,
        "open-domain": 96,
        "single-hop": 841,
        "adversarial": 446,
    }
    assert sum(q.answer is None for q in questions) == 444
    assert sum(bool(q.evidence) for q in questions) == 1982
