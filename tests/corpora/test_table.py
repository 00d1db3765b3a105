import csv
import gzip
import io
import json
import re
import unicodedata
from datetime import datetime

import pandas as pd
import pytest

import longtalk as lt
from longtalk.corpora import checksum
from longtalk.errors import LongtalkWarning

pytestmark = pytest.mark.filterwarnings("ignore::longtalk.errors.LongtalkWarning")

TEXTS = ["<script>", "=1+1", "NA", "007", "null", "None", 'Zoë said "no",\nor; so', "$x$ 50%_&"]
TIMES = [datetime(2024, 3, day, 21, minute) for day in (2, 14) for minute in range(4)]
ROWS = [
    {"episode": "007", "session": 9 + n // 4, "speaker": ("Zoë", "NA")[n % 2], "text": text}
    for n, text in enumerate(TEXTS)
]
SAID = [[(row["speaker"], row["text"]) for row in rows] for rows in (ROWS[:4], ROWS[4:])]


def delimited(rows, delimiter=","):
    out = io.StringIO()
    writer = csv.DictWriter(out, list(rows[0]), delimiter=delimiter)
    writer.writeheader()
    writer.writerows(rows)
    return out.getvalue()


def said(episode):
    return [[(u.speaker, u.text) for u in s.utterances] for s in episode.sessions]


def texts(episode):
    return ["".join(u.text for u in s.utterances) for s in episode.sessions]


@pytest.fixture
def load(tmp_path):
    def load(content, name="talk.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return lt.load(tmp_path / name, **options)

    return load


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "content",
    [
        delimited(ROWS).encode(),
        delimited(ROWS, "\t").encode("utf-16"),
        delimited(ROWS, ";").encode("utf-8-sig"),
        unicodedata.normalize("NFD", delimited(ROWS)).encode(),
        "\r\n\r\n".join(map(json.dumps, ROWS)).encode(),
        json.dumps(ROWS, indent=1).encode("utf-16"),
        pd.DataFrame(ROWS).to_parquet(),
    ],
    ids=["csv", "tsv", "semicolons", "nfd", "lines", "list", "parquet"],
)
def test_every_kind_of_file_is_recognised_by_content_and_text_stays_text(load, content, pack):
    [episode] = load(pack(content), "talk")
    assert (episode.id, episode.language, said(episode)) == ("007", "en", SAID)
    assert [s.number for s in episode.sessions] == [1, 2]


def test_a_dataframe_reads_as_its_file_does(load):
    frame = pd.DataFrame(ROWS).assign(time=TIMES).astype({"session": float, "speaker": "category"})
    [episode] = lt.load(frame.set_index("episode"))
    assert checksum([episode]) == checksum(load(delimited(ROWS)))
    assert [s.date for s in episode.sessions] == TIMES[::4]


def test_other_headings_are_understood_and_the_rest_reported(load):
    with pytest.warns(LongtalkWarning, match=r"header, skipped: 1.*not read: 1 \(Sesion\)"):
        [episode] = load("Our talks\n\nConversation ID,Sesion, Role ,CONTENT\nc,1,user,Hi\n")
    assert (episode.id, said(episode)) == ("c", [[("user", "Hi")]])


def test_named_columns_come_before_the_usual_ones(load):
    columns = {"speaker": "who", "text": "Speaker", "time": None}
    [episode] = load("Who,speaker,text,time\nAnn,Hi,x,soon\n", columns=columns)
    assert (episode.id, said(episode)) == ("talk", [[("Ann", "Hi")]])


def test_system_is_skipped_as_a_role_but_kept_as_a_name(load):
    with pytest.warns(LongtalkWarning, match="system and tool messages.*: 1"):
        assert texts(load("role,text\nsystem,a\nuser,b\n")[0]) == ["b"]
    assert texts(load("speaker,text\nsystem,a\nuser,b\n")[0]) == ["ab"]


@pytest.mark.parametrize(
    "spell",
    [
        *(
            lambda time, spelling=spelling: time.strftime(spelling)
            for spelling in (
                "%Y-%m-%dT%H:%M:%SZ",
                "%Y/%m/%d %H:%M",
                "%d/%m/%Y %H:%M",
                "%m/%d/%y %I:%M %p",
                "%d.%m.%Y, %H:%M:%S",
                "%I:%M %p on %d %B, %Y",
                "%a, %d %b %Y %H:%M:%S +0000",
                "%Y年%m月%d日(土) %H:%M",
                "%Y%m%d%H%M%S",
                "%d.%m.%Y %H.%M.%S",
            )
        ),
        lambda time: f"{time + pd.Timedelta(hours=9):%a %b %d %Y %H:%M:%S} GMT+0900 (Japan)",
        lambda time: pd.Timestamp(time).timestamp(),
        lambda time: pd.Timestamp(time).value // 10**6,
    ],
)
def test_a_pause_starts_a_session_however_times_are_spelt(load, spell):
    rows = [{**row, "session": "", "time": spell(t)} for row, t in zip(ROWS, TIMES, strict=True)]
    [episode] = load(delimited(rows))
    assert (said(episode), [s.date for s in episode.sessions]) == (SAID, TIMES[::4])


@pytest.mark.parametrize("time", ["2024-03-02 10:15-10:45", "2 March 2024, 9:15 - 11:00"])
def test_a_range_of_times_is_not_taken_for_an_offset(load, time):
    content = 'time,speaker,text\n"{0}",A,a\n"{0}",B,b\n'.format
    with pytest.raises(lt.LongtalkError, match=r"line 2: the time .* is no date"):
        load(content(time))
    for offset in ("2024-03-02T10:15-05:00", "2024-03-02 10:15:00-05:00"):
        assert load(content(offset))[0].sessions[0].date == pd.Timestamp("2024-03-02 15:15")


def test_the_gap_is_an_argument_and_date_and_time_may_be_two_columns(load):
    rows = zip(("12:30 am", "6:29 AM", "12:29 PM"), "abc", strict=True)
    content = "date,time,speaker,text\n" + "".join(f"2024-03-02,{t},A,{x}\n" for t, x in rows)
    cut = {gap: texts(load(content, gap=gap)[0]) for gap in (1, 6.5)}
    assert (cut, texts(load(content)[0])) == ({1: ["a", "b", "c"], 6.5: ["abc"]}, ["ab", "c"])


def test_an_ambiguous_date_is_refused_until_its_order_is_given(load):
    content = "time,speaker,text\n01/02/2024,A,a\n02/01/2024,B,b\n"
    with pytest.raises(lt.LongtalkError, match=r"line 2: the date '01/02/2024' .* dmy or mdy"):
        load(content)
    assert texts(load(content, date_order="mdy")[0]) == ["a", "b"]
    assert texts(load(content, date_order="dmy")[0]) == ["b", "a"]


def test_an_export_with_the_newest_first_is_turned_round(load):
    rows = zip(("03 10:00", "02 10:01", "02 10:00", "02 10:00"), "dcba", strict=True)
    content = "time,speaker,text\n" + "".join(f"2024-03-{t},A,{x}\n" for t, x in rows)
    with pytest.warns(LongtalkWarning, match="turned round: 1"):
        assert texts(load(content)[0]) == ["abc", "d"]


@pytest.mark.parametrize(
    ("rows", "order"),
    [
        ("3,35,f 3,34,e 2,25,d 2,25,c 1,15,b 1,14,a", ["ab", "cd", "ef"]),
        ("1,15,e 1,13,c 1,14,d 1,12,b 1,12,a", ["abcde"]),
        ("1,15,a 1,15,b 2,25,c 2,25,d 3,35,f 3,34,e", ["ab", "cd", "ef"]),
    ],
    ids=["one minute", "one late row", "one slip"],
)
def test_rows_of_equal_time_go_the_way_of_most_others(load, rows, order):
    cells = (row.split(",") for row in rows.split())
    body = "".join(f"{n},2024-03-02 10:{minute},A,{text}\n" for n, minute, text in cells)
    assert texts(load("session,time,speaker,text\n" + body)[0]) == order


@pytest.mark.parametrize(
    "cells", [",2024-03-13 21.15", ",13.03.2024 21.15", "2024-03-13,1899-12-30 21:15:00"]
)
def test_a_time_of_day_may_have_dots_or_a_spreadsheets_first_day(load, cells):
    [episode] = load(f"date,time,speaker,text\n{cells},A,a\n")
    assert episode.sessions[0].date == datetime(2024, 3, 13, 21, 15)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("talk.json", '[{"speaker": "A",\n"text": "a", "text": "b"}]', 'key "text" at line 2'),
        ("talk.jsonl", '{"speaker": "A", "text": "a"}\n{"a": 1, "a": 2}', 'line 2 .* key "a"'),
        ("talk.yaml", "sessions:\n- utterances: []\n  utterances: []", "line 3: 'utterances'"),
    ],
)
def test_a_repeated_key_is_refused(load, name, content, message):
    with pytest.raises(lt.LongtalkError, match=message):
        load(content, name)


