import re

import pytest

from longtalk.corpora.decoding import decode
from longtalk.corpora.spreadsheet import read_table
from longtalk.errors import LongtalkError

CLEAN = 'speaker,text\nAnn,007\nBob,"NA, or;\nnot"\n'
CELLS = [{"speaker": "Ann", "text": "007"}, {"speaker": "Bob", "text": "NA, or;\nnot"}]


@pytest.fixture
def read(tmp_path):
    def read(content, name="talk.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / name, ["speaker", "text"], ["time"])

    return read


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.encode(e) for e in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        'sep=;\nspeaker;text\nAnn;007\nBob;"NA, or;\nnot"',
        'text\tspeaker\n007\tAnn\n"NA, or;\nnot"\tBob\n',
        'Our talks, 2024,\n\n,\n Speaker ,TEXT,note\nAnn,007\n,,\nBob,"NA, or;\nnot",x\n\n',
        'speaker,text\nAnn,007,\nBob,"NA, or;\nnot",\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, content):
    assert [row.cells for row in read(content).rows] == CELLS


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((text, "cp932") for text in ("こんにちは", "田中", "内容", "カフェ")),
        *((text, "cp1252") for text in ("It’s", "café, né", "“I’m here”s", "cœur", "Größe")),
    ],
)
def test_western_and_japanese_code_pages_are_told_apart(text, encoding):
    assert decode(text.encode(encoding), "file") == (text, encoding)


def test_a_named_encoding_is_not_second_guessed():
    assert decode("да".encode("cp1251"), "file", "cp1251")[0] == "да"
    with pytest.raises(LongtalkError, match="file, line 1: cannot be read as utf-8"):
        decode(b"\xff", "file", "utf-8")


def test_utf8_with_a_stray_byte_is_not_garbled_by_a_code_page():
    with pytest.raises(LongtalkError, match="file, line 2: cannot be read"):
        decode("né, ça\n".encode() + b"caf\xe9", "file")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", ": no header with the column(s) speaker, text"),
        ("title\nspeaker;txt\n", ", line 2: no header with the column(s) text"),
        ("speaker,text,Text\n", ", line 1: 2 columns stand for 'text'"),
        (CLEAN + "Ann,well, no\n", ", line 5 (row 4): 3 cells under 2 headings"),
        ("speaker,text,time\nAnn,Hi,\nBob,well, no,\n", ", line 3: 4 cells under 3 headings"),
        (CLEAN + 'Ann,"open\nBob,Hi\n', ", line 5: a quote is out of place"),
        (b"PK\x03\x04", " is a workbook: save it as CSV"),
    ],
)
def test_a_fault_is_named_with_its_place(read, content, message):
    with pytest.raises(LongtalkError, match=re.escape(f"talk.csv{message}")):
        read(content)
