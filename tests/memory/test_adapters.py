"""The adapters, with the real mem0 and LangGraph."""

import importlib
import json
import logging
import os
import re
import subprocess
import sys
from dataclasses import replace
from datetime import datetime
from functools import partial
from importlib.util import find_spec
from operator import attrgetter

import pytest
from huggingface_hub import try_to_load_from_cache

import longtalk as lt
from longtalk.core.resolving import resolve
from longtalk.errors import LongtalkError, LongtalkWarning
from longtalk.memory.langgraph import LangGraph
from longtalk.memory.mem0 import USER, Mem0, mem0_infer
from longtalk.retrieval.dense import DEFAULT_ENCODER
from servers import asked, completion, free_port

pytestmark = pytest.mark.filterwarnings("ignore:mem0 ran with local", "ignore:Payload indexes")
both = pytest.mark.parametrize("kind", [Mem0, LangGraph])
KITE = "Ann owns a kite."


def session(number, *texts, date=None):
    said = (lt.Utterance(f"{number}:{i}", "Ann", text) for i, text in enumerate(texts))
    return lt.Session(number, tuple(said), date)


MAY = session(1, "I bought a kite.", "My sister is a dentist.", date=datetime(2023, 5, 8, 13, 56))


def remembering(*texts):
    return json.dumps({"memory": [{"text": text} for text in texts]})


@pytest.fixture
def setup(tiny_encoder, tmp_path):
    (tmp_path / "run").mkdir()
    return lt.Setup(language="en", encoder=tiny_encoder, folder=tmp_path / "run")


@pytest.fixture
def stop_words(tmp_path, monkeypatch):
    """A stand-in for Qdrant/bm25. mem0's own folder is the test's too."""
    (tmp_path / "english.txt").write_text("a\nthe\nbe\n")
    monkeypatch.setenv("LONGTALK_MEM0_BM25", str(tmp_path))
    monkeypatch.setenv("MEM0_DIR", str(tmp_path / "mem0"))
    in_cache = partial(try_to_load_from_cache, cache_dir=tmp_path / "hub")
    monkeypatch.setattr("longtalk.memory.mem0.try_to_load_from_cache", in_cache)
    return tmp_path / "english.txt"


def need_spacys_model():
    if not find_spec("en_core_web_sm"):
        pytest.skip("mem0 needs `python -m spacy download en_core_web_sm`")


@pytest.fixture
def make(setup, stop_words):
    """Makes stores, and closes them after the test."""
    made = []

    def make(kind, **options):
        if kind is not LangGraph:
            need_spacys_model()
        made.append(kind(**{"setup": setup} | options))
        return made[-1]

    yield make
    for store in made:
        getattr(store, "close", lambda: None)()


@both
def test_with_no_arguments_it_finds_by_meaning_and_gives_the_date(kind, make):
    store = make(kind, setup=None)
    store.add(MAY)
    store.add(session(2, "We had soup for lunch."))
    assert store.embedder.checkpoint.name == DEFAULT_ENCODER
    assert store.search("What toy flies in the wind?")[0] == "[8 May 2023] Ann: I bought a kite."
    assert store.search("What did they eat?")[0] == "Ann: We had soup for lunch."


@both
def test_it_takes_repeated_lines_gives_two_hundred_and_shares_nothing(kind, make):
    store, other = make(kind), make(kind)
    store.add(session(1))
    store.add(session(2, "Yes.", "Yes."))
    assert store.search("Yes?") == ["Ann: Yes."] * (1 if kind is Mem0 else 2)  # mem0 drops a twin
    assert store.search(" ") == other.search("Yes?") == []
    store.add(session(3, *(f"Number {i}." for i in range(210))))
    assert len(store.search("Which number?")) == 200
    assert store.embedder._model is other.embedder._model


def test_the_language_chooses_the_encoder(monkeypatch, tiny_encoder):
    monkeypatch.setattr("longtalk.retrieval.dense.MULTILINGUAL_ENCODER", tiny_encoder)
    assert LangGraph(lt.Setup(language="ja")).embedder.embed(["a"], query=True).shape == (1, 16)


