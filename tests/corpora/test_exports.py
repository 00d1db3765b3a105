"""The exports of messengers and assistants. The files in cases/ are model-written."""

import json
import shutil
import warnings
import zipfile
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import accumulate, permutations
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import longtalk as lt
from longtalk.cli import app
from longtalk.corpora import checksum, list_chats, to_json_lines
from longtalk.corpora.reading import LIMITS
from longtalk.errors import LongtalkWarning

pytestmark = pytest.mark.filterwarnings("ignore::longtalk.errors.LongtalkWarning")

CASES = Path(__file__).parent / "cases"
INPUTS = {p.name.split(".")[0]: p for p in sorted(CASES.glob("*-*")) if "expected" not in p.name}
MESSENGERS = [name for name in INPUTS if name.startswith(("wh", "te", "me", "di", "sl"))]
THREE_SESSIONS = ["msc-a", "msc-near-copy-c", "resumed-c", "whatsapp-overlap-c"]
THREE_SESSIONS += ["chatgpt-bad-record-c", "chatgpt-overlap-c", "chatgpt-parts-c"]
EXPORTS = [name for name in [*MESSENGERS, "chatgpt-a", "claude-a"] if name.endswith("-a")]
START = datetime(2024, 3, 13, 9, tzinfo=UTC)


def said(episodes):
    return [(u.speaker, u.text) for episode in episodes for u in episode.utterances]


def expected(name):
    lines = (CASES / f"{name}.expected.jsonl").read_text("utf-8").splitlines()
    return [json.loads(line) for line in lines]


def save(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(data))
    return path


@pytest.mark.parametrize("packing", ["as it is", "folder", "zip"])
@pytest.mark.parametrize("name", INPUTS)
def test_each_case_gives_its_right_result(tmp_path, name, packing):
    path = INPUTS[name]
    if packing != "as it is":
        (tmp_path / "all").mkdir()
        (shutil.copytree if path.is_dir() else shutil.copy)(path, tmp_path / "all" / path.name)
        (tmp_path / "all/photo.jpg").write_bytes(b"\xff\xd8")
        save(tmp_path / "all/user.json", {"id": "u", "name": "Ann"})
        path = tmp_path / "all"
    if packing == "zip":
        path = shutil.make_archive(tmp_path / "export", "zip", path)
    [episode], rows = lt.load(path), expected(name)
    assert said([episode]) == [(row["speaker"], row["text"]) for row in rows]
    assert len(episode.sessions) == (3 if name in THREE_SESSIONS else 2)
    for session in episode.sessions:
        time = rows[episode.utterances.index(session.utterances[0])].get("time")
        if name != "repeated-session-c":  # whose records have dates, and its messages none
            assert session.date == (time and datetime.fromisoformat(time))


@pytest.mark.parametrize("name", MESSENGERS)
def test_each_message_has_its_right_time(name):
    [episode] = lt.load(INPUTS[name], gap=1e-6)
    assert [s.date.isoformat() for s in episode.sessions] == [row["time"] for row in expected(name)]


@pytest.mark.parametrize("name", EXPORTS)
def test_ids_names_and_warnings_give_nobody_away(tmp_path, name):
    folder = tmp_path / "Chat with Secret"
    folder.mkdir()
    path = INPUTS[name]
    (shutil.copytree if path.is_dir() else shutil.copy)(path, folder / f"Secret{path.suffix}")
    (folder / "Secret.jpg").touch()
    with warnings.catch_warnings(record=True, action="always") as caught:
        [episode] = lt.load(folder, gap=1000, join_bursts="auto")
    ids = [episode.id, episode.corpus, *(u.id for u in episode.utterances)]
    public = " ".join([*ids, *(str(warning.message) for warning in caught)])
    private = [row[key] for row in expected(name) for key in ("speaker", "text")]
    assert caught and not [word for word in ["Secret", *private] if word in public]
    # A converted export is as private, and has the same ids.
    (tmp_path / "Secret.jsonl").write_text("".join(to_json_lines([episode])), "utf-8")
    assert lt.load(tmp_path / "Secret.jsonl") == [episode]