@pytest.mark.parametrize(
    ("rows", "order"),
    [
        ("10,,b\n9,,a\n9.0,,a", ["aa", "b"]),
        ("S10,,b\nS9,,a", ["a", "b"]),
        ("walk,,a\ncall,,b", ["a", "b"]),
        ("4821,2024-01-01,a\n307,2024-02-01,b", ["a", "b"]),
        ("2,2024-01-01,b\n1,2024-01-01,a", ["a", "b"]),
        ("2,2024-01-01,b\n1,2024-02-01,a\n3,,c", ["a", "b", "c"]),
    ],
)
def test_sessions_go_by_their_count_or_time_or_place(load, rows, order):
    content = "session,time,text,speaker\n" + "".join(f"{row},A\n" for row in rows.split())
    assert texts(load(content)[0]) == order


def test_numbers_against_dates_are_refused_with_ways_out_that_work(load):
    content = "session,time,speaker,text\n1,2024-03-01,A,a\n2,2024-01-01,A,b\n"
    with pytest.raises(lt.LongtalkError, match=r"2024-03-01 \S+ comes before one of 2024-01-01"):
        load(content)
    assert texts(load(content, columns={"session": None})[0]) == ["b", "a"]
    assert texts(load(content, columns={"time": None, "date": None})[0]) == ["a", "b"]