@both
def test_any_text_is_kept_as_it_was_said(kind, make):
    store, texts = make(kind), ["Type <think> first.", '```{"a": "凧"}```', "End with </think>."]
    store.add(session(1, *texts))
    assert sorted(store.search("What was typed?")) == sorted(f"Ann: {text}" for text in texts)


def signals(store, query):
    """mem0's own account of each memory's score."""
    found = store.memory.search(query, filters={"user_id": USER}, threshold=0, explain=True)
    return {item["memory"]: item["score_details"] for item in found["results"]}


def test_mem0_matches_keywords_by_their_lemmas_and_links_entities(make):
    store = make(Mem0)
    store.add(session(1, "I bought two kites.", "We flew to New York in spring."))
    store.add(session(2, "My sister still lives in New York."))
    by_keyword = {text for text, s in signals(store, "buy a kite").items() if s["bm25_score"]}
    assert by_keyword == {"Ann: I bought two kites."}
    linked = {text for text, s in signals(store, "Is New York big?").items() if s["entity_boost"]}
    assert {
        "Ann: We flew to New York in spring.",
        "Ann: My sister still lives in New York.",
    } <= linked
    assert store.search("Why?")  # All its words are stop words.


def test_mem0_ranks_as_its_own_parts_do_with_no_adapter(make, stop_words, tmp_path, monkeypatch):
    store = make(Mem0, setup=None)
    import fastembed
    from mem0 import Memory

    local = {"cache_dir": str(tmp_path), "specific_model_path": str(stop_words.parent)}
    encoder = partial(fastembed.SparseTextEmbedding, **local)
    monkeypatch.setattr(fastembed, "SparseTextEmbedding", encoder)
    qdrant = {"path": str(tmp_path / "qdrant"), "embedding_model_dims": 384}
    config = {
        "vector_store": {"provider": "qdrant", "config": qdrant},
        "history_db_path": str(tmp_path / "history.db"),
        "embedder": {"provider": "huggingface", "config": {"model": DEFAULT_ENCODER}},
        "llm": {"provider": "openai", "config": {"api_key": "none", "openai_base_url": "unused:"}},
    }
    sessions = lt.load("sample")[0].sessions[:2]
    with Memory.from_config(config) as plain:
        for one in sessions:
            lines = [utterance.line for utterance in one.utterances]
            plain.llm.generate_response = lambda lines=lines, **_: remembering(*lines)
            plain.add(lines[0], user_id="them")
            store.add(replace(one, date=None))
        for query in (utterance.text for utterance in sessions[1].utterances[:4]):
            found = plain.search(query, filters={"user_id": "them"}, top_k=10)["results"]
            assert store.search(query)[:10] == [item["memory"] for item in found]
        plain.vector_store.client.close()


@pytest.mark.parametrize(
    ("part", "method", "when"),
    [
        ("vector_store._bm25_encoder", "embed", "on session 2: Batch BM25"),
        ("vector_store._bm25_encoder", "embed", "while searching: BM25"),
        ("entity_store", "insert", "on session 2: Batch entity"),
        ("entity_store", "search", "while searching: Entity boost"),
    ],
)
def test_a_step_that_mem0_would_go_on_without_is_an_error(part, method, when, make, monkeypatch):
    store, log = make(Mem0), logging.getLogger("mem0")
    store.add(MAY)
    monkeypatch.setattr(attrgetter(part)(store.memory), method, lambda *_, **__: 1 / 0)
    with pytest.raises(LongtalkError, match=f"{when}.*division by zero"):
        if "session" in when:
            store.add(session(2, "We flew to New York."))
        store.search("Is New York big?")
    assert (log.level, log.propagate, log.handlers) == (logging.NOTSET, True, [])


def test_missing_models_are_refused_at_once_with_their_commands(make, setup, monkeypatch):
    make(Mem0)
    monkeypatch.setattr("spacy.util.is_package", lambda name: False)
    monkeypatch.delenv("LONGTALK_MEM0_BM25")
    commands = "spacy download en_core_web_sm.*hf download Qdrant/bm25"
    with pytest.raises(LongtalkError, match=commands):
        resolve(["bm25", "mem0"], setup)


