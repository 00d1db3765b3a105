"""Retrieval by a sentence encoder, with its embeddings in the result cache."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from longtalk.bars import tqdm
from longtalk.core.ranking import Batched, Query
from longtalk.core.setup import Setup
from longtalk.dialogue import Turn
from longtalk.errors import warn
from longtalk.lm.cache import CacheChoice, ResultCache, digest, versioned
from longtalk.lm.checkpoint import Checkpoint
from longtalk.lm.engine.devices import chosen_device, precision
from longtalk.lm.vocabulary import encoder_options

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer
    from torch import device

# Part of every embedding's key. Raise it with any correction that changes embeddings.
EMBEDDING_VERSION = 1
DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# Families that were trained with (query, passage) prefixes but do not declare them in their files.
_PREFIXES = {
    r"(^|[/-])e5-(small|base|large)(?!.*instruct)": ("query: ", "passage: "),
    r"bge-(small|base|large)-en": ("Represent this sentence for searching relevant passages: ", ""),
}
_TEXTS_PER_COMMIT = 512
# On a CPU, a larger batch outgrows the cache, and more padding costs more than another batch.
_BATCH_TOKENS, _BATCH_PADDING, _GPU_FACTOR = 1024, 48, 32
_SHORT = 64  # bytes; every encoder reads so many whole
_last_loaded: dict[bytes, "SentenceTransformer"] = {}


def encoder_for(language: str, english: str = DEFAULT_ENCODER) -> str:
    """An English encoder reads other scripts as unknown tokens, and still gives scores."""
    return english if language == "en" else MULTILINGUAL_ENCODER


class Dense(Batched):
    """The cosine of the last utterance and each turn.

    `prefixes` are put before queries and passages. By default they are those that the encoder
    declares, or that its family is known to need. An encoder that longtalk trained is used as it
    was trained: on a turn's cue or all of it, and by distance or dot product. An encoder reads
    only the beginning of a long text, and a warning counts those.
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
        self._cut: set[tuple[bool, str]] = set()

    def scores_many(self, queries: Sequence[Query]) -> list[np.ndarray]:
        questions = [context[-1].content for context, _ in queries]
        past = {self._key(turn) for _, turns in queries for turn in turns}
        asked = self._vectors_of(questions, query=True)
        self._learn(list(past), query=False)
        texts = {(True, text) for text in questions} | {(False, text) for text in past}
        if cut := len(texts & self._cut):
            self._warn_of_cuts(f"{cut:,} of {len(texts):,} turns and queries")
        # A session's two speakers take turns, and each has the same candidates throughout.
        keys = lru_cache(maxsize=2)(lambda texts: self._vectors_of(texts, query=False))
        return [
            self._compare(keys(tuple(map(self._key, turns))), vector)
            for vector, (_, turns) in zip(asked, queries, strict=True)
        ]

    def embed(self, texts: Sequence[str], *, query: bool) -> np.ndarray:
        """A vector for each text; of unit length, unless the encoder was trained otherwise."""
        vectors = self._vectors_of(texts, query)
        if any((query, text) in self._cut for text in texts):
            self._warn_of_cuts("Some texts")  # a store embeds a few at a time, so has no total
        return vectors

    def index_turns(self, turns: Sequence[Turn]) -> None:
        self._learn(list(map(self._key, turns)), query=False)

    def _identity(self, query: bool) -> bytes:
        """A digest of all that the vectors of queries, or else of passages, depend on."""
        kind = versioned("embedding", EMBEDDING_VERSION)
        found = digest(kind, self.checkpoint.revision, self.prefixes, query)
        return digest(found, self.splitting) if self.splitting else found

    def load(self) -> "SentenceTransformer":
        """A fresh copy of the sentence-transformers model."""
        from sentence_transformers import SentenceTransformer

        found = self.checkpoint
        with found.loading():
            return SentenceTransformer(
                found.source,
                device=chosen_device(),
                model_kwargs={"dtype": "float32", "use_kernels": False},
                processor_kwargs=deepcopy(self.splitting),
                **found.pin,
            )

    @cached_property
    def splitting(self) -> dict[str, object]:
        """What its tokenizer must be told. Results are kept apart from those made without it."""
        return encoder_options(self.checkpoint)

    def _key(self, turn: Turn) -> str:
        # A turn without a cue goes by its answer, and so stays retrievable.
        return turn.utterances[0].content if self._by_cue else turn.text

    def _compare(self, keys: np.ndarray, query: np.ndarray) -> np.ndarray:
        if self._similarity == "euclidean":
            return -np.linalg.norm(keys - query, axis=1)
        return keys @ query

    def _vectors_of(self, texts: Sequence[str], query: bool) -> np.ndarray:
        self._learn(texts, query)
        return np.array([self._vectors[query, text] for text in texts])

    def _warn_of_cuts(self, which: str) -> None:
        warn(
            f"{which} are longer than {self.checkpoint.name} reads, so only their beginnings are "
            "matched. BM25 reads them whole, and so may an encoder with a longer window."
        )

    def _learn(self, texts: Sequence[str], query: bool) -> None:
        new = sorted(
            {t for t in texts if (query, t) not in self._vectors}, key=lambda t: (len(t), t)
        )
        if new:
            self.checkpoint.require_unchanged()
            encoder = self._identity(query)
            keys = [digest(encoder, text) for text in new]
            stored = self._cache.fetch(keys, new, lambda missing: self._encode(missing, query))
            for text, value in zip(new, stored, strict=True):
                self._vectors[query, text] = np.frombuffer(value, "<f4")
            # This is stored too, so that a run from the cache warns alike and loads no model.
            long = [text for text in new if len(text.encode()) > _SHORT]
            keys = [digest(encoder, "is cut", text) for text in long]
            cuts = self._cache.fetch(keys, long, lambda missing: self._are_cut(missing, query))
            self._cut |= {(query, text) for text, cut in zip(long, cuts, strict=True) if cut[0]}

    def _are_cut(self, texts: list[str], query: bool) -> Iterator[dict[int, bytes]]:
        """By each text's place, a byte that is 1 if the encoder does not read it to its end."""
        window = self._model.max_seq_length or math.inf
        for first in range(0, len(texts), _TEXTS_PER_COMMIT):
            lengths = self._lengths(texts[first : first + _TEXTS_PER_COMMIT], query)
            yield {place: bytes([length > window]) for place, length in enumerate(lengths, first)}

    def _encode(self, texts: list[str], query: bool) -> Iterator[dict[int, bytes]]:
        encode = partial(
            self._model.encode_query if query else self._model.encode_document,
            prompt=self.prefixes and self.prefixes[0 if query else 1],
            normalize_embeddings=self._similarity == "cosine",
        )
        starts = range(0, len(texts), _TEXTS_PER_COMMIT)
        for first in tqdm(starts, desc="Embedding", delay=2, leave=False):
            some = texts[first : first + _TEXTS_PER_COMMIT]
            vectors = in_even_batches(encode, some, self._lengths(some, query), self._model.device)
            yield {i: vector.astype("<f4").tobytes() for i, vector in enumerate(vectors, first)}

    def _lengths(self, texts: list[str], query: bool) -> list[int]:
        """In tokens; or in words, for an encoder that has no window and so pads nothing."""
        model = self._model
        if model.max_seq_length in (None, math.inf):
            return [len(text.split()) for text in texts]
        declared = [model.prompts.get(kind) or "" for kind in ("query", "document")]
        prefix = (self.prefixes or declared)[0 if query else 1]
        return list(map(len, model.tokenizer([prefix + t for t in texts], verbose=False).input_ids))

    @cached_property
    def _model(self) -> "SentenceTransformer":
        from longtalk.lm.engine.kernels import speed_up

        # A store makes a `Dense` for each conversation, and loading takes longer than embedding.
        # The weights stay mapped to their file, so an equal model in another folder will not do.
        found = self.checkpoint
        key = digest(found.source, found.revision, self.splitting, chosen_device())
        if key not in _last_loaded:
            _last_loaded.clear()
            _last_loaded[key] = speed_up(self.load())
        return _last_loaded[key]


