import json
from itertools import combinations

import pytest

import longtalk as lt
from longtalk.corpora import split_episodes
from longtalk.corpora.formats import gapchat
from longtalk.errors import LongtalkWarning
from longtalk.files import corpus_folders


def line(text, speaker="speaker_1", time="20230101-120000"):
    return {"speaker": speaker, "text": text, "time": time}


def episode(*sessions):
    return {"gap": ["2 days", "2 days"], "sessions": sessions}


def save(path, *episodes):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(episodes))
    return path


def test_speech_is_repaired_and_the_rest_is_dropped_and_counted(tmp_path):
    first = [
        line("sion:", "initial s"),
        line(" A kite?\n"),
        line("hat's my kite.", "peaker_2:"),
        line("ites fly.", "peaker_1:"),
        line(" "),
    ]
    path = save(tmp_path / "a.json", episode(first, [], [line("", "session 3")], [line("Windy.")]))
    with pytest.warns(LongtalkWarning) as caught:
        [read] = lt.load(path)
    assert [(u.id, u.line) for u in read.utterances] == [
        ("D1:2", "speaker_1: A kite?"),
        ("D1:3", "speaker_2: That's my kite."),
        ("D1:4", "speaker_1: ites fly."),
        ("D4:1", "speaker_1: Windy."),
    ]
    assert [session.number for session in read.sessions] == [1, 2]
    [warning] = caught
    for count in ("or text, dropped: 3", "repaired: 2", "empty sessions, dropped: 2"):
        assert count in str(warning.message)


@pytest.mark.filterwarnings("error")
def test_collection_times_neither_order_nor_date_the_sessions(tmp_path):
    sessions = [line("First", time="20230301-120000")], [line("Second", time="20230101-120000")]
    [read] = lt.load(save(tmp_path / "a.json", episode(*sessions)))
    assert [(s.utterances[0].text, s.date) for s in read.sessions] == [
        ("First", None),
        ("Second", None),
    ]


def test_ids_do_not_depend_on_where_a_file_lies_or_what_is_read_with_it(tmp_path):
    parts = ("eval", "test")
    files = [save(tmp_path / f"a/{p}/3_session.json", episode([line(p)])) for p in parts]
    ids = [e.id for file in files for e in lt.load(file, format="gapchat")]
    assert [e.id for e in lt.load(tmp_path / "a")] == ids and len(set(ids)) == 2
    assert lt.load(files[1].rename(tmp_path / "moved.json"))[0].id == ids[1]


def test_repeated_and_empty_episodes_are_kept(tmp_path):
    short, longer = episode([line("Hi")]), episode([line("Hi")], [line("Again")])
    save(tmp_path / "a.json", short, longer, episode([], []))
    save(tmp_path / "b.json", short)
    with pytest.warns(LongtalkWarning, match="empty sessions, dropped: 2"):
        read = lt.load(tmp_path)
    assert [len(e.sessions) for e in read] == [1, 2, 0, 1] and read[3].id == f"{read[0].id}-2"


def test_a_bad_file_is_refused_with_its_cause(tmp_path):
    path = save(tmp_path / "a.json", episode([line("Hi")]), episode([{"speaker": "speaker_1"}]))
    with pytest.raises(lt.LongtalkError, match=r"a\.json, record 2: sessions\.0\.0\.text"):
        lt.load(path)
    with pytest.raises(lt.LongtalkError, match=r"\.yaml: sessions\.0"):
        lt.load("sample", format="gapchat")


@pytest.fixture(scope="module")
def real():
    if not all(any((f / d.path).is_file() for f in corpus_folders()) for d in gapchat.DOWNLOADS):
        pytest.skip("GapChat is not on disk; set LONGTALK_DATA")
    with pytest.warns(LongtalkWarning, match="or text, dropped: 86.*repaired: 5"):
        episodes = lt.load("gapchat")
    return episodes


def test_the_real_corpus_has_its_known_counts(real):
    assert len(real) == 300 and sum(len(e.sessions) for e in real) == 1110 - 9
    assert sum(len(e.utterances) for e in real) == 23761 - 85 - 1
    assert {speaker for e in real for speaker in e.speakers} == {"speaker_1", "speaker_2"}


@pytest.mark.filterwarnings("ignore::longtalk.errors.LongtalkWarning")
@pytest.mark.parametrize("seed", range(5))
def test_the_real_splits_share_no_episode_or_session(real, seed):
    splits = split_episodes(real, seed=seed)
    for parts in ((splits.train, splits.dev, splits.test), (splits.half_a, splits.half_b)):
        ids = [{e.id for e in part} for part in parts]
        said = [
            {hash(tuple(u.text for u in s.utterances)) for e in part for s in e.sessions}
            for part in parts
        ]
        for one, other in (*combinations(ids, 2), *combinations(said, 2)):
            assert one and other and not one & other
