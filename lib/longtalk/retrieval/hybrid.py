"""Lexical and dense matches, fused with their surroundings."""

import copy
import json
from collections.abc import Collection, Mapping, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np

from longtalk.core.ranking import Batched, Query, Ranked, score_candidates
from longtalk.core.setup import Setup
from longtalk.dialogue import Item
from longtalk.errors import unknown
from longtalk.lm.cache import CacheChoice
from longtalk.retrieval.dense import Dense, encoder_for
from longtalk.retrieval.lexical import BM25
from longtalk.retrieval.linear import fit_weights
from longtalk.retrieval.signals import SIGNALS, signals
from longtalk.words import FUNCTION_WORDS

# Fitted on the questions of all ten LoCoMo episodes; `06_evidence_recall` prints them.
LOCOMO_WEIGHTS = {
    "bm25": 0.258,
    "bm25_two_before": 0.157,
    "bm25_before": 0.151,
    "bm25_after": 0.045,
    "bm25_two_after": 0.053,
    "bm25_session_best": 0.057,
    "dense": 0.771,
    "dense_two_before": 0.119,
    "dense_before": 0.188,
    "dense_after": 0.293,
    "dense_two_after": -0.018,
    "dense_session_best": 0.807,
    "session_bm25": 0.462,
    "date": 3.166,
    "speaker": 0.787,
    "length": 1.087,
    "asks": -1.143,
    "opens": 0.591,
}
HELD_OUT_WEIGHTS = Path(__file__).with_name("hybrid_held_out.json")
"""For each LoCoMo episode, what `analysis.held_out_weights` fits on the other nine."""


class Hybrid(Batched):
    """A weighted sum of `SIGNALS`. One that `weights` leaves out counts for nothing."""

    def __init__(
        self,
        encoder: str | None = None,
        *,
        weights: Mapping[str, float] = LOCOMO_WEIGHTS,
        language: str = "en",
        cache: CacheChoice = True,
        name: str = "hybrid",
    ) -> None:
        for signal in weights:
            if signal not in SIGNALS:
                raise unknown("signal", signal, SIGNALS)
        self.name, self.weights = name, dict(weights)
        self._bm25 = BM25(language=language, stop_words=FUNCTION_WORDS)
        self._dense = Dense(encoder or encoder_for(language, "intfloat/e5-small-v2"), cache=cache)

    def scores_many(self, queries: Sequence[Query]) -> list[np.ndarray]:
        return self.fuse(self.signals(queries))

    def signals(self, queries: Sequence[Query]) -> list[np.ndarray]:
        """For each query, its candidates' signals. They do not depend on the weights."""
        return [
            signals(context[-1].content, turns, cosines, self._bm25)
            for (context, turns), cosines in zip(
                queries, self._dense.scores_many(queries), strict=True
            )
        ]

    def fuse(self, signals: Sequence[np.ndarray]) -> list[np.ndarray]:
        weights = np.array([self.weights.get(name, 0.0) for name in SIGNALS])
        return [rows @ weights for rows in signals]

    def fitted(
        self, signals: Sequence[np.ndarray], evidence: Sequence[Collection[int]]
    ) -> "Hybrid":
        """A copy whose weights best rank each query's evidence, given as candidates' indices.

        It weighs the signals that this one does, so leaving some out gives an ablation.
        """
        used = [SIGNALS.index(name) for name in self.weights]
        targets = [
            np.isin(np.arange(len(rows)), list(own)) / len(own)
            for rows, own in zip(signals, evidence, strict=True)
        ]
        found = fit_weights([rows[:, used] for rows in signals], targets)
        return self.weighing(dict(zip(self.weights, found.tolist(), strict=True)))

    def as_condition(self, setup: Setup) -> Ranked:
        """The shipped weights were fitted on LoCoMo's questions, so are never scored on those."""
        if self.weights != LOCOMO_WEIGHTS:
            return Ranked(self)
        return HeldOut(self, json.loads(HELD_OUT_WEIGHTS.read_text()), tasks=["questions"])

    def weighing(self, weights: Mapping[str, float]) -> "Hybrid":
        """A copy with other weights, which shares this one's encoder."""
        other = copy.copy(self)
        other.weights = dict(weights)
        return other


class HeldOut(Ranked):
    """A `Hybrid` that ranks each episode's items with weights that were fitted without it.

    `weights` are by episode id. Any other episode or task gets the hybrid's own.
    """

    def __init__(
        self, hybrid: Hybrid, weights: Mapping[str, Mapping[str, float]], tasks: Collection[str]
    ) -> None:
        super().__init__(hybrid)
        self._by_episode = {episode: hybrid.weighing(own) for episode, own in weights.items()}
        self.tasks = tasks

    def score_turns(self, items: Sequence[Item]) -> list[np.ndarray]:
        held_out = self._by_episode if items and items[0].task in self.tasks else {}
        runs = groupby(items, key=lambda item: held_out.get(item.episode, self.ranker))
        return [scores for hybrid, run in runs for scores in score_candidates(hybrid, list(run))]


def hybrid(setup: Setup) -> Hybrid:
    return Hybrid(language=setup.language or "en", cache=setup.cache or False)
