import gzip
import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import longtalk as lt
from longtalk.corpora.reading import LIMITS

LONG = "a" * (LIMITS["characters"] + 1)
LAUGHS = "a0: &a0 [ha]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(20)
)
ANNOTATED = "{id: e, speakers: [&a A], sessions: [{utterances: [{id: u, speaker: *a, text: %s}]}]}"


@pytest.mark.parametrize(
    ("name", "content", "limit"),
    [
        ("long.csv", f"speaker,text\nA,{LONG}\n", "utterance D1:1 .* 1,000,000 characters"),
        ("long.json", json.dumps({"speaker": "A", "text": LONG}), "1,000,000 characters"),
        ("long.yaml", ANNOTATED % LONG, "utterance u of e .* 1,000,000 characters"),
        ("deep.json", '{"a":' * 100_000, "recursion limit"),
        ("deep.yaml", "- " * 100_000, "200 nested levels"),
        ("laughs.yaml", LAUGHS, "aliases are spelt out"),
        ("loop.yaml", "&a [*a]", "aliases are spelt out"),
        ("blank.csv", "\n" * (LIMITS["lines"] + 1), "20,000,000 lines"),
    ],
    ids=lambda value: value[:12],
)
def test_past_a_limit_the_refusal_names_it(tmp_path, name, content, limit):
    (tmp_path / name).write_text(content)
    with pytest.raises(lt.LongtalkError, match=rf"{name}.*{limit}"):
        lt.load(tmp_path / name)


def test_the_longest_utterance_and_a_modest_alias_are_read(tmp_path):
    (tmp_path / "a.csv").write_text(f"speaker,text\nA,{LONG[1:]}\n")
    (tmp_path / "b.yaml").write_text(ANNOTATED % "Hi")
    with pytest.warns(UserWarning):
        assert [len(e.utterances[0].text) for e in lt.load(tmp_path)] == [LIMITS["characters"], 2]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_file_is_measured_unpacked(tmp_path, monkeypatch, pack):
    monkeypatch.setitem(LIMITS, "bytes", 10_000)
    (tmp_path / "talk").write_bytes(pack(b"speaker,text\n" + b"A,a\n" * 10_000))
    with pytest.raises(lt.LongtalkError, match="over the limit of 10,000 bytes"):
        lt.load(tmp_path / "talk")


@pytest.mark.parametrize("nested", [False, True])
def test_parquet_that_repeats_one_long_text_is_refused_unexpanded(tmp_path, nested):
    rows = 20_000  # of 900 kB each
    column = pa.DictionaryArray.from_arrays([0] * rows, ["a" * 900_000])
    if nested:
        message = pa.StructArray.from_arrays([column], ["content"])
        column = pa.ListArray.from_arrays(range(rows + 1), message)
    pq.write_table(pa.table({"messages": column}), tmp_path / "a.parquet", store_schema=False)
    with pytest.raises(lt.LongtalkError, match="unpacked, is over the limit"):
        lt.load(tmp_path / "a.parquet")


def test_parquet_rows_are_counted_before_they_are_read(tmp_path, monkeypatch):
    monkeypatch.setitem(LIMITS, "lines", 5)
    pd.DataFrame({"speaker": ["A"] * 6, "text": "a"}).to_parquet(tmp_path / "a.parquet")
    with pytest.raises(lt.LongtalkError, match="limit of 5 lines"):
        lt.load(tmp_path / "a.parquet")