def test_a_spacy_that_mem0_gave_up_on_is_refused(make, monkeypatch):
    make(Mem0)
    monkeypatch.setattr("mem0.utils.spacy_models._load_failed_lemma", True)
    with pytest.raises(LongtalkError, match="gave up on en_core_web_sm"):
        make(Mem0)


def test_a_stand_in_is_recorded_and_must_hold_stop_words(make, stop_words, monkeypatch):
    heard = []
    monkeypatch.setattr("longtalk.usage.listener", lambda kind, details: heard.append(details))
    with pytest.warns(LongtalkWarning, match="in place of Qdrant/bm25"):
        make(Mem0)
    assert heard[0]["name"] == "Qdrant/bm25" and "local stop words" in heard[0]["stand_in"]
    stop_words.unlink()
    with pytest.raises(LongtalkError, match=r"stop words in .*english\.txt"):
        make(Mem0)


def test_stop_words_in_the_hubs_cache_are_no_stand_in(make, tmp_path, monkeypatch, recwarn):
    repository = tmp_path / "hub/models--Qdrant--bm25"
    for name, text in {"refs/main": "abc", "snapshots/abc/english.txt": "kite\n"}.items():
        (repository / name).parent.mkdir(parents=True)
        (repository / name).write_text(text)
    monkeypatch.delenv("LONGTALK_MEM0_BM25")
    assert make(Mem0).memory.vector_store._bm25_encoder.model.stopwords == {"kite"}
    assert not [w for w in recwarn if w.category is LongtalkWarning]


def test_mem0_infers_through_the_endpoint_in_the_environment(make, mock, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", mock.url)
    monkeypatch.setenv("OPENAI_API_KEY", "the-key")
    monkeypatch.setenv("LONGTALK_MEM0_MODEL", "writer")
    store = make(mem0_infer)
    mock.answer = lambda body: completion(f"Here it is:\n```json\n{remembering(KITE)}\n```")
    store.add(MAY)
    mock.answer = lambda body: completion(remembering())
    store.add(session(2, "Hello."))
    assert store.search("kite") == [f"[8 May 2023] {KITE}"]
    assert [body["model"] for body in mock.bodies] == ["writer"] * 2
    assert mock.logins == ["Bearer the-key"] * 2
    assert "Ann: I bought a kite." in asked(mock.bodies[0])
    dates = [re.findall(r"## Observation Date\n(.+)", asked(body)) for body in mock.bodies]
    assert dates == [["2023-05-08"], ["unknown"]]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((500, {"error": {"message": "out of memory"}}), "HTTP 500, out of memory"),
        ((401, {"error": {"message": "the-key is wrong"}}), "refused access"),
        ((200, {}), "gave no reply"),
        (completion(None), "JSON"),
        (completion("Ann has a kite."), "JSON"),
        (completion(remembering(KITE)[:-5], "length"), "JSON"),
        (completion('{"facts": ["A kite."]}'), "JSON"),
        (completion('{"memory": [{"fact": "A kite."}]}'), "JSON"),
    ],
)
def test_an_endpoints_failure_is_an_error(answer, cause, make, mock, monkeypatch, caplog):
    monkeypatch.setenv("OPENAI_API_KEY", "the-key")
    mock.answer = lambda body: answer
    store = make(Mem0, writer=lt.Endpoint("writer", mock.url, api_key_env="OPENAI_API_KEY"))
    with pytest.raises(
        LongtalkError, match=f"session 1: .*writer at {mock.url}.*{cause}"
    ) as caught:
        store.add(MAY)
    assert "the-key" not in str(caught.value) + caplog.text