@pytest.mark.parametrize(
    ("content", "report"),
    [
        ("session,speaker,text\n1,A,a\n#REF!,B,b\n", "without a number among numbered ones"),
        ("episode,speaker,text\nkite,A,a\nKite,B,b\n", "named like another"),
        ("speaker,text\nA,a\nspeaker,text\nB,b\n", "repeated headers, skipped: 1"),
        ('speaker\ttext\nA\t"a\nB\tb"\n', "swallowed rows"),
        ("session,time,speaker,text\n1,10:15,A,a\n", r"no dates, left empty: 1 \(10:15\)"),
        ("time,speaker,text\n01.02.2024,A,a\n", "taken as day first"),
        ("dia_id,speaker,text\n1,A,a\n1,B,b\n", "numbered anew"),
        ("speaker,text\nA,café\n".encode("cp1252"), "not UTF-8, taken for"),
        ('speaker,text\nA,"a\nB,6 ft 2"\n', "swallowed rows"),
        ("speaker,text,note\nA,well, yes\nB,b\n", r"unequal length.*line 2"),
        ("session,speaker,text\n1,A,a\n2,B,b\n1,A,c\n", r"go on after another.*line 4"),
        ("speaker,text\nA,#NAME?\n", "a spreadsheet's error"),
        ("speaker,text\nA," + "café".encode().decode("cp1252"), "wrong encoding"),
        ("time,speaker,text\n1970-01-01,A,a\n", "stand for a missing date"),
        (
            "time,speaker,text\n" + "2024-01-01,A,a\n2024-01-02,B,b\n" * 2,
            "come twice, kept once: 2",
        ),
        (r'{"speaker": "A", "text": "cut \ud83d"}', "half a character"),
    ],
)
def test_a_repair_or_a_doubt_is_reported(load, content, report):
    with pytest.warns(LongtalkWarning, match=report):
        load(content)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("speaker,txt\nA,a\n", "line 1: no header with the column(s) text. Name the columns"),
        ("speaker,text\nA,a\n,b\n", "line 3: the speaker is empty"),
        ("speaker,text\nA,one line\nand the next\n", "line 3: no text"),
        ("session,speaker,text\n1,A,a\n,B,b\n", "line 3: the session is empty"),
        ("time,speaker,text\n10:15,A,a\n", "line 2: the time '10:15' is no date"),
        ("time,speaker,text\n03 02 2024,A,a\n", "line 2: the time '03 02 2024' is no date"),
        ("time,speaker,text\nMarch 2,A,a\n", "line 2: the time 'March 2' is no date"),
        ("time,speaker,text\n13/01/2024,A,a\n01/13/2024,B,b\n", "line 3: '01/13/2024' has day"),
        ("user_id,role,text\n1,agent,a\n2,client,b\n", "line 3: is user_id the episode"),
        ('{"speaker": "A", "text": "a"}\n\n{"speaker": "B"\n', "line 3 cannot be read as JSON"),
        ("chat_id,speaker,text\n1.23457E+17,A,a\n", "line 2: a spreadsheet has rounded the id"),
        ('[{"speaker": "A", "text": "a"}, 5]', "record 2: 5 is no record"),
        ('[{"speaker": "A", "text": ["a"]}]', "record 1: text is a list"),
    ],
)
def test_a_fault_is_named_with_its_file_and_place(load, content, message):
    with pytest.raises(lt.LongtalkError, match=re.escape(f"talk.csv, {message}")):
        load(content)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": {"speeker": "x"}}, "Did you mean 'speaker'"),
        ({"columns": {"session": "day"}}, r"column\(s\) session"),
        ({"gap": 0}, "gap cannot be 0"),
        ({"date_order": "dym"}, "Unknown date order"),
        ({"encoding": "hex"}, "no text encoding"),
    ],
)
def test_a_wrong_option_is_refused(load, options, message):
    with pytest.raises(lt.LongtalkError, match=message):
        load("speaker,text\nA,a\n", **options)


