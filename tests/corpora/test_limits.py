import gzip
import json

import pandas as pd
import pytest

import longtalk as lt
from longtalk.corpora import reading

TABLE = b"speaker,text\n" + b"A,a\n" * 10_000
PARQUET = pd.DataFrame({"speaker": ["A"], "text": "a" * 40_000}).to_parquet()


@pytest.mark.parametrize(
    "content", [TABLE, gzip.compress(TABLE), PARQUET], ids=["plain", "gzip", "parquet"]
)
def test_a_file_is_measured_unpacked(tmp_path, monkeypatch, content):
    monkeypatch.setattr(reading, "MAX_BYTES", 10_000)
    (tmp_path / "talk").write_bytes(content)
    with pytest.raises(lt.LongtalkError, match="talk, unpacked, is over the limit of 10,000 bytes"):
        lt.load(tmp_path / "talk")


@pytest.mark.filterwarnings("ignore::longtalk.errors.LongtalkWarning")
def test_a_long_utterance_is_read_whole(tmp_path):
    long = "a" * 200_000
    (tmp_path / "a.csv").write_text(f"speaker,text\nA,{long}\n")
    (tmp_path / "b.json").write_text(json.dumps({"speaker": "A", "text": f"b{long}"}))
    assert [e.utterances[0].text for e in lt.load(tmp_path)] == [long, f"b{long}"]