@pytest.mark.parametrize(("variable", "sent"), [(None, "none"), ("MY_KEY", "my-key")])
def test_openais_key_goes_to_no_other_address(variable, sent, make, mock, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the-key")
    monkeypatch.setenv("MY_KEY", "my-key")
    mock.answer = lambda body: completion(remembering(KITE))
    make(Mem0, writer=lt.Endpoint("writer", mock.url, api_key_env=variable)).add(MAY)
    assert mock.logins == [f"Bearer {sent}"]


def test_inferring_needs_a_model_and_an_address(monkeypatch):
    monkeypatch.delenv("LONGTALK_MEM0_MODEL", raising=False)
    with pytest.raises(LongtalkError, match="LONGTALK_MEM0_MODEL"):
        mem0_infer(lt.Setup())
    monkeypatch.setenv("LONGTALK_MEM0_MODEL", "writer")
    with pytest.raises(LongtalkError, match="OPENAI_BASE_URL"):
        mem0_infer(lt.Setup())


def test_a_mem0_with_its_telemetry_on_is_refused(make, monkeypatch):
    make(Mem0)
    monkeypatch.setattr("mem0.memory.telemetry.MEM0_TELEMETRY", True)
    with pytest.raises(LongtalkError, match="MEM0_TELEMETRY=False"):
        make(Mem0)


@pytest.mark.parametrize("package", ["mem0", "langgraph"])
def test_a_missing_package_names_its_extra(package, monkeypatch):
    adapter = f"longtalk.memory.{package}"
    monkeypatch.setitem(sys.modules, package, None)
    monkeypatch.delitem(sys.modules, adapter)
    with pytest.raises(LongtalkError, match=rf"pip install '\.\[{package}\]'"):
        importlib.import_module(adapter)


WATCHED = """
import atexit, json, logging, os, sys, warnings
from pathlib import Path

encoder, folder, url, port = sys.argv[1:]
given, tried = ("127.0.0.1", int(port)), set()

def watch(event, details):
    if event in ("socket.connect", "socket.sendto"):
        address = details[1]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        address = details[:2]
    else:
        return
    tried.add(address)
    if address != given:
        raise OSError("blocked")

sys.addaudithook(watch)
# Registered first, it runs last: after any telemetry has been flushed.
atexit.register(lambda: print(json.dumps(list(tried))))

import longtalk as lt
from longtalk.memory.langgraph import LangGraph
from longtalk.memory.mem0 import Mem0

assert not {"mem0", "langgraph"} & set(sys.modules)
setup = lt.Setup(language="en", encoder=encoder, folder=Path(folder))
LangGraph(setup)  # What torch does on import is not mem0's doing.

def state():
    shown = [rule for rule in warnings.filters if rule[2] is DeprecationWarning]
    return dict(os.environ), shown, logging.getLogger("urllib3").level

before = state()
for store in Mem0(setup), Mem0(setup, lt.Endpoint("writer", url, cache=False)), LangGraph(setup):
    store.add(lt.Session(1, (lt.Utterance("1", "Ann", "I bought a kite."),)))
    assert store.search("What did Ann buy yesterday?")
    getattr(store, "close", lambda: None)()
assert state() == before, (state(), before)

from mem0.utils.entity_extraction import extract_entities
assert extract_entities("We flew to New York.")
"""


def test_the_process_is_left_as_it_was_and_only_the_endpoint_is_tried(setup, mock, stop_words):
    need_spacys_model()
    home = stop_words.parent / "home"
    home.mkdir()
    mock.answer = lambda body: completion(remembering(KITE))
    # Nothing can connect to another port, since the script blocks it.
    elsewhere = f"http://127.0.0.1:{free_port()}/v1"
    env = {
        "HOME": str(home),
        "PYTHONPATH": os.pathsep.join(sys.path),
        "OMP_NUM_THREADS": "1",
        "LONGTALK_MEM0_BM25": str(stop_words.parent),
        "MEM0_TELEMETRY": "True",
        "LANGSMITH_TRACING": "true",
        "LANGCHAIN_TRACING_V2": "true",
        "OPENROUTER_API_KEY": "another-key",
        "OPENROUTER_API_BASE": elsewhere,
        "OPENAI_API_BASE": elsewhere,
    }
    words = [setup.encoder, setup.folder, mock.url, str(mock.server_port)]
    done = subprocess.run(
        [sys.executable, "-c", WATCHED, *words], cwd=home, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [["127.0.0.1", mock.server_port]]
    assert mock.logins == ["Bearer none"]
    # mem0 writes that file on import. ONNX Runtime's telemetry would leave an id here too.
    assert [*home.rglob("*"), *setup.folder.iterdir()] == [
        home / ".mem0",
        home / ".mem0/config.json",
    ]
