"""LangGraph's store with a semantic index. Each utterance is a memory."""

from importlib.util import find_spec

from longtalk.core.prompts import stamp
from longtalk.core.setup import Setup
from longtalk.core.stores import RESULTS
from longtalk.dialogue import Session
from longtalk.errors import LongtalkError
from longtalk.retrieval.dense import for_a_store

if find_spec("langgraph") is None:
    raise LongtalkError("LangGraph is not installed: pip install '.[langgraph]' in the checkout.")

NAMESPACE = ("memories",)


class LangGraph:
    """LangGraph's `InMemoryStore`. `setup` gives the language and the encoder."""

    name = "langgraph"

    def __init__(self, setup: Setup | None = None) -> None:
        from langchain_core.embeddings import Embeddings
        from langgraph.store.memory import InMemoryStore

        embedder = self.embedder = for_a_store(setup)

        class Local(Embeddings):
            def embed_documents(self, texts: list[str]) -> list[list[float]]:
                return embedder.embed(texts, query=False).tolist()

            def embed_query(self, text: str) -> list[float]:
                return embedder.embed([text], query=True)[0].tolist()

        dimensions = embedder.embed(["size"], query=True).shape[1]
        self.store = InMemoryStore(index={"embed": Local(), "dims": dimensions, "fields": ["text"]})

    def add(self, session: Session) -> None:
        when = stamp(session.date)
        lines = [utterance.line for utterance in session.utterances]
        # The store's own batch fails on a repeated line, so the embedder gets them ahead of it.
        self.embedder.embed(lines, query=False)
        for place, line in enumerate(lines):
            self.store.put(NAMESPACE, f"{session.number}:{place}", {"text": line, "stamp": when})

    def search(self, query: str) -> list[str]:
        if not query.strip():
            return []
        found = self.store.search(NAMESPACE, query=query, limit=RESULTS)
        return [item.value["stamp"] + item.value["text"] for item in found]
