import json

import pandas as pd
import pytest

import longtalk as lt
from longtalk.corpora import checksum
from longtalk.errors import LongtalkWarning

pytestmark = pytest.mark.filterwarnings("ignore::longtalk.errors.LongtalkWarning")


def chat(*contents, **fields):
    roles = ("user", "assistant")
    return {
        **fields,
        "messages": [{"role": roles[n % 2], "content": c} for n, c in enumerate(contents)],
    }


def save(path, *records):
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return path


def texts(episodes):
    return {e.id: [[u.text for u in s.utterances] for s in e.sessions] for e in episodes}


def test_records_are_sessions_grouped_by_user_and_ordered_by_time(tmp_path):
    records = [
        chat("c", "d", user_id=7, conversation_id="x", created_at=1709500000),
        chat("e", "f", metadata={"user_id": "bo"}),
        chat("a", "b", user_id=7, conversation_id="y", created_at=1709400000),
    ]
    episodes = lt.load(save(tmp_path / "log.jsonl", *records))
    assert texts(episodes) == {"7": [["a", "b"], ["c", "d"]], "bo": [["e", "f"]]}
    assert episodes[0].speakers == ("user", "assistant") and episodes[0].sessions[0].date.day == 2


def test_only_what_people_said_is_an_utterance(tmp_path):
    parts = [{"type": "text", "text": "Look"}, {"type": "image_url", "image_url": {}}, "here"]
    record = chat(parts, None, "Well?", "A kite.", user_id="u")
    record["messages"][2:2] = [{"role": role, "content": "x"} for role in ("system", "tool")]
    counts = "not text, skipped: 1.*tool calls, skipped: 1.*tool messages, skipped: 2"
    with pytest.warns(LongtalkWarning, match=counts):
        episodes = lt.load(save(tmp_path / "log.jsonl", record))
    assert texts(episodes) == {"u": [["Look\nhere", "Well?", "A kite."]]}


def test_an_episode_may_span_files_and_10_comes_after_9(tmp_path):
    for number in (10, 9):
        save(tmp_path / f"day{number}.json", chat(str(number), user_id="u"))
    assert texts(lt.load(tmp_path)) == {"u": [["9"], ["10"]]}


def test_parquet_and_dataframes_hold_chats_too(tmp_path):
    records = [chat("a", "b", account="u"), chat("c", "d", account="u")]
    pd.DataFrame(records).to_parquet(path := tmp_path / "log.parquet")
    sources = save(tmp_path / "log.jsonl", *records), path, pd.read_parquet(path)
    loaded = [lt.load(source, columns={"episode": "account"}) for source in sources]
    assert len(set(map(checksum, loaded))) == 1 and loaded[0][0].id == "u"


def test_an_export_with_the_newest_message_first_is_turned_round(tmp_path):
    record = chat("b", "a", user_id="u")
    for message, day in zip(record["messages"], (3, 2), strict=True):
        message["timestamp"] = f"2024-03-0{day}"
    with pytest.warns(LongtalkWarning, match="turned round: 1"):
        episodes = lt.load(save(tmp_path / "log.jsonl", record), gap=1)
    assert texts(episodes) == {"u": [["a", "b"]]} and episodes[0].sessions[0].date.day == 2


def test_a_log_that_repeats_its_history_keeps_the_longest_request(tmp_path):
    records = [{"note": "a log"}, *(chat(*"abcdefgh"[:n]) for n in (4, 6, 8, 6))]
    counts = "cannot be read, skipped: 1.*begin another, dropped: 3"
    with pytest.warns(LongtalkWarning, match=counts):
        assert texts(lt.load(save(tmp_path / "log.jsonl", *records))) == {"log": [list("abcdefgh")]}


def test_a_session_counts_once_in_its_episode_but_a_greeting_is_no_copy(tmp_path):
    first, hello = ["I moved the hives; it's done.", "Good."], ["Hi", "Hello! How can I help?"]
    again = ["I moved the Hives; it’s done.", "Good."]
    save(tmp_path / "1.jsonl", *(chat(*said, user_id="u") for said in (hello, first, hello)))
    save(
        tmp_path / "2.jsonl",
        chat(*again, user_id="u"),
        chat(*hello, "x", user_id="u"),
        chat(*first, user_id="v"),
    )
    episodes = lt.load(tmp_path)
    assert texts(episodes) == {"u": [hello, first, hello, [*hello, "x"]], "v": [first]}
    assert episodes[0].utterances[-1].id == "D5:3"  # as someone who counts the records cites it


def test_a_record_that_goes_on_after_the_next_began_is_cut_there(tmp_path):
    records = chat("a", "b", "e", user_id="u"), chat("c", "d", user_id="u")
    for message in (message for record in records for message in record["messages"]):
        message["timestamp"] = f"2024-03-0{' abcde'.index(message['content'])}"
    [episode] = lt.load(save(tmp_path / "log.jsonl", *records))
    assert texts([episode]) == {"u": [["a", "b"], ["c", "d"], ["e"]]}
    assert [s.date.day for s in episode.sessions] == [1, 3, 5] and episode.utterances[
        -1
    ].id == "D1:3"


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (chat("b"), "line 2: give all records the same field"),
        (chat("b", user_id="u", session=1), "line 2: session '1' of episode 'u' is also at"),
        (chat("b", id="x"), "line 2: give all records the same field"),
        ({"user_id": "u", "messages": [{"content": "b"}]}, "line 2, message 1: no speaker"),
    ],
)
def test_a_fault_is_named_with_its_place(tmp_path, second, message):
    with pytest.raises(lt.LongtalkError, match=message):
        lt.load(save(tmp_path / "log.jsonl", chat("a", user_id="u", session=1), second))
