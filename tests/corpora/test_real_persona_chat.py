import json
from datetime import datetime
from itertools import combinations

import pytest

import longtalk as lt
from longtalk.corpora import split_episodes
from longtalk.corpora.formats import real_persona_chat
from longtalk.errors import LongtalkWarning


def day(n):
    return f"2022-08-{n:02}T10:00:00"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content, ensure_ascii=False), "utf-8")
    return path


def save(folder, number, *times, pair=("XA", "XB"), speaker=None):
    said = [
        {"interlocutor_id": speaker or pair[n % 2], "text": f"凧{n}", "timestamp": time}
        for n, time in enumerate(times)
    ]
    content = {"dialogue_id": number, "interlocutors": pair, "utterances": said}
    return write(folder / f"{number:05}.json", content)


def openings(episode):
    return [session.utterances[0].id for session in episode.sessions]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("format", [None, "real_persona_chat"])
def test_a_pair_in_either_order_is_one_episode_in_time_order(tmp_path, format):
    save(tmp_path, 1, day(9), day(9))
    save(tmp_path, 2, day(1), day(1), pair=("XA", "XC"))
    save(tmp_path, 3, day(2), day(2), pair=("XB", "XA"))
    first, second = lt.load(tmp_path, format=format)
    assert (first.id, second.id) == ("XA-XB", "XA-XC")
    assert openings(first) == ["D3:0", "D1:0"]
    assert [(s.number, s.date.day) for s in first.sessions] == [(1, 2), (2, 9)]
    assert first.language == next(first.replies()).language == "ja"


def test_one_file_is_one_session_with_every_utterance_in_its_place(tmp_path):
    [episode] = lt.load(save(tmp_path, 7, day(3), day(2), day(3), speaker="XB"))
    assert [u.line for u in episode.utterances] == ["XB: 凧0", "XB: 凧1", "XB: 凧2"]
    assert [session.date for session in episode.sessions] == [datetime(2022, 8, 2, 10)]


def test_missing_times_and_empty_sessions_are_counted(tmp_path):
    for number, times in enumerate([["NaT"], [day(9)], ["NaT", day(2)], ["NaT"], []], start=1):
        save(tmp_path, number, *times)
    counts = r"empty sessions, dropped: 1 \(5\).*by their id: 2"
    with pytest.warns(LongtalkWarning, match=counts):
        [episode] = lt.load(tmp_path)
    assert openings(episode) == ["D1:0", "D3:0", "D4:0", "D2:0"]
    assert [s.date and s.date.day for s in episode.sessions] == [None, 2, None, 9]


def test_a_whole_clone_loads(tmp_path):
    save(tmp_path / "real_persona_chat/dialogues", 1, day(1))
    profile = {"interlocutor_id": "XA", "persona": ["凧が好き。"]}
    profiles = write(tmp_path / "real_persona_chat/interlocutors.json", {"XA": profile})
    trial = {"system_id": "bot", "interlocutor_id": "XA"}
    write(tmp_path / "llm_dialogue_system/prompts.json", {"bot": [trial | {"prompt": "凧"}]})
    write(tmp_path / "llm_dialogue_system/bot.json", [trial | {"dialogue_id": 1, "utterances": []}])
    (tmp_path / "README.md").touch()
    with pytest.warns(LongtalkWarning, match="no known format, skipped: 3"):
        assert [e.id for e in lt.load(tmp_path)] == ["XA-XB"]
    with pytest.raises(lt.LongtalkError, match="none of the known formats"):
        lt.load(profiles)


@pytest.mark.parametrize(
    ("time", "options", "cause"),
    [
        ("soon", {}, r"utterances\.0\.timestamp"),
        (day(1) + "+09:00", {}, "timezone"),
        (day(1), {"pair": ("XA", "XB", "XC")}, "interlocutors"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, time, options, cause):
    with pytest.raises(lt.LongtalkError, match=rf"00001\.json.*{cause}"):
        lt.load(save(tmp_path, 1, time, **options))


def test_a_dialogue_in_two_files_is_refused(tmp_path):
    for folder in "ab":
        save(tmp_path / folder, 1, day(1))
    with pytest.raises(lt.LongtalkError, match="2 utterances of XA-XB have the id 'D1:0'"):
        lt.load(tmp_path)


@pytest.fixture(scope="module")
def real():
    if not real_persona_chat.DOWNLOAD.find():
        pytest.skip("RealPersonaChat is not on disk; set LONGTALK_DATA")
    with pytest.warns(LongtalkWarning, match="Reading real_persona_chat"):
        return lt.load("real_persona_chat")


def test_the_real_pairs_have_their_known_counts(real):
    pairs = [e for e in real if e.id in real_persona_chat.PAIRS.split()]  # a clone holds more
    assert len(pairs) == 20 and sum(len(e.sessions) for e in pairs) == 631
    assert sum(len(e.utterances) for e in pairs) == 18992
    for episode in pairs:
        dates = [session.date for session in episode.sessions]
        assert dates == sorted(dates) and len(episode.speakers) == 2


@pytest.mark.filterwarnings("ignore::longtalk.errors.LongtalkWarning")
@pytest.mark.parametrize("seed", range(5))
def test_the_real_splits_share_no_episode_or_speaker(real, seed):
    splits = split_episodes(real, seed=seed)
    for parts in ((splits.train, splits.dev, splits.test), (splits.half_a, splits.half_b)):
        names = [{name for e in part for name in (e.id, *e.speakers)} for part in parts]
        for one, other in combinations(names, 2):
            assert one and other and not one & other
