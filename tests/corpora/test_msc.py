import json

import pytest

import longtalk as lt
from longtalk.errors import LongtalkWarning

ONE, TWO = "Speaker 1", "Speaker 2"


def record(*sessions, ids=(ONE, TWO, ONE), name="train_7"):
    *earlier, last = sessions
    return {
        "personas": [["I fly kites."], []],
        "dialog": [{"id": id, "text": text} for id, text in zip(ids, last, strict=False)],
        "metadata": {"initial_data_id": name},
        "previous_dialogs": [
            {"dialog": [{"text": text} for text in said], "time_num": 2, "time_unit": "days"}
            for said in earlier
        ],
    }


def save(path, *records):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return path


@pytest.mark.filterwarnings("error")
def test_each_earlier_session_alternates_from_the_first_speaker(tmp_path):
    [episode] = lt.load(save(tmp_path / "train.txt", record("abc", "de", "fg")))
    assert episode.id == "train_7"
    assert ["".join(u.speaker[-1] + u.text for u in s.utterances) for s in episode.sessions] == [
        "1a2b1c",
        "1d2e",
        "1f2g",
    ]


@pytest.mark.parametrize(
    ("ids", "speakers"),
    [((0, 1, 0), "121"), ((TWO, ONE, ONE), "211"), ((ONE, 2, 4), "121")],
)
def test_a_number_for_an_id_makes_no_new_speaker(tmp_path, ids, speakers):
    [episode] = lt.load(save(tmp_path / "train.txt", record("ab", "cde", ids=ids)))
    assert "".join(u.speaker[-1] for u in episode.sessions[1].utterances) == speakers
    assert episode.speakers == (ONE, TWO)


def test_an_episode_in_several_folders_counts_once_at_its_longest(tmp_path):
    save(tmp_path / "session_2/train.txt", record("ab", "cd"), record("ab", "xy"))
    save(tmp_path / "session_3/train.txt", record("ab", "cd", "ef"))
    with pytest.warns(LongtalkWarning, match="longer episode, dropped: 1"):
        assert {e.id: len(e.sessions) for e in lt.load(tmp_path)} == {"train_7": 3, "train_7-2": 2}


def test_a_bad_line_is_named(tmp_path):
    with pytest.raises(lt.LongtalkError, match=r"train\.txt, line 2: previous_dialogs"):
        lt.load(save(tmp_path / "train.txt", record("ab", "cd"), {"dialog": []}))
