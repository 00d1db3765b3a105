"""An updater for the CPU, built on embeddings and natural-language inference."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from longtalk.bars import tqdm
from longtalk.dialogue import Memory
from longtalk.errors import LongtalkError
from longtalk.lm.cache import CacheChoice, ResultCache, digest, versioned
from longtalk.lm.checkpoint import Checkpoint
from longtalk.memory.bank import Decision, Entry
from longtalk.memory.prompted import sentence
from longtalk.memory.update import Case, nearest
from longtalk.retrieval.dense import Dense

# Part of every inference's key. Raise it with any correction that changes the probabilities.
ENTAILMENT_VERSION = 1
DEFAULT_MODEL = "cross-encoder/nli-deberta-v3-xsmall"
_LABELS = ("entailment", "contradiction")
_PAIRS_PER_COMMIT = 256
_COMPARED = 2  # entries for each new memory
_BEFORE = " Before that: "


class EntailmentModel:
    """For each (premise, hypothesis), the probabilities of entailment and of contradiction."""

    def __init__(self, model: str = DEFAULT_MODEL, cache: CacheChoice = True) -> None:
        self.checkpoint, self._cache = Checkpoint(model), ResultCache(cache)
        self._known: dict[tuple[str, str], np.ndarray] = {}

    def __call__(self, pairs: Sequence[tuple[str, str]]) -> list[np.ndarray]:
        if new := [pair for pair in dict.fromkeys(pairs) if pair not in self._known]:
            kind = versioned("inference", ENTAILMENT_VERSION)
            keys = [digest(kind, self.checkpoint.revision, pair) for pair in new]
            stored = self._cache.fetch(keys, new, self._compute)
            self._known |= {p: np.frombuffer(v, "<f4") for p, v in zip(new, stored, strict=True)}
        return [self._known[pair] for pair in pairs]

    def _compute(self, pairs: list[tuple[str, str]]) -> Iterator[dict[int, bytes]]:
        self.checkpoint.require_unchanged()
        places = {name.lower(): place for place, name in self._model.config.id2label.items()}
        if not places.keys() >= set(_LABELS):
            raise LongtalkError(f"{self.checkpoint.name} has no labels {' and '.join(_LABELS)}.")
        starts = range(0, len(pairs), _PAIRS_PER_COMMIT)
        for first in tqdm(starts, desc="Comparing memories", delay=2, leave=False):
            batch = pairs[first : first + _PAIRS_PER_COMMIT]
            rows = self._model.predict(batch, apply_softmax=True, show_progress_bar=False)
            rows = rows[:, [places[label] for label in _LABELS]].astype("<f4")
            yield {index: row.tobytes() for index, row in enumerate(rows, first)}

    @cached_property
    def _model(self) -> Any:
        from sentence_transformers import CrossEncoder

        from longtalk.lm.engine.devices import chosen_device
        from longtalk.lm.engine.kernels import speed_up

        found, options = self.checkpoint, {"dtype": "float32", "use_kernels": False}
        with found.loading():
            model = CrossEncoder(
                found.source, device=chosen_device(), model_kwargs=options, **found.pin
            )
        return speed_up(model)


@dataclass(frozen=True)
class EntailmentUpdater:
    """A new memory repeats an entry that entails it, revises a like one that contradicts it, and
    otherwise follows on from a related one.

    related, alike: the least cosines for a link and for a revision. The defaults were chosen on
        `data/memory_updates/dev.csv`.
    """

    encoder: Dense = field(default_factory=Dense)
    infer: EntailmentModel = field(default_factory=EntailmentModel)
    related: float = 0.3
    alike: float = 0.4

    def decide(self, cases: Sequence[Case]) -> list[Decision]:
        near = [
            [(entry, cosine) for entry, cosine in own if cosine >= self.related]
            for own in nearest(self.encoder, cases, _COMPARED)
        ]
        pairs = [
            (entry.text.partition(_BEFORE)[0], case.memory.text)
            for case, own in zip(cases, near, strict=True)
            for entry, _ in own
        ]
        verdicts = iter(self.infer(pairs))
        return [
            self._decision(case.memory, [(entry, cosine, next(verdicts)) for entry, cosine in own])
            for case, own in zip(cases, near, strict=True)
        ]

    def _decision(self, memory: Memory, near: list[tuple[Entry, float, np.ndarray]]) -> Decision:
        for entry, _, (entailed, _) in near:
            if entailed > 0.5:
                return Decision("duplicate", entry.id)
        for entry, cosine, (_, contradicted) in near:
            if contradicted <= 0.5:
                return Decision("link", entry.id)
            if cosine >= self.alike:
                # Such models also see a conflict between unrelated facts, so the old words stay.
                return Decision("revise", entry.id, sentence(memory.text) + _BEFORE + entry.text)
        return Decision("add")
