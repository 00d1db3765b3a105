import re

import pytest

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