@pytest.mark.parametrize(
    ("text", "language"),
    [("明日は凧を揚げに行きます", "ja"), ("明天去放风筝", "zh"), (r"no idea ¯\_(ツ)_/¯", "en")],
)
def test_japanese_is_told_by_its_kana(load, text, language):
    assert load(f"speaker,text\nA,{text}\n")[0].language == language


def test_a_table_from_japanese_excel_is_read(load):
    [episode] = load("話者,発話\r\n田中,こんにちは\r\n".encode("cp932"))
    assert (episode.language, said(episode)) == ("ja", [[("田中", "こんにちは")]])


def test_rows_and_episodes_that_come_twice_are_read_once(load):
    def table(header, rows):
        return load(
            f"{header},speaker,text\n" + "".join(f"{row[:-1]},A,{row[-1]}\n" for row in rows)
        )

    rows = [f"2024-03-02 10:0{minute}{text}" for minute, text in zip("01123", "abbcd", strict=True)]
    assert texts(table("time", rows[:4] + rows[1:])[0]) == ["abbcd"]
    assert texts(table("session", ["1a", "1b", "1c", "2d", "2e", "2f"] * 2)[0]) == ["abc", "def"]
    rows = [f"{name},{n // 100}{n % 7}" for name in "xy" for n in range(250)]
    with pytest.warns(LongtalkWarning, match=r"another, dropped: 1 \(y\)"):
        assert [episode.id for episode in table("episode,session", rows)] == ["x"]


@pytest.mark.parametrize(
    ("zones", "order", "hour"),
    [
        ("PST PST", "ab", 9),
        ("PST EST", "ba", 15),
        ("(PST) (CET)", "ba", 9),
        ("PDT +0000", "ba", 10),
        ("CST CDT", "ab", 15),
    ],
)
def test_times_in_several_named_zones_are_compared_in_utc(load, zones, order, hour):
    content = "time,speaker,text\n2024-03-02 09:00 {},A,a\n2024-03-02 10:30 {},B,b\n"
    [episode] = load(content.format(*zones.split()), gap=24)
    assert (texts(episode), episode.sessions[0].date.hour) == ([order], hour)
    with pytest.raises(lt.LongtalkError, match="line 3: the times are in several zones, and IST"):
        load(content.format("PST", "IST"))
