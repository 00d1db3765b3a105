"""mem0 with its keyword search and entity links, a local embedder, and its databases in memory."""

import hashlib
import json
import logging
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

from huggingface_hub import try_to_load_from_cache

from longtalk.core.prompts import stamp
from longtalk.core.setup import Setup
from longtalk.core.stores import RESULTS
from longtalk.dialogue import Session
from longtalk.errors import LongtalkError, warn
from longtalk.lm.endpoint import Endpoint
from longtalk.retrieval.dense import Dense, for_a_store
from longtalk.usage import announce

if not all(map(find_spec, ["mem0", "fastembed", "spacy"])):
    raise LongtalkError("mem0 needs its extra: pip install '.[mem0]' in the checkout.")

MODEL_VARIABLE, STAND_IN_VARIABLE = "LONGTALK_MEM0_MODEL", "LONGTALK_MEM0_BM25"
SPACY_MODEL, KEYWORD_MODEL, STOP_WORDS = "en_core_web_sm", "Qdrant/bm25", "english.txt"
USER = "conversation"


class Mem0:
    """mem0's `Memory` for one conversation.

    setup: gives the language and the encoder.
    writer: the served model that writes each session's memories. Without one, each utterance is
        a memory.
    """

    def __init__(self, setup: Setup | None = None, writer: Endpoint | None = None) -> None:
        self.name, self._writer = "mem0_infer" if writer else "mem0", writer
        _import_quietly()
        keywords = _keyword_encoder(_require_models())
        self.embedder = for_a_store(setup)
        self.memory = _memory(self.embedder, keywords, writer)

    def add(self, session: Session) -> None:
        from mem0.memory import main

        lines = [utterance.line for utterance in session.utterances]
        if not lines:
            return
        if not self._writer:
            # With infer=False, mem0 links no entities. So the utterances go in as its model's
            # answer. It would embed all the messages for a prompt that nothing reads: one will do.
            answer = json.dumps({"memory": [{"text": line} for line in lines]})
            answer = answer.replace("<", r"\u003c")  # mem0 deletes what stands in <think> tags.
            self.memory.llm.generate_response, lines = lambda **_: answer, lines[:1]
        # `add` refuses the date that mem0's prompt has a place for, and would put today there.
        day = f"{session.date:%Y-%m-%d}" if session.date else "unknown"
        prompt = partial(main.generate_additive_extraction_prompt, timestamp=day)
        with (
            patch.object(main, "generate_additive_extraction_prompt", prompt),
            _raising_failures(f"on session {session.number}"),
        ):
            messages = [{"role": "user", "content": line} for line in lines]
            self.memory.add(messages, user_id=USER, metadata={"stamp": stamp(session.date)})

    def search(self, query: str) -> list[str]:
        if not query.strip():
            return []
        with _raising_failures("while searching"):
            found = self.memory.search(query, filters={"user_id": USER}, top_k=RESULTS)
        return [item["metadata"]["stamp"] + item["memory"] for item in found["results"]]

    def close(self) -> None:
        self.memory.close()
        self.memory.vector_store.client.close()
        self.memory.llm.client.close()


def mem0(setup: Setup) -> Mem0:
    """A function is tried at once, so a missing part is refused before anything is measured."""
    return Mem0(setup)


def mem0_infer(setup: Setup) -> Mem0:
    """mem0 whose writer is the model LONGTALK_MEM0_MODEL at OPENAI_BASE_URL."""
    if not (model := os.environ.get(MODEL_VARIABLE)):
        raise LongtalkError(f"mem0_infer needs a model: set {MODEL_VARIABLE}.")
    # mem0's prompt is long, and so is the answer.
    return Mem0(setup, Endpoint(model, timeout=600, cache=False))


def _import_quietly() -> None:
    """Import mem0 without telemetry, and undo what that does to the warnings and to a logger."""
    http_log = logging.getLogger("urllib3")
    level = http_log.level
    # mem0 and fastembed's ONNX Runtime each read their variable once, on import.
    no_telemetry = patch.dict(os.environ, MEM0_TELEMETRY="False", ORT_DISABLE_TELEMETRY="1")
    with no_telemetry, warnings.catch_warnings():
        import fastembed  # noqa: F401
        from mem0.memory import telemetry
    http_log.setLevel(level)
    if telemetry.MEM0_TELEMETRY:
        raise LongtalkError(
            "mem0 was already imported with its telemetry on. Restart Python, and set "
            "MEM0_TELEMETRY=False before importing it."
        )


