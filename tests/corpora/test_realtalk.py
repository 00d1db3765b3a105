import json
from datetime import datetime

import pytest

import longtalk as lt
from longtalk.errors import LongtalkWarning


def line(id, speaker="Ann", **fields):
    time = "02.01.2024, 22:42:04"
    return {"clean_text": "Hi", "speaker": speaker, "date_time": time, "dia_id": id} | fields


@pytest.fixture
def load(tmp_path):
    def load(*evidence):
        chat = {
            "name": {"speaker_1": "Ann", "speaker_2": "bo"},
            "session_10": [line("D8:1", "bo"), line("D8:2", blip_caption="a kite")],
            "session_9": [line("D7:1"), line("D7:2"), line("D7:4"), line("D7:10", "bo")],
            "session_9_date_time": "02.01.2024, 22:42:04",
            "events_session_9": {"agent_a": []},
            "qa": [{"question": "When?", "answer": 2013, "category": 2, "evidence": evidence}],
        }
        (tmp_path / "chat.json").write_text(json.dumps(chat))
        return lt.load(tmp_path / "chat.json")[0]

    return load


@pytest.mark.filterwarnings("error")
def test_sessions_ids_runs_and_dates_are_kept(load):
    episode = load("D8:2")
    assert (episode.id, [len(s.utterances) for s in episode.sessions]) == ("Ann-bo", [4, 2])
    assert episode.sessions[0].date == datetime(2024, 1, 2, 22, 42, 4)
    assert (episode.utterances[-1].id, episode.utterances[-1].caption) == ("D8:2", "a kite")
    assert (episode.questions[0].answer, episode.questions[0].category) == ("2013", "temporal")


@pytest.mark.parametrize(
    ("cited", "found", "report"),
    [
        ("D7:2-D7:10", "D7:2 D7:4 D7:10", "ranges"),
        ("D7:3 - D8:1", "D7:4 D7:10 D8:1", "ranges"),
        ("D7:1-2", "D7:1 D7:2", "ranges"),
        ("D7:1. D8:1; D7:3", "D7:1 D8:1", r"no utterance, dropped: 1 \(D7:3\)"),
        ("D", "", "questions without evidence: 1"),
    ],
)
def test_evidence_is_spelt_out_and_dead_ids_are_reported(load, cited, found, report):
    with pytest.warns(LongtalkWarning, match=report):
        assert load(cited).questions[0].evidence == tuple(found.split())
