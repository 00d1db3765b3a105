"""mem0, with a local embedder and its local vector store."""

import json
import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

from longtalk.core.prompts import stamp
from longtalk.core.setup import Setup
from longtalk.dialogue import Session
from longtalk.errors import LongtalkError
from longtalk.lm.endpoint import Endpoint
from longtalk.retrieval.dense import Dense, for_a_store

if find_spec("mem0") is None:
    raise LongtalkError("mem0 is not installed: pip install '.[mem0]' in the checkout.")

MODEL_VARIABLE = "LONGTALK_MEM0_MODEL"
USER = "conversation"
RESULTS = 50


class Mem0:
    """mem0's `Memory`, in a temporary folder that `close` removes.

    setup: gives the language, the encoder, and the folder in which to make the temporary one.
    writer: the served model that writes each session's memories. Without one, each utterance is
        kept as a memory.
    """

    name = "mem0"

    def __init__(self, setup: Setup | None = None, writer: Endpoint | None = None) -> None:
        self.infer = writer is not None
        self.name = "mem0_infer" if self.infer else self.name
        with ExitStack() as cleanup:
            parent = setup.folder if setup else None
            folder = cleanup.enter_context(TemporaryDirectory(prefix="mem0-", dir=parent))
            _import_offline(folder)
            self.embedder = for_a_store(setup)
            self.memory = _memory(Path(folder), self.embedder, writer)
            cleanup.callback(self.memory.close)
            cleanup.callback(self.memory.vector_store.client.close)
            cleanup.callback(self.memory.llm.client.close)
            self._cleanup = cleanup.pop_all()

    def add(self, session: Session) -> None:
        from mem0.exceptions import LLMError

        lines = [utterance.line for utterance in session.utterances]
        if not lines:
            return
        if not self.infer:
            # mem0 asks for one vector at a time, and a batch ahead of it is faster.
            self.embedder.embed(lines, query=False)
        day = stamp(session.date).strip("[] ")
        try:
            self.memory.add(
                [{"role": "user", "content": line} for line in lines],
                user_id=USER,
                metadata={"stamp": stamp(session.date)},
                infer=self.infer,
                # mem0 takes no timestamp, and would have "yesterday" counted back from today.
                prompt=f"The new messages' true Observation Date is {day}." if day else None,
            )
        except LLMError as error:
            raise LongtalkError(f"mem0, on session {session.number}: {error.__cause__}") from None

    def search(self, query: str) -> list[str]:
        if not query.strip():
            return []
        # The token budget is to cut the list, as it does every other system's.
        found = self.memory.search(query, filters={"user_id": USER}, top_k=RESULTS, threshold=0)
        return [item["metadata"]["stamp"] + item["memory"] for item in found["results"]]

    def close(self) -> None:
        self._cleanup.close()


class Mem0Infer(Mem0):
    """mem0 whose writer is the model LONGTALK_MEM0_MODEL at OPENAI_BASE_URL."""

    name = "mem0_infer"

    def __init__(self, setup: Setup | None = None) -> None:
        if not (model := os.environ.get(MODEL_VARIABLE)):
            raise LongtalkError(f"mem0_infer needs a model: set {MODEL_VARIABLE}.")
        # mem0's prompt is long, and so is the answer.
        super().__init__(setup, Endpoint(model, timeout=600, cache=False))


def _import_offline(folder: str) -> None:
    # mem0 reads both variables once, on import, and writes to that folder at the same time.
    with patch.dict(os.environ, MEM0_TELEMETRY="False", MEM0_DIR=folder):
        from mem0.memory import telemetry
        from mem0.utils import spacy_models
    if telemetry.MEM0_TELEMETRY:
        raise LongtalkError(
            "mem0 was already imported with its telemetry on. Restart Python, and set "
            "MEM0_TELEMETRY=False before importing it."
        )
    # Where spaCy is installed, mem0 would download a model for it from GitHub.
    spacy_models._load_failed_full = spacy_models._load_failed_lemma = True


def _memory(folder: Path, embedder: Dense, endpoint: Endpoint | None) -> Any:
    from mem0 import Memory

    # mem0 insists on making clients for OpenAI. These have no host, and are replaced below.
    unused = {"api_key": "none", "openai_base_url": "unused:"}
    dimensions = embedder.embed(["size"], query=True).shape[1]
    qdrant = {"path": str(folder / "qdrant"), "embedding_model_dims": dimensions}
    memory = Memory.from_config(
        {
            "vector_store": {"provider": "qdrant", "config": qdrant},
            "history_db_path": str(folder / "history.db"),
            "embedder": {"provider": "openai", "config": unused},
            "llm": {"provider": "openai", "config": unused | {"model": endpoint and endpoint.name}},
        }
    )
    # mem0's own sentence-transformers embedder would load the model for every conversation.
    memory.embedding_model = SimpleNamespace(
        embed=lambda text, action: embedder.embed([text], query=action == "search")[0].tolist(),
        embed_batch=lambda texts, action: embedder.embed(texts, query=action == "search").tolist(),
    )
    # Where fastembed is installed, mem0 would download a keyword model and keep it elsewhere.
    memory.vector_store._bm25_encoder = False
    if endpoint:
        # The client that mem0 makes goes to OpenRouter whenever OPENROUTER_API_KEY is set.
        memory.llm.client = endpoint.client()
        memory.llm.generate_response = partial(_checked, endpoint, memory.llm.generate_response)
    return memory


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