# Each writer gives the files of an export from (speaker, text, time) messages.


def whatsapp(messages):
    lines = (f"[{time:%d/%m/%Y, %H:%M:%S}] {who}: {text}\r\n" for who, text, time in messages)
    return {"_chat.txt": "".join(lines)}


def telegram(messages, name="Bo"):
    records = [
        {"type": "message", "date_unixtime": str(int(time.timestamp())), "from": who}
        | {"from_id": who, "text": [text[:1], {"type": "bold", "text": text[1:]}]}
        for who, text, time in messages
    ]
    return {"result.json": {"name": name, "messages": records}}


def meta(messages):
    def garbled(text):
        return text.encode().decode("latin-1")

    records = [
        {"sender_name": garbled(who), "timestamp_ms": int(time.timestamp() * 1000)}
        | {"content": garbled(text)}
        for who, text, time in reversed(messages)
    ]
    return {
        f"inbox/bo/message_{n + 1}.json": {"participants": [], "messages": records[n * 3 :][:3]}
        for n in range((len(records) + 2) // 3)
    }


def discord(messages):
    records = [
        {"type": "Default", "timestamp": time.isoformat(), "content": text}
        | {"author": {"id": who, "name": who}}
        for who, text, time in messages
    ]
    channel = {"guild": {}, "channel": {"id": "1", "name": "Bo"}}
    parts = {"Bo.json": records[:2], "Bo [part 2].json": records[2:]}
    return {name: channel | {"messages": part} for name, part in parts.items()}


def slack(messages):
    ids = {who: f"U{n}" for n, (who, _, _) in enumerate(messages)}
    users = [{"id": id, "name": "x", "profile": {"real_name": who}} for who, id in ids.items()]
    files = {"users.json": users}
    for who, text, time in messages:
        text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
        record = {"type": "message", "user": ids[who], "text": text, "ts": str(time.timestamp())}
        files.setdefault(f"general/{time:%Y-%m-%d}.json", []).append(record)
    return files


def node(parent, role, *parts, **fields):
    message = {"author": {"role": role}, "content": {"content_type": "text", "parts": parts}}
    return {"parent": parent, "message": message | fields}


def chatgpt(messages):
    mapping = {"0": {}}
    for n, (who, text, time) in enumerate(messages):
        mapping[f"x{n}"] = node(str(n), who, "another branch")
        mapping[str(n + 1)] = node(str(n), who, text, create_time=time.timestamp())
    talk = {"create_time": START.timestamp(), "mapping": dict(sorted(mapping.items()))}
    return {"conversations.json": [talk | {"current_node": str(len(messages))}]}


def claude(messages):
    records = []
    for n, (who, text, time) in enumerate(messages):
        both = {"parent_message_uuid": str(n), "sender": who, "created_at": time.isoformat()}
        blocks = [{"type": "thinking"}, {"type": "text", "text": text}]
        records += [both | {"uuid": f"x{n}", "text": "another branch"}] if n else []
        records += [both | {"uuid": str(n + 1), "text": "with reasoning", "content": blocks}]
    return {"conversations.json": [{"chat_messages": records}]}


def sharegpt(messages):
    turns = [{"from": who, "value": text} for who, text, _ in messages]
    return {"talk.json": [{"conversations": [{"from": "system", "value": "x"}, *turns]}]}


WRITERS = [whatsapp, telegram, meta, discord, slack, chatgpt, claude, sharegpt]


def zipped(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data if isinstance(data, str) else json.dumps(data))
    return path


words = st.sampled_from(
    [
        "é",
        "voilà",
        "猫",
        "😅",
        "👩\u200d⚖️",
        "<3",
        "a: b",
        "4:30 - ",
        '"',
        "&lt;",
        "\n",
        "3/9/24",
        " ",
    ]
)
texts = st.lists(words, min_size=1, max_size=5).map("".join).map(str.strip).filter(bool)
talks = st.lists(st.tuples(st.booleans(), texts, st.sampled_from([1, 359, 360, 9000])), min_size=1)


@pytest.mark.parametrize("write", WRITERS)
@settings(max_examples=25)
@given(talk=talks)
def test_what_is_exported_is_read_back(tmp_path_factory, write, talk):
    is_messenger = write in WRITERS[:5]
    names, time, messages = ("Zoë", "李 2") if is_messenger else ("user", "assistant"), START, []
    for who, text, minutes in talk:
        messages.append((names[who], text, time := time + timedelta(minutes=minutes)))
    path = zipped(tmp_path_factory.getbasetemp() / "export.zip", write(messages))
    [episode] = lt.load(path)
    assert said([episode]) == [message[:2] for message in messages]
    pauses = sum(minutes >= 360 for _, _, minutes in talk[1:])
    assert len(episode.sessions) == 1 + pauses * (write is not sharegpt)


def places(data, path=()):
    yield path
    inner = (
        data.items() if isinstance(data, dict) else enumerate(data) if type(data) is list else ()
    )
    for key, value in inner:
        yield from places(value, (*path, key))


@pytest.mark.parametrize("write", WRITERS[1:])
@settings(max_examples=40)
@given(data=st.data())
def test_a_damaged_export_gives_episodes_or_our_error(tmp_path_factory, write, data):
    files = json.loads(json.dumps(write([("user", "a", START), ("assistant", "b", START)])))
    *parents, key = data.draw(st.sampled_from(list(places(files))[1:]))
    inner = files
    for parent in parents:
        inner = inner[parent]
    inner[key] = data.draw(
        st.sampled_from([None, "", "1", "2", -1, 1e300, True, [], {}, [1], [{}]])
    )
    with suppress(lt.LongtalkError):
        assert lt.load(zipped(tmp_path_factory.getbasetemp() / "damaged.zip", files))


def lines(*messages):
    """Each is "Ann:hi", a minute after the one before."""
    return [(*m.split(":", 1), START + timedelta(minutes=n)) for n, m in enumerate(messages)]


def test_telegram_tells_people_apart_and_drops_what_they_did_not_type(tmp_path):
    chat = telegram(lines("1:a", "2:b", "1:c", "1:d", "1:e"))["result.json"]
    changes = [{"from": None}, {"from": None}, {"forwarded_from": None}, {"type": "service"}, {}]
    for message, change in zip(chat["messages"], changes, strict=True):
        message |= change
    chat["messages"][-1] = {"type": "message", "date": "2024-03-13T10:00", "from": "A", "text": "e"}
    with pytest.warns(LongtalkWarning, match="forwarded.*: 1; notices.*: 1"):
        episodes = lt.load(
            save(tmp_path / "result.json", {"left_chats": {"list": [chat]}, "chats": {"list": []}})
        )
    assert said(episodes) == [("Deleted account", "a"), ("Deleted account (2)", "b"), ("A", "e")]


def test_metas_stock_sentences_are_dropped_and_typed_ones_kept(tmp_path):
    stock = ["Liked a message", "Reacted 😂 to your message ", "Ann sent an attachment."]
    stock += ["You missed a call from Bo.", "Ann set your nickname to B.", "Ann sent a photo."]
    typed = ["Mum sent a photo.", "I liked a message", "Ann here."]
    files = meta(lines(*(f"Ann Lee:{text}" for text in [*stock, *typed, "Ann a envoyé un lien."])))
    files["inbox/bo/message_1.json"]["messages"][0]["share"] = {"link": "https://example.org"}
    assert [text for _, text in said(lt.load(zipped(tmp_path / "a.zip", files)))] == typed


def test_messengers_encrypted_chats_have_other_keys_and_plain_utf8(tmp_path):
    messages = [
        {"senderName": who, "text": text, "timestamp": 1710320400000, "isUnsent": text == "gone"}
        | {"type": "text"}
        for who, text in [("Zoë", "café"), ("Bo", "gone"), ("Bo", "猫")]
    ]
    chat = {"participants": ["Zoë", "Bo"], "threadName": "Bo_1", "messages": messages}
    assert said(lt.load(save(tmp_path / "Bo_1.json", chat))) == [("Zoë", "café"), ("Bo", "猫")]


def test_discord_keeps_two_people_of_one_nickname_apart_and_overlaps_once(tmp_path):
    files = discord(lines("1:a", "2:b", "1:c"))
    files["again.json"] = files["Bo.json"]
    for message in (m for file in files.values() for m in file["messages"]):
        message["author"]["nickname"] = "Sam"
    with pytest.warns(LongtalkWarning, match="exported twice, kept once: 2"):
        episodes = lt.load(zipped(tmp_path / "a.zip", files))
    assert said(episodes) == [("Sam", "a"), ("Sam (2)", "b"), ("Sam", "c")]


def test_slack_finds_a_name_in_any_file_and_resolves_markup(tmp_path):
    text = "<@U2> <!here> <#C1|kites> <mailto:a@example.org|a@example.org> &amp;lt;"
    first = {"type": "message", "user": "U1", "ts": "1710320400.0001", "text": text}
    second = first | {"user": "U2", "ts": "1710420400", "text": "b"}
    save(tmp_path / "2024-03-13.json", [first, first | {"bot_id": "B1"}])
    save(tmp_path / "2024-03-15.json", [second | {"user": "USLACKBOT"}])
    save(tmp_path / "2024-03-14.json", [second | {"user_profile": {"real_name": "Bo"}}])
    assert said(lt.load(tmp_path)) == [("U1", "@Bo @here #kites a@example.org &lt;"), ("Bo", "b")]


def test_chatgpt_keeps_speech_and_names_but_no_tool_or_citation(tmp_path):
    voice = {"content_type": "audio_transcription", "text": "Where?"}
    answer = 'In \ue200entity\ue202["city","Oslo",0]\ue201. \ue200cite\ue202turn0search1\ue201'
    mapping = {
        "1": node(None, "user", {"content_type": "image_asset_pointer"}, voice),
        "2": node("1", "assistant", "search", recipient="web"),
        "3": node("2", "tool", "results"),
        "4": node("3", "assistant", content={"content_type": "thoughts"}),
        "5": node("4", "assistant", answer + " Go【3†source】."),
    }
    save(tmp_path / "conversations-001.json", [{"create_time": 1.7e9, "mapping": mapping}])
    save(tmp_path / "conversations-000.json", chatgpt(lines("user:later"))["conversations.json"])
    [episode] = lt.load(tmp_path)
    texts = [[u.text for u in session.utterances] for session in episode.sessions]
    assert texts == [["Where?", "In Oslo. Go."], ["later"]]


@pytest.fixture
def account(tmp_path):
    talks = {
        "Bo": lines("Me:a", "Bo:b"),
        "Kites": lines("Me:c", "Bo:d", "Cy:e"),
        "Notes": lines("Me:f"),
        "Empty": [],
    }
    chats = [telegram(talk, name)["result.json"] for name, talk in talks.items()]
    return save(tmp_path / "result.json", {"chats": {"list": chats}})


def test_an_accounts_chats_are_listed_and_chosen(account):
    def texts(**options):
        return "".join(text for _, text in said(lt.load(account, **options)))

    chats = list_chats(account)
    assert chats[["title", "speakers", "messages"]].to_numpy().tolist() == [
        ["Kites", 3, 3],
        ["Bo", 2, 2],
        ["Notes", 1, 1],
    ]
    with pytest.warns(LongtalkWarning, match="nothing was typed.*1.*one writer only.*1"):
        assert texts() == "abcde"
    chosen = ["bo", "pairs", "groups", ["Notes", "Bo"], chats.id[:1]]
    assert [texts(chats=choice) for choice in chosen] == ["ab", "ab", "cde", "abf", "cde"]


@pytest.mark.parametrize(
    ("source", "chats", "cause"),
    [(None, "Kite", "list_chats"), (None, [], "no chat"), ("sample", "a", "no service")],
)
def test_a_wrong_choice_is_refused(account, source, chats, cause):
    with pytest.raises(lt.LongtalkError, match=cause):
        lt.load(source or account, chats=chats)


def test_questions_on_other_chats_do_not_stop_a_choice(account):
    kites, bo, _ = list_chats(account).id
    table = f"episode,question,answer\n{kites},Who?,Cy\n{bo},What?,b\n"
    account.with_name("result.questions.csv").write_text(table)
    assert [q.text for q in lt.load(account, chats="Bo")[0].questions] == ["What?"]


def test_convert_lists_chooses_and_joins(account):
    def convert(*words):
        return CliRunner().invoke(app, ["convert", *map(str, words)]).stdout.splitlines()

    header, kites, *_ = (line.split("\t") for line in convert(account, "--list"))
    assert header[:2] == ["id", "title"] and kites[1:5] == ["Kites", "3", "3", "2024-03-13"]
    assert [json.loads(line)["text"] for line in convert(account, "--chat", kites[0])] == list(
        "cde"
    )
    account.write_text(json.dumps(telegram(lines("A:a", "A:b", "B:c"))["result.json"]))
    assert (len(convert(account)), len(convert(account, "--join-bursts"))) == (3, 2)


def test_a_folder_of_archives_has_each_chat_once_and_a_longer_export_keeps_its_id(tmp_path):
    talk = lines(*(f"{'AB'[n % 2]}:{n}" for n in range(12)))
    [short] = lt.load(zipped(tmp_path / "old.zip", whatsapp(talk[:10])))
    [long] = lt.load(zipped(tmp_path / "new.zip", whatsapp(talk)))
    zipped(tmp_path / "WhatsApp Chat - Cy.zip", whatsapp(lines("A:x", "Cy:y")))
    with pytest.warns(LongtalkWarning, match="exported twice, kept once: 10"):
        other, kept = lt.load(tmp_path)
    assert checksum([kept]) == checksum([long]) and short.id == long.id != other.id
    assert list(list_chats(tmp_path).title) == ["new", "WhatsApp Chat - Cy"]


def test_an_archive_counts_beside_an_unpacked_export_and_an_attached_one_does_not(tmp_path):
    (tmp_path / "Bo.txt").write_text(whatsapp(lines("A:a", "Bo:b"))["_chat.txt"])
    zipped(tmp_path / "Bo.zip", whatsapp(lines("A:a", "Bo:b")))
    zipped(tmp_path / "Cy.zip", whatsapp(lines("A:c", "Cy:d")))
    zipped(tmp_path / "homework.zip", {"a.csv": "speaker,text\nX,x\n"})
    (tmp_path / "broken.zip").write_text("x")
    with pytest.warns(LongtalkWarning, match="archives .* skipped: 2.*exported twice.*: 2"):
        assert [text for _, text in said(lt.load(tmp_path))] == list("abcd")


def test_each_export_in_a_folder_has_the_questions_that_lie_beside_it(tmp_path):
    (tmp_path / "Bo.txt").write_text(whatsapp(lines("A:a", "Bo:b"))["_chat.txt"])
    zipped(tmp_path / "Dr. Cy.zip", whatsapp(lines("A:c", "Cy:d")))
    for name in ("Bo", "Dr. Cy"):
        (tmp_path / f"{name}.questions.csv").write_text(f"question,answer\n{name}?,a\n")
    assert [[q.text for q in e.questions] for e in lt.load(tmp_path)] == [["Bo?"], ["Dr. Cy?"]]
    assert [q.text for q in lt.load(tmp_path, chats="Bo")[0].questions] == ["Bo?"]


def test_telegram_joins_a_chats_date_ranges_but_not_two_accounts_chats_with_one_person(tmp_path):
    talk = lines("A:a", "Bo:b", "A:c")
    for name, own in {"1": talk[:2], "2": talk[1:], "3": lines("Cy:d", "Bo:e")}.items():
        save(tmp_path / name / "result.json", telegram(own)["result.json"] | {"id": 7})
    assert ["".join(u.text for u in e.utterances) for e in lt.load(tmp_path)] == ["abc", "de"]


@pytest.mark.parametrize(("talk", "kept"), [("1:a bot:b 2:c", "ac"), ("1:a bot:b", "ab")])
def test_a_discord_bot_speaks_only_as_someones_one_partner(tmp_path, talk, kept):
    first, second = discord(lines(*talk.split())).values()
    first["messages"][1]["author"]["isBot"] = True
    path = save(tmp_path / "a.json", first | {"messages": first["messages"] + second["messages"]})
    assert "".join(text for _, text in said(lt.load(path))) == kept


def test_discords_csv_is_known_with_other_spellings_and_columns(tmp_path):
    header, rows = INPUTS["discord-csv-a"].read_text("utf-8").split("\n", 1)
    (tmp_path / "a.csv").write_text(f"{header.upper()},Note\n{rows}", "utf-8")
    assert said(lt.load(tmp_path / "a.csv")) == said(lt.load(INPUTS["discord-csv-a"]))


def test_a_named_format_or_column_overrides_the_export():
    path = INPUTS["discord-csv-a"]
    assert len(lt.load(path, "discord")[0].utterances) == 4
    assert len(lt.load(path, "table")[0].utterances) == 7
    assert lt.load(path, columns={"speaker": "AuthorID"})[0].speakers[0].isdigit()
    with pytest.raises(lt.LongtalkError, match="not in the format telegram: it has the fields"):
        lt.load(INPUTS["meta-a"], "telegram")


# Odd records, copies and markup, in other orders and numbers than the cases have.


def sessions(episodes):
    return [["".join(u.text for u in s.utterances) for s in e.sessions] for e in episodes]


def hours(*messages):
    """Each is "user:hi:3", three hours after the start."""
    parts = (message.split(":") for message in messages)
    return [(who, text, START + timedelta(hours=float(hour))) for who, text, hour in parts]


def conversation(write, messages, id=None):
    return write(messages)["conversations.json"][0] | {"id": id, "uuid": id}


@pytest.mark.parametrize("write", WRITERS[1:])
@pytest.mark.parametrize("odd", [None, 7, {}, {"id": 1, "type": "unsupported", "mapping": None}])
@pytest.mark.parametrize("count", [1, 60])
def test_odd_records_at_the_start_of_every_file_are_skipped_and_counted(
    tmp_path, write, odd, count
):
    files = write(lines("user:a", "assistant:b", "user:c", "assistant:d"))
    for data in files.values():
        (data if isinstance(data, list) else data["messages"])[:0] = [odd] * count
    with pytest.warns(LongtalkWarning, match=f"cannot be read, skipped: {count * len(files)}"):
        assert sessions(lt.load(zipped(tmp_path / "a.zip", files))) == [["abcd"]]


def test_an_export_of_which_nothing_can_be_read_names_the_cause(tmp_path):
    thread = {"participants": [], "messages": [{"sender_name": "A"}]}
    with pytest.raises(lt.LongtalkError, match=r"no conversation.*a\.json, record 1: timestamp"):
        lt.load(save(tmp_path / "a.json", thread))


def test_a_tree_is_followed_through_hollow_messages_and_missing_times(tmp_path):
    talk = conversation(chatgpt, hours("user:a:0", "assistant:x:0", "user:b:1", "assistant:c:99"))
    del talk["create_time"], talk["mapping"]["2"]["message"]["content"]
    del (
        talk["mapping"]["1"]["message"]["create_time"],
        talk["mapping"]["4"]["message"]["create_time"],
    )
    other = conversation(claude, hours("human:d:9", "assistant:x:9", "assistant:e:9"))
    other["chat_messages"][2]["sender"] = None
    files = {"conversations.json": [talk], "claude.json": other}
    assert sessions(lt.load(zipped(tmp_path / "a.zip", files))) == [["de"], ["abc"]]


def test_telegram_mends_control_characters_in_any_string(tmp_path):
    chat = telegram(lines("A?:a?b", r"B:C:\x41"), name="?")["result.json"]
    chat["messages"].insert(0, {"type": "message", "date": "2024-03-13T08:00", "rich_message": {}})
    (tmp_path / "result.json").write_text(json.dumps(chat).replace("?", r"\x07"))
    with pytest.warns(
        LongtalkWarning, match="control character, mended: 1.*without text, dropped: 1"
    ):
        assert said(lt.load(tmp_path)) == [("A\a", "a\ab"), ("B", r"C:\x41")]


STUB = "```\nThis block is not supported on your current device yet.\n```"


@pytest.mark.parametrize("write", [chatgpt, claude, sharegpt])
@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("<think>a</think>\n<think>\n</think> b <think>c</think>", "b <think>c</think>"),
        ("<think>\nonly this</think>\n", None),
        ("<think> is a tag.", "<think> is a tag."),
        (':::writing{id=1}\nA\n:::\nor\n:::writing{subject="a {b}"}\nB\n\nC\n:::', "A\nor\nB\n\nC"),
        (":::note\nA\n:::\n:::writing{}\ncut off", ":::note\nA\n:::\ncut off"),
        (f"```py\nx\n```\n{STUB}\n\n{STUB}", "```py\nx\n```"),
        (f"\n{STUB}\n", None),
    ],
)
def test_only_an_assistants_text_is_cleaned(tmp_path, write, text, shown):
    path = zipped(tmp_path / "a.zip", write(lines(f"user:{text}", f"assistant:{text}")))
    assert [t for _, t in said(lt.load(path))] == [text.strip(), *filter(None, [shown])]


