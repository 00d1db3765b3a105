"""Adapters for real memory systems. Each is an extra, and an example of a store.

A store is made afresh for each conversation. `add(session)` gets each session once, in time order;
`search(query)` returns texts, best first; `close()` is called at the end. No adapter is imported
here, since importing one fails if its package is missing.
"""

import inspect
from functools import cached_property
from importlib import metadata
from typing import Any, ClassVar

from longtalk.core.edits import source_of
from longtalk.core.setup import Setup
from longtalk.lm.checkpoint import Checkpoint
from longtalk.retrieval.dense import EMBEDDING_VERSION, Dense, encoder_for


class Embedder(Dense):
    """The setup's sentence encoder for one store, with the model loaded once per process.

    A store keeps its own vectors, so the time that it takes does not depend on what ran before it.
    """

    _models: ClassVar[dict[str, Any]] = {}

    def __init__(self, setup: Setup | None = None) -> None:
        super().__init__(_encoder(setup), cache=False)
        self.dimensions = self.embed(["size"], query=True).shape[1]

    @cached_property
    def _model(self) -> Any:
        if self.checkpoint.revision not in self._models:
            self._models[self.checkpoint.revision] = super()._model
        return self._models[self.checkpoint.revision]


def recall_key(adapter: type, package: str, setup: Setup) -> list[object]:
    """All that an adapter's recalls depend on: its code, its package and the encoder's files."""
    encoder, code = Checkpoint(_encoder(setup)), source_of(inspect.getmodule(adapter)).decode()
    embedding = [encoder.name, encoder.revision, EMBEDDING_VERSION]
    return [adapter.__name__, code, metadata.version(package), *embedding]


def _encoder(setup: Setup | None) -> str:
    return (setup.encoder or encoder_for(setup.language or "en")) if setup else encoder_for("en")
