"""Retrieval by a sentence encoder, with its embeddings in the result cache."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from longtalk.lm.cache import CacheChoice, ResultCache, digest
from longtalk.lm.checkpoint import Checkpoint
from longtalk.retrieval.base import Batched, Query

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
    declares, or that its family is known to need.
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
        self._cache = ResultCache(cache)
        self._vectors: dict[tuple[bool, str], np.ndarray] = {}

    def scores_many(self, queries: Sequence[Query]) -> list[np.ndarray]:
        asked = self.embed([context[-1].content for context, _ in queries], query=True)
        self._learn([turn.text for _, turns in queries for turn in turns], query=False)
        return [
            self.embed([turn.text for turn in turns], query=False) @ vector
            for vector, (_, turns) in zip(asked, queries, strict=True)
        ]

    def embed(self, texts: Sequence[str], *, query: bool) -> np.ndarray:
        """A unit vector for each text."""
        self._learn(texts, query)
        return np.array([self._vectors[query, text] for text in texts])

    def _learn(self, texts: Sequence[str], query: bool) -> None:
        new = sorted(
            {t for t in texts if (query, t) not in self._vectors}, key=lambda t: (len(t), t)
        )
        if new:
            encoder = digest("embedding", self.checkpoint.revision, self.prefixes, query)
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
                normalize_embeddings=True,
                show_progress_bar=False,
            )
            yield {i: vector.astype("<f4").tobytes() for i, vector in enumerate(vectors, first)}

    @cached_property
    def _model(self) -> Any:
        from sentence_transformers import SentenceTransformer

        from longtalk.lm.devices import speed_up

        found = self.checkpoint
        with found.explained():
            model = SentenceTransformer(
                found.source, model_kwargs={"dtype": "float32"}, **found.pin
            )
        return speed_up(model)