@pytest.mark.parametrize("write", [chatgpt, claude])
def test_no_session_has_later_text_in_its_past(tmp_path, write):
    talks = [
        hours("user:a:0", "assistant:b:0", "user:e:2", "assistant:f:2", "user:i:900"),
        hours("user:c:1", "assistant:d:1", "user:h:500"),
        hours("user:g:100"),
    ]
    for listed in permutations(conversation(write, talk) for talk in talks):
        with pytest.warns(
            LongtalkWarning, match="after a pause, cut there: 2.*began, cut there: 1"
        ):
            episodes = lt.load(save(tmp_path / "conversations.json", listed))
        assert sessions(episodes) == [["ab", "cd", "ef", "g", "h", "i"]]


@pytest.mark.parametrize("write", [chatgpt, claude])
def test_exports_that_share_a_conversation_are_one_with_its_longer_copy(tmp_path, write):
    first, grown = (
        hours("user:a:0", "assistant:x:0"),
        hours("user:a:0", "assistant:b:0", "user:c:1"),
    )
    second, third = hours("user:d:24", "assistant:e:24"), hours("user:f:48", "assistant:g:48")
    exports = [{"1": first}, {"2": second, "3": third}, {"1": grown, "2": second}]
    save(
        tmp_path / "z/conversations.json",
        [conversation(write, hours("user:y:0", "assistant:z:0"), "4")],
    )
    for listed in permutations(exports):
        for folder, talks in zip("abc", listed, strict=True):
            records = [conversation(write, talk, id) for id, talk in talks.items()]
            save(tmp_path / folder / "conversations.json", records)
        assert sessions(lt.load(tmp_path)) == [["abc", "de", "fg"], ["yz"]]