@precision()  # A user's own TF32 must not reach what is cached.
def in_even_batches(
    run: Callable[..., np.ndarray], inputs: Sequence[object], lengths: Sequence[int], on: "device"
) -> list[np.ndarray]:
    """What a sentence-transformers method gives for each input, with next to no padding.

    `lengths` are in tokens. The library's own batches go by characters, and are padded by a fifth.
    """
    from longtalk.lm.engine.kernels import lanes_for, side_by_side

    scale, batches, tokens = 1 if on.type == "cpu" else _GPU_FACTOR, list[list[int]](), 0
    for place in sorted(range(len(inputs)), key=lengths.__getitem__):
        tokens += lengths[place]
        padded = lengths[place] * (len(batches[-1]) + 1) if batches else math.inf
        if padded > scale * _BATCH_TOKENS or padded - tokens > scale * _BATCH_PADDING:
            batches.append([])
            tokens = lengths[place]
        batches[-1].append(place)
    lanes = lanes_for(sum(lengths)) if on.type == "cpu" and len(batches) > 2 else 1

    def one(batch: list[int]) -> np.ndarray:
        return run([inputs[p] for p in batch], batch_size=len(batch), show_progress_bar=False)

    # The first goes alone, since it changes the tokenizer's settings, which the lanes then share.
    rows = chain(map(one, batches[:1]), side_by_side(one, batches[1:], lanes))
    results = dict(zip(chain(*batches), chain.from_iterable(rows), strict=True))
    return [results[place] for place in range(len(inputs))]


def dense(setup: Setup) -> Dense:
    return Dense(setup.encoder or encoder_for(setup.language or "en"), cache=setup.cache or False)


def for_a_store(setup: Setup | None) -> Dense:
    """The setup's encoder with no cache, so that a store's time does not depend on earlier runs."""
    return dense(replace(setup or Setup(), cache=False))


def trained(folder: Path, setup: Setup) -> Dense:
    """The encoder in a folder, under that folder's name."""
    return Dense(str(folder.resolve()), name=folder.resolve().name, cache=setup.cache or False)
