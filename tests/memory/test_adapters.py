"""The adapters, with the real mem0 and LangGraph."""

import importlib
import json
import os
import subprocess
import sys
from dataclasses import replace
from datetime import datetime

import pytest

import longtalk as lt
from longtalk.errors import LongtalkError
from longtalk.memory.langgraph import LangGraph
from longtalk.memory.mem0 import Mem0, Mem0Infer
from longtalk.retrieval.dense import DEFAULT_ENCODER
from servers import asked, completion, free_port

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
def make(setup):
    """Makes stores, and closes them after the test."""
    made = []

    def make(kind, **options):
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
def test_it_keeps_repeated_lines_gives_fifty_and_shares_nothing(kind, make):
    store, other = make(kind), make(kind)
    store.add(session(1))
    store.add(session(2, "Yes.", "Yes."))
    assert store.search("Yes?") == ["Ann: Yes.", "Ann: Yes."]
    assert store.search(" ") == other.search("Yes?") == []
    store.add(session(3, *(f"Number {i}." for i in range(60))))
    assert len(store.search("Which number?")) == 50
    assert store.embedder._model is other.embedder._model


def test_the_language_chooses_the_encoder(monkeypatch, tiny_encoder):
    monkeypatch.setattr("longtalk.retrieval.dense.MULTILINGUAL_ENCODER", tiny_encoder)
    assert LangGraph(lt.Setup(language="ja")).embedder.embed(["a"], query=True).shape == (1, 16)


def test_mem0s_files_are_in_the_runs_folder_until_it_is_closed(make, setup):
    store = make(Mem0)
    store.add(MAY)
    [folder] = setup.folder.iterdir()
    assert {"history.db", "qdrant"} <= {path.name for path in folder.iterdir()}
    store.close()
    assert not any(setup.folder.iterdir())


def test_a_mem0_that_cannot_be_made_leaves_no_files(setup):
    setup = replace(setup, encoder=str(setup.folder / "absent"))
    with pytest.raises(LongtalkError, match="cannot be loaded"):
        Mem0(setup)
    assert not any(setup.folder.iterdir())


def test_mem0_infers_through_the_endpoint_in_the_environment(make, mock, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", mock.url)
    monkeypatch.setenv("OPENAI_API_KEY", "the-key")
    monkeypatch.setenv("LONGTALK_MEM0_MODEL", "writer")
    store = make(Mem0Infer)
    mock.answer = lambda body: completion(f"Here it is:\n```json\n{remembering(KITE)}\n```")
    store.add(MAY)
    mock.answer = lambda body: completion(remembering())
    store.add(session(2, "Hello."))
    assert store.search("kite") == [f"[8 May 2023] {KITE}"]
    assert [body["model"] for body in mock.bodies] == ["writer"] * 2
    assert mock.logins == ["Bearer the-key"] * 2
    assert "Ann: I bought a kite." in asked(mock.bodies[0])
    assert "8 May 2023" in asked(mock.bodies[0])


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
    with pytest.raises(LongtalkError, match=f"session 1: writer at {mock.url}.*{cause}") as caught:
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
        Mem0Infer()
    monkeypatch.setenv("LONGTALK_MEM0_MODEL", "writer")
    with pytest.raises(LongtalkError, match="OPENAI_BASE_URL"):
        Mem0Infer()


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
import atexit, json, sys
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
for store in Mem0(setup), Mem0(setup, lt.Endpoint("writer", url, cache=False)), LangGraph(setup):
    store.add(lt.Session(1, (lt.Utterance("1", "Ann", "I bought a kite."),)))
    assert store.search("What did Ann buy yesterday?")
    getattr(store, "close", lambda: None)()

from langsmith.utils import tracing_is_enabled
assert not tracing_is_enabled()
"""


def test_nothing_is_written_at_home_and_only_the_endpoint_is_tried(setup, mock, tmp_path):
    home, site = tmp_path / "home", tmp_path / "site"
    home.mkdir()
    site.mkdir()
    # These stand for the two packages that mem0 downloads models with, where they are installed.
    (site / "fastembed.py").write_text("import os\ndef SparseTextEmbedding(**_): os._exit(3)\n")
    (site / "spacy.py").write_text("import os\nos._exit(4)\n")
    mock.answer = lambda body: completion(remembering(KITE))
    # Nothing can connect to another port, since the script blocks it.
    elsewhere = f"http://127.0.0.1:{free_port()}/v1"
    env = {
        "HOME": str(home),
        "PYTHONPATH": os.pathsep.join([str(site), *sys.path]),
        "OMP_NUM_THREADS": "1",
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
    assert [*home.iterdir(), *setup.folder.iterdir()] == []