def test_the_privacy_portals_parts_are_one_episode_for_each_account(tmp_path, monkeypatch):
    def part(text, hour, id):
        talk = conversation(chatgpt, hours(f"user:{text}:{hour}", f"assistant:.:{hour}"))
        return zipped(tmp_path / id, {"conversations-000.json": [talk]})

    names = [f"Conversations_{n}" for n in ("1-chatgpt-0002", "1-chatgpt-0001", "2-chatgpt-0001")]
    parts = [
        part(text, 24 * n, f"{name}.zip")
        for n, (text, name) in enumerate(zip("abc", names, strict=True))
    ]
    parts += [part("uploaded", 0, "Files_1-files-0001.zip")]
    with zipfile.ZipFile(portal := tmp_path / "portal.zip", "w") as archive:
        archive.writestr("Contact Info/notes.csv", "name,content\nAnn,hello\n")
        for path in parts:
            archive.write(path, f"User Online Activity/{path.name}")
    assert sessions(lt.load(portal)) == [["a.", "b."], ["c."]]
    monkeypatch.setitem(LIMITS, "bytes", 1500)  # more than each part, and less than all
    with pytest.raises(lt.LongtalkError, match=r"conversations-000\.json.* over the limit"):
        lt.load(portal)


def test_metas_edits_replace_the_senders_last_message_only_if_alike(tmp_path):
    talk = ["A:Meet at the peir", "B:Where?", "A:Meet at the pier (edited)", "B:Fine (edited)"]
    talk += ["A:Meet at the pier at 5 (edited)", "A:Bring bait", "A:Meet at the pier at 6 (edited)"]
    files = meta(lines(*talk))
    with pytest.warns(LongtalkWarning, match="edited away.*: 2"):
        episodes = lt.load(zipped(tmp_path / "a.zip", files))
    kept = ["Meet at the pier at 5", "Where?", "Fine", "Bring bait", "Meet at the pier at 6"]
    assert [text for _, text in said(episodes)] == kept


