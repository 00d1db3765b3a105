"""Whatever is read gives episodes or the project's own error, and converting changes nothing."""

import gzip
import json
from contextlib import suppress
from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import longtalk as lt
from longtalk.corpora import checksum, to_json_lines
from longtalk.corpora.formats import FORMATS

pytestmark = pytest.mark.filterwarnings("ignore::longtalk.errors.LongtalkWarning")

ROW = {"episode": "e", "session": 1, "time": "13/03/2024 10:15", "speaker": "A", "text": "a"}
LINE = {"speaker": "A", "dia_id": "D1:1", "clean_text": "a", "date_time": "02.01.2024, 22:42:04"}
QUESTION = {"question": "?", "category": 1, "evidence": ["D1:1-D1:2"]}
DOCUMENTS = [
    [ROW, ROW | {"session": 2}],
    [{"time": "2024-03-02", "speaker": "A", "text": "a"}] * 2,
    [{"user_id": 1, "messages": [{"role": "user", "content": [{"type": "text", "text": "a"}]}]}],
    {"dialog": [{"id": 1, "text": "a"}], "previous_dialogs": [{"dialog": [{"text": "b"}]}]},
    {"name": {"speaker_1": "A", "speaker_2": "B"}, "session_1": [LINE], "qa": [QUESTION]},
    [
        dict.fromkeys(["question_id", "question_type", "question", "answer"], "q")
        | {"haystack_session_ids": ["s"], "haystack_dates": ["2023/05/20 (Sat) 17:50"]}
        | {"haystack_sessions": [[{"role": "user", "content": "a", "has_answer": True}]]}
    ],
]
CSV = pd.DataFrame([ROW] * 2).to_csv(index=False).encode()
FILES = [CSV, gzip.compress(CSV, mtime=0), pd.DataFrame([ROW]).to_parquet(), b"a: &a [1]\nb: *a\n"]

times = st.text("0123456789/.-: TZ+apm年²", max_size=25)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | times,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


def damaged(data):
    """The data with any JSON in one place, so that readers get past recognising it."""
    if not isinstance(data, list | dict):
        return values
    keys = list(data) if isinstance(data, dict) else range(len(data))

    def put(key, value):
        return (
            data | {key: value}
            if isinstance(data, dict)
            else [*data[:key], value, *data[key + 1 :]]
        )

    inside = [damaged(data[key]).map(lambda value, key=key: put(key, value)) for key in keys]
    return st.one_of(*inside, values)


spliced = st.builds(
    lambda file, at, noise: file[: at % len(file)] + noise + file[at % len(file) + len(noise) :],
    st.sampled_from(FILES),
    st.integers(0, 5000),
    st.binary(max_size=4),
)
thorough = settings(max_examples=150)


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("any")

    def load(content, suffix=".json", format=None):
        (folder / f"talk{suffix}").write_bytes(content)
        return lt.load(folder / f"talk{suffix}", format)

    return load


@thorough
@given(st.binary() | spliced, st.sampled_from(["", ".json", ".yaml", ".txt", ".fountain"]))
def test_any_bytes_give_episodes_or_our_error(load, content, suffix):
    with suppress(lt.LongtalkError):
        assert load(content, suffix)


@thorough
@given(st.one_of(map(damaged, DOCUMENTS)), st.none() | st.sampled_from(list(FORMATS)))
def test_any_json_gives_episodes_or_our_error(load, data, format):
    with suppress(lt.LongtalkError):
        assert load(json.dumps(data).encode(), format=format)


@thorough
@given(st.lists(times, min_size=1, max_size=3))
def test_any_times_give_episodes_or_our_error(times):
    with suppress(lt.LongtalkError):
        assert lt.load(pd.DataFrame({"time": times, "speaker": "A", "text": "a"}))


names = st.text(min_size=1, max_size=3).filter(str.strip) | st.sampled_from(["NA", "007", "system"])
rows = st.fixed_dictionaries(
    {"episode": st.sampled_from(["1", "01", "null"]), "session": names, "speaker": names},
    optional={"caption": st.text(), "time": st.datetimes().map(str), "dia_id": names},
).flatmap(lambda row: st.text().map(lambda text: row | {"text": text}))


@given(st.lists(rows, min_size=1, max_size=8))
def test_converting_and_loading_again_changes_nothing(load, rows):
    try:
        episodes = load(json.dumps(rows).encode())
    except lt.LongtalkError as error:
        assume("would hold the future" not in str(error))
        raise
    converted = "".join(to_json_lines(episodes))
    assert len(converted.splitlines()) == sum(len(episode.utterances) for episode in episodes)
    assert load(converted.encode()) == episodes


def test_a_converted_corpus_keeps_its_ids_captions_and_dates(load, sample):
    said = replace(sample[0].utterances[0], id="first", caption="a kite")
    odd = replace(
        sample[0], id="odd", sessions=(replace(sample[0].sessions[0], utterances=(said,)),)
    )
    with pytest.warns(UserWarning, match="no place for questions"):
        again = load("".join(to_json_lines([*sample, odd])).encode())
    assert checksum(again) == checksum([*sample, odd])
    assert [s.date for s in again[0].sessions] == [s.date for s in sample[0].sessions]
