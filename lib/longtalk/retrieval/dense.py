"""Retrieval by a sentence encoder, with its embeddings in the result cache."""

import re
from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from longtalk.bars import tqdm
from longtalk.core.ranking import Batched, Query
from longtalk.core.setup import Setup
from longtalk.dialogue import Turn
from longtalk.lm.cache import CacheChoice, ResultCache, digest, versioned
from longtalk.lm.checkpoint import Checkpoint
from longtalk.lm.vocabulary import encoder_options

# Part of every embedding's key. Raise it with any correction that changes embeddings.
EMBEDDING_VERSION = 1
DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# Families that were trained with (query, passage) prefixes but do not declare them in their files.
_PREFIXES = {
    r"(^|[/-])e5-(small|base|large)(?!.*instruct)": ("query: ", "passage: "),
    r"bge-(small|base|large)-en": ("Represent this sentence for searching relevant passages: ", ""),
}
_BATCH = 32
_BATCHES_PER_COMMIT = 16


def encoder_for(language: str, english: str = DEFAULT_ENCODER) -> str:
    """An English encoder reads other scripts as unknown tokens, and still gives scores."""
    return english if language == "en" else MULTILINGUAL_ENCODER


class Dense(Batched):
    """The cosine of the last utterance and each turn.

    `prefixes` are put before queries and passages. By default they are those that the encoder
    declares, or that its family is known to need. An encoder that longtalk trained is used as it
    was trained: on a turn's cue or all of it, and by distance or dot product.
    """

    def __init__(
        self,
        encoder: str = DEFAULT_ENCODER,
        *,
        prefixes: tuple[str, str] | None = None,
        cache: CacheChoice = True,
        name: str = "dense",
    ) -> None:
        self.name = name
        self.checkpoint = Checkpoint(encoder)
        known = (p for family, p in _PREFIXES.items() if re.search(family, self.checkpoint.name))
        self.prefixes = prefixes or next(known, None)
        self._by_cue = self.checkpoint.record.get("key") == "cue"
        self._similarity = self.checkpoint.record.get("similarity", "cosine")
        self._cache = ResultCache(cache)
        self._vectors: dict[tuple[bool, str], np.ndarray] = {}

    def scores_many(self, queries: Sequence[Query]) -> list[np.ndarray]:
        asked = self.embed([context[-1].content for context, _ in queries], query=True)
        self._learn(list({self._key(t) for _, turns in queries for t in turns}), query=False)
        # A session's two speakers take turns, and each has the same candidates throughout.
        keys = lru_cache(maxsize=2)(lambda texts: self.embed(texts, query=False))
        return [
            self._compare(keys(tuple(map(self._key, turns))), vector)
            for vector, (_, turns) in zip(asked, queries, strict=True)
        ]

    def embed(self, texts: Sequence[str], *, query: bool) -> np.ndarray:
        """A vector for each text; of unit length, unless the encoder was trained otherwise."""
        self._learn(texts, query)
        return np.array([self._vectors[query, text] for text in texts])

    def load(self) -> Any:
        """A fresh copy of the sentence-transformers model."""
        from sentence_transformers import SentenceTransformer

        found = self.checkpoint
        found.require_unchanged()
        options = {"model_kwargs": {"dtype": "float32"}, "processor_kwargs": self.splitting}
        with found.explained():
            return SentenceTransformer(found.source, **deepcopy(options), **found.pin)

    @cached_property
    def splitting(self) -> dict[str, Any]:
        """What its tokenizer must be told. Results are kept apart from those made without it."""
        return encoder_options(self.checkpoint)

    def _key(self, turn: Turn) -> str:
        # A turn without a cue goes by its answer, and so stays retrievable.
        return turn.utterances[0].content if self._by_cue else turn.text

    def _compare(self, keys: np.ndarray, query: np.ndarray) -> np.ndarray:
        if self._similarity == "euclidean":
            return -np.linalg.norm(keys - query, axis=1)
        return keys @ query

    def _learn(self, texts: Sequence[str], query: bool) -> None:
        new = sorted(
            {t for t in texts if (query, t) not in self._vectors}, key=lambda t: (len(t), t)
        )
        if new:
            self.checkpoint.require_unchanged()
            kind = versioned("embedding", EMBEDDING_VERSION)
            encoder = digest(kind, self.checkpoint.revision, self.prefixes, query)
            encoder = digest(encoder, self.splitting) if self.splitting else encoder
            keys = [digest(encoder, text) for text in new]
            stored = self._cache.fetch(keys, new, lambda missing: self._encode(missing, query))
            for text, value in zip(new, stored, strict=True):
                self._vectors[query, text] = np.frombuffer(value, "<f4")

    def _encode(self, texts: list[str], query: bool) -> Iterator[dict[int, bytes]]:
        encode = self._model.encode_query if query else self._model.encode_document
        prompt = self.prefixes and self.prefixes[0 if query else 1]
        step = _BATCH * _BATCHES_PER_COMMIT
        for first in tqdm(range(0, len(texts), step), desc="Embedding", delay=2, leave=False):
            vectors = encode(
                texts[first : first + step],
                prompt=prompt,
                batch_size=_BATCH,
                normalize_embeddings=self._similarity == "cosine",
                show_progress_bar=False,
            )
            yield {i: vector.astype("<f4").tobytes() for i, vector in enumerate(vectors, first)}

    @cached_property
    def _model(self) -> Any:
        from longtalk.lm.engine.kernels import speed_up

        return speed_up(self.load())


def dense(setup: Setup) -> Dense:
    return Dense(setup.encoder or encoder_for(setup.language or "en"), cache=setup.cache or False)


def trained(folder: Path, setup: Setup) -> Dense:
    """The encoder in a folder, under that folder's name."""
    return Dense(str(folder.resolve()), name=folder.resolve().name, cache=setup.cache or False)
