import json
import pickle

import pytest

import longtalk as lt
from longtalk.core.placebo import Strangers
from longtalk.corpora import split_episodes
from longtalk.corpora.formats.msc import DOWNLOAD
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
    path.parent.mkdir(parents=True, exist_ok=True)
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


def test_one_split_can_be_read_alone(tmp_path):
    save(tmp_path / "valid.txt", record("ab", "cd"))
    save(tmp_path / "test.txt", record("ef", "gh") | {"metadata": {"initial_data_id": "test_1"}})
    assert [episode.id for episode in lt.load(tmp_path, split="test")] == ["test_1"]
    with pytest.raises(lt.LongtalkError, match=r"no split 'train', but \['test', 'valid'\]"):
        lt.load(tmp_path, split="train")


def test_a_bad_line_is_named(tmp_path):
    with pytest.raises(lt.LongtalkError, match=r"train\.txt, line 2: metadata"):
        lt.load(save(tmp_path / "train.txt", record("ab", "cd"), {"dialog": []}))


def annotated(said, notes, name="train_7"):
    lines = [
        {"id": f"bot_{n % 2}", "text": text, "agg_persona_list": ["LEAK"]}
        | ({"persona_text": note} if note != "-" else {})
        for n, (text, note) in enumerate(zip(said, notes, strict=True))
    ]
    personas = {"init_personas": [["I fly kites."], ["I row."]]}
    leaks = {"followup": "LEAK", "newfact": "LEAK"}
    return {"initial_data_id": name, "dialog": lines, "init_personachat": personas} | leaks


@pytest.mark.filterwarnings("ignore")
def test_notes_become_memories_and_a_further_annotated_session_follows_on(tmp_path):
    save(tmp_path / "dialogue/session_2/valid.txt", record("ab", "cd"))
    for number, said, notes in [(1, "ab", "x-"), (2, "Cd", "-y"), (3, "ef", "z-")]:
        save(tmp_path / f"notes/session_{number}/valid.txt", annotated(said, notes))
    [episode] = lt.load(tmp_path)
    assert "".join(u.text for u in episode.utterances) == "abcdef" and episode.split == "valid"
    assert [(m.text, m.owner, m.evidence) for s in episode.sessions for m in s.memories] == [
        ("x", ONE, ("D1:1",)),
        ("y", TWO, ("D2:2",)),
        ("z", ONE, ("D3:1",)),
    ]
    assert [u.labels for u in episode.sessions[1].utterances] == [(), ("y",)]
    assert b"LEAK" not in pickle.dumps(episode)


@pytest.mark.parametrize(("number", "said"), [(2, "xy"), (4, "gh")])
def test_notes_on_other_words_or_after_a_missing_session_are_counted(tmp_path, number, said):
    save(tmp_path / "dialogue/session_2/valid.txt", record("ab", "cd"))
    save(tmp_path / f"notes/session_{number}/valid.txt", annotated(said, "uv"))
    with pytest.warns(LongtalkWarning, match="fit nowhere, skipped: 1"):
        [episode] = lt.load(tmp_path)
    assert [session.memories for session in episode.sessions] == [(), ()]


def test_annotated_sessions_need_their_numbered_folder(tmp_path):
    with pytest.raises(lt.LongtalkError, match="line 1: only a folder such as session_2"):
        lt.load(save(tmp_path / "valid.txt", annotated("ab", "x-"), annotated("cd", "x-")))


@pytest.mark.filterwarnings("ignore")
def test_the_real_corpus_has_its_counts_its_own_test_part_and_true_strangers():
    if not DOWNLOAD.find():
        pytest.skip("Multi-Session Chat is not on disk; set LONGTALK_DATA")
    episodes = [e for e in lt.load("msc") if e.split != "train"]
    sessions = [session for episode in episodes for session in episode.sessions[:4]]
    assert (len(episodes), len(sessions)) == (1001, 4004)
    assert sum(len(session.utterances) for session in sessions) == 49_834
    assert sum(len(session.memories) for session in sessions) == 32_829
    splits = split_episodes(episodes)
    assert (len(splits.train), len(splits.dev), len(splits.test)) == (450, 50, 501)
    assert {episode.split for episode in splits.test} == {"test"}
    strangers = Strangers(splits.test)
    for ours in splits.test:
        lenders = [e for turn in range(3) for e in strangers.lenders(ours.id, turn)]
        assert lenders and ours.persona and not any(e.persona & ours.persona for e in lenders)