def _require_models() -> Path:
    """The file of stop words. mem0 would download a missing model, or else do without it."""
    from mem0.utils import spacy_models
    from spacy.util import is_package

    folder = os.environ.get(STAND_IN_VARIABLE)
    cached = try_to_load_from_cache(KEYWORD_MODEL, STOP_WORDS)
    missing = []
    if not is_package(SPACY_MODEL):
        missing.append(
            f"spaCy's English model: run `{sys.executable} -m spacy download {SPACY_MODEL}`, or "
            f"with conda install spacy-model-{SPACY_MODEL} from conda-forge."
        )
    if not folder and not isinstance(cached, str):
        missing.append(
            f"fastembed's stop words: run `{Path(sys.executable).with_name('hf')} download "
            f"{KEYWORD_MODEL}`, or set {STAND_IN_VARIABLE} to a folder with your own {STOP_WORDS}."
        )
    if missing:
        raise LongtalkError("mem0 needs " + " It also needs ".join(missing))
    with _raising_failures(f"while loading {SPACY_MODEL}"):
        loaded = spacy_models.get_nlp_full() and spacy_models.get_nlp_lemma()
    if not loaded:
        raise LongtalkError(f"mem0 gave up on {SPACY_MODEL} earlier. Restart Python.")
    return Path(folder, STOP_WORDS).expanduser() if folder else Path(str(cached))


def _keyword_encoder(stop_words: Path) -> Any:
    """The encoder that mem0 would make, but from a file that is here. The record names that."""
    from fastembed import SparseTextEmbedding

    if not (stop_words.is_file() and (content := stop_words.read_bytes()).strip()):
        raise LongtalkError(f"mem0 needs stop words in {stop_words}, one to a line.")
    record = {"name": KEYWORD_MODEL, "sha256": hashlib.sha256(content).hexdigest()}
    if os.environ.get(STAND_IN_VARIABLE):
        record["stand_in"] = f"mem0 ran with local stop words in place of {KEYWORD_MODEL}"
        warn(f"{record['stand_in']}.")
    announce("models", record)
    folder = str(stop_words.parent)
    return SparseTextEmbedding(KEYWORD_MODEL, cache_dir=folder, specific_model_path=folder)


def _memory(embedder: Dense, keywords: Any, endpoint: Endpoint | None) -> Any:
    from mem0 import Memory

    # mem0 insists on making clients for OpenAI. These have no host, and are replaced below.
    unused = {"api_key": "none", "openai_base_url": "unused:"}
    dimensions = embedder.embed(["size"], query=True).shape[1]
    qdrant = {"path": ":memory:", "embedding_model_dims": dimensions}
    memory = Memory.from_config(
        {
            "vector_store": {"provider": "qdrant", "config": qdrant},
            "history_db_path": ":memory:",
            "embedder": {"provider": "openai", "config": unused},
            "llm": {"provider": "openai", "config": unused | {"model": endpoint and endpoint.name}},
        }
    )
    # mem0's own sentence-transformers embedder would load the model for every conversation.
    memory.embedding_model = SimpleNamespace(
        embed=lambda text, action: embedder.embed([text], query=action == "search")[0].tolist(),
        embed_batch=lambda texts, action: embedder.embed(texts, query=action == "search").tolist(),
    )
    with warnings.catch_warnings():
        # mem0 takes the entities' store for a server's, and asks for indexes that change no result.
        warnings.filterwarnings("ignore", "Payload indexes have no effect")
        memory.vector_store._bm25_encoder = memory.entity_store._bm25_encoder = keywords
    if endpoint:
        # The client that mem0 makes goes to OpenRouter whenever OPENROUTER_API_KEY is set.
        memory.llm.client = endpoint.client()
        memory.llm.generate_response = partial(_checked, endpoint, memory.llm.generate_response)
    return memory


@contextmanager
def _raising_failures(when: str) -> Iterator[None]:
    """mem0 logs a failed step, some only for debugging, and goes on without it. Raise it."""
    log, outer, failures = logging.getLogger("mem0"), sys.exception(), []

    class Listener(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if sys.exception() not in (None, outer):  # It is logging what it has just caught.
                failures.append((record.getMessage(), sys.exception()))

    level = log.level
    log.setLevel(logging.DEBUG)
    try:
        with patch.multiple(log, handlers=[Listener()], propagate=False):
            yield
    except Exception:
        if not failures:
            raise
    finally:
        log.setLevel(level)
    if failures:
        message, cause = failures[0]
        raise LongtalkError(f"mem0, {when}: {message}") from cause


def _checked(endpoint: Endpoint, generate: Callable[..., str], **request: Any) -> str:
    """The model's reply. mem0 would take one that it cannot read for "nothing to remember"."""
    from mem0.memory.utils import extract_json, remove_code_blocks

    where = f"{endpoint.name} at {endpoint.base_url}"
    try:
        reply = remove_code_blocks(generate(**request))
    except Exception as error:
        raise LongtalkError(f"{where} gave no reply: {endpoint.explain(error)}.") from None
    for text in (reply, extract_json(reply)):
        with suppress(ValueError, LookupError, TypeError):
            found = json.loads(text, strict=False)["memory"]
            if isinstance(found, list) and all(isinstance(one["text"], str) for one in found):
                return reply
    raise LongtalkError(
        f'{where} did not answer with JSON like {{"memory": [{{"text": "..."}}]}}. The reply may '
        "have been cut short, or the model may be too weak for mem0's prompt."
    )