@pytest.mark.parametrize("write", [slack, discord, telegram])
def test_the_latest_wording_is_kept_whatever_the_order_of_the_exports(tmp_path, write):
    for order in permutations(range(3)):
        for folder, version in zip("abc", order, strict=True):
            for name, data in write(lines(f"A:v{version}", "B:b")).items():
                records = data if isinstance(data, list) else data["messages"]
                for number, record in enumerate(records if name != "users.json" else ()):
                    record["id"] = number + 1
                    if version and not number:
                        time = START.timestamp() + 600 * version
                        record |= {
                            "timestampEdited": time,
                            "edited_unixtime": time,
                            "edited": {"ts": time},
                        }
                save(tmp_path / folder / name, data | {"id": 7} if write is telegram else data)
        assert sessions(lt.load(tmp_path)) == [["v2b"]]


@settings(max_examples=30)
@given(st.lists(st.integers(0, 2), min_size=12, max_size=12), st.permutations("abc"))
def test_overlapping_whatsapp_exports_are_read_once(tmp_path_factory, pauses, names):
    times = accumulate(timedelta(minutes=(0, 1, 999)[pause]) for pause in pauses)
    talk = [("AB"[n % 2], str(n), START + time) for n, time in enumerate(times)]
    talk[2:2] = [("B", "ok", talk[1][2])] * 2
    folder = tmp_path_factory.mktemp("overlap")
    for name, part in zip(names, [talk[:7], talk[5:11], talk[10:]], strict=True):
        (folder / f"{name}.txt").write_text(whatsapp(part)["_chat.txt"])
    [episode] = lt.load(folder)
    assert said([episode]) == [message[:2] for message in talk]


def test_messages_sent_to_several_chats_at_once_do_not_join_them(tmp_path):
    for name in ("Bo", "Cy"):
        talk = lines("A:Happy new year", "A:to you all", f"{name}:Thanks")
        (tmp_path / f"{name}.txt").write_text(whatsapp(talk)["_chat.txt"])
    assert [e.speakers for e in lt.load(tmp_path)] == [("A", "Bo"), ("A", "Cy")]


def test_a_title_that_several_chats_share_chooses_none(tmp_path):
    for folder, name in zip("ab", ("Bo", "Cy"), strict=True):
        (tmp_path / folder).mkdir()
        talk = lines(f"A:Hello {name}", f"{name}:Hi")
        (tmp_path / folder / "Sam.txt").write_text(whatsapp(talk)["_chat.txt"])
    with pytest.raises(lt.LongtalkError, match="Several chats have the title 'sam'"):
        lt.load(tmp_path, chats="sam")
