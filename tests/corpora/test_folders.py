"""Folders, archives and workbooks, and files of no known shape."""

import gzip
import json
import zipfile
from datetime import date, datetime, time

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import longtalk as lt
from longtalk.corpora.reading import LIMITS
from longtalk.errors import LongtalkWarning

pytestmark = pytest.mark.filterwarnings("ignore::longtalk.errors.LongtalkWarning")

TABLE = "speaker,text\nA,a\nB,b\n"
WHATSAPP = "13/03/2024, 21:05 - A: w\n"
META = {"participants": [], "messages": [{"sender_name": "A", "timestamp_ms": 1, "content": "m"}]}


def texts(episodes):
    return [u.text for episode in episodes for u in episode.utterances]


def folder(root, files):
    for name, data in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(data if isinstance(data, str) else json.dumps(data))
    return root


def zipped(path, files, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def workbook(path, *sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("content", "seen"),
    [
        ({"version": "1", "name": "x"}, r"fields \['version', 'name'\]"),
        ({"messages": [{"author": {"name": "A"}, "text": "a"}]}, "fields.*messages"),
        ({"conversations": [{"name": "A", "MessageList": []}]}, "fields.*conversations"),
        ([{"author": {"name": "A"}, "text": "a"}], "author"),
        ([1, 2], "text that begins|holds 1"),
        ("Ann, 10:15\nhello there\n", "text that begins 'Ann, 10:15'"),
        ([{"who": "A", "text": "a"}], r"fields \['who', 'text'\]"),
    ],
)
def test_an_unknown_shape_is_refused_with_what_was_seen(tmp_path, content, seen):
    with pytest.raises(lt.LongtalkError, match=f"({seen}).*Telegram.*--column"):
        lt.load(folder(tmp_path, {"talk.txt": content}) / "talk.txt")


def test_naming_columns_helps_where_it_is_advised(tmp_path):
    row = {"who": "A", "what": "a"}
    folder(tmp_path, {"rows.json": [row], "record.json": {"messages": [row]}})
    assert texts(lt.load(tmp_path, columns={"speaker": "who", "text": "what"})) == ["a", "a"]


def test_a_corpus_leaves_its_subfolders_of_other_things(tmp_path):
    line = {"speaker": "A", "dia_id": "D1:1", "clean_text": "a"}
    chat = {"name": {"speaker_1": "A", "speaker_2": "B"}, "session_1": [line]}
    other = {"qa": [], "conversation": {}, "sample_id": "x"}
    folder(tmp_path, {"Chat_1.json": chat, "locomo/Chat_1.json": other, "raw/scores.csv": "n\n1\n"})
    workbook(tmp_path / "raw/Chat_1.xlsx", [["speaker", "text"], ["A", "a"]])
    with pytest.warns(LongtalkWarning, match="workbooks beside.*: 1.*no known format, skipped: 2"):
        assert texts(lt.load(tmp_path)) == ["a"]


def test_attachments_beside_an_export_are_no_conversations(tmp_path):
    files = {"chat.txt": WHATSAPP, "a.csv": TABLE, "b.json": "{", "c.txt": "notes", "d.xlsx": "x"}
    files |= {"__MACOSX/._chat.txt": "\0", "e.opus": "x"}
    with pytest.warns(LongtalkWarning, match="beside an export, skipped: 3"):
        assert texts(lt.load(zipped(tmp_path / "shared without a suffix", files))) == ["w"]


def test_a_damaged_part_of_an_export_is_an_error(tmp_path):
    damaged = '{"participants": ['
    with pytest.raises(lt.LongtalkError, match=r"message_2\.json"):
        lt.load(folder(tmp_path, {"message_1.json": META, "message_2.json": damaged}))


def test_an_export_in_html_is_told_to_be_json(tmp_path):
    with pytest.raises(lt.LongtalkError, match=r"no conversation.*messages\.html.*JSON exports"):
        lt.load(zipped(tmp_path / "a.zip", {"messages.html": "<html>"}))


def test_an_archive_is_read_in_place_with_its_questions(tmp_path):
    files = {"../talk.csv": TABLE, "in\\talk.csv": TABLE, "questions.csv": "question,answer\nQ,a\n"}
    [episode] = lt.load(zipped(tmp_path / "a.zip", files))
    assert (episode.id, episode.questions[0].text) == ("in/talk", "Q")
    assert [path.name for path in tmp_path.iterdir()] == ["a.zip"]


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_a_member_that_was_added_again_is_read_once(tmp_path):
    with zipfile.ZipFile(zipped(path := tmp_path / "a.zip", {"a.csv": TABLE}), "a") as archive:
        archive.writestr("a.csv", "speaker,text\nA,new\n")
    assert texts(lt.load(path)) == ["new"]


def test_an_archive_is_measured_unpacked_and_without_its_media(tmp_path, monkeypatch):
    monkeypatch.setitem(LIMITS, "bytes", 10_000)
    assert lt.load(zipped(tmp_path / "a.zip", {"a.csv": TABLE, "a.mp4": "x" * 20_000}))
    book = workbook(tmp_path / "a.xlsx", [["speaker", "text"], ["A", "a" * 20_000]])
    half = TABLE + "A,a\n" * 1500
    halves = zipped(tmp_path / "b.zip", dict.fromkeys(["a.csv", "b.csv"], half))
    gzipped = dict.fromkeys(["a.csv.gz", "b.csv.gz"], gzip.compress(half.encode()))
    for path in (halves, zipped(tmp_path / "c.zip", gzipped), book):
        with pytest.raises(lt.LongtalkError, match="unpacked, is over the limit of 10,000 bytes"):
            lt.load(path)


def test_a_workbook_is_measured_by_its_cells(tmp_path, monkeypatch):
    path = workbook(tmp_path / "a.xlsx", [["speaker", "text"], *[["A", *[None] * 999, "a"]] * 20])
    monkeypatch.setitem(LIMITS, "bytes", 100_000)
    assert sum(member.file_size for member in zipfile.ZipFile(path).infolist()) < 100_000
    with pytest.raises(lt.LongtalkError, match="unpacked, is over the limit"):
        lt.load(path)


def test_archives_may_lie_three_deep(tmp_path):
    path = zipped(tmp_path / "1.zip", {"a.csv": TABLE})
    for depth in (2, 3, 4):
        assert texts(lt.load(path)) == ["a", "b"]
        path = zipped(tmp_path / f"{depth}.zip", {path.name: path.read_bytes()})
    with pytest.raises(lt.LongtalkError, match="limit of 3 nested archives"):
        lt.load(path)


def test_an_archive_that_cannot_be_read_names_the_cause(tmp_path):
    with pytest.raises(lt.LongtalkError, match="unusual compression: unpack it"):
        lt.load(zipped(path := tmp_path / "a.zip", {"a.csv": TABLE}, zipfile.ZIP_LZMA))
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(lt.LongtalkError, match=r"a\.zip cannot be read as a ZIP archive"):
        lt.load(path)


def test_a_workbook_reads_like_its_csv(tmp_path):
    rows = [["Our talk"], [], ["Date", "Time", " Speaker", "TEXT", None]]
    rows += [[date(2024, 3, 2), time(9, 5), "A", 7.0], [], [date(2024, 3, 2), time(9, 6), "B"]]
    rows += [[date(2024, 3, 2), time(9, 7), "NA", "a_x000D_\nb"]]
    path = workbook(tmp_path / "talk.xlsx", [["About"]], rows)
    with pytest.warns(LongtalkWarning, match="other sheets.*: 1.*above the header.*: 1"):
        [episode] = lt.load(path)
    assert texts([episode]) == ["7", "", "a\nb"]
    assert episode.sessions[0].date == datetime(2024, 3, 2, 9, 5)
    asked = workbook(tmp_path / "q.xlsx", [["question", "answer"], ["How many?", 7]])
    assert lt.load(path, questions=asked)[0].questions[0].answer == "7"


def test_a_workbook_that_cannot_be_read_names_the_cause(tmp_path):
    with pytest.raises(lt.LongtalkError, match=r"column\(s\) speaker, text. Name the"):
        lt.load(path := workbook(tmp_path / "a.xlsx", [["who", "what"]]))
    path.write_text(TABLE)
    with pytest.raises(lt.LongtalkError, match="cannot be read as a workbook"):
        lt.load(path)


@settings(max_examples=15)
@given(st.lists(st.text('a0猫😅<&,"\n ', min_size=1).map(str.strip).filter(bool), min_size=1))
def test_any_text_comes_back_from_a_workbook(tmp_path_factory, said):
    rows = [["speaker", "text"], *(["A", text] for text in said)]
    assert texts(lt.load(workbook(tmp_path_factory.getbasetemp() / "a.xlsx", rows))) == said
