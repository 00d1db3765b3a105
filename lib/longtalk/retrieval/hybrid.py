"""Lexical and dense matches fused with their surroundings, and optionally reranked."""

import copy
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from longtalk.dialogue import Turn
from longtalk.errors import require_count
from longtalk.lm.cache import CacheChoice
from longtalk.retrieval.base import Batched, Query, ranking
from longtalk.retrieval.dense import Dense
from longtalk.retrieval.lexical import BM25
from longtalk.retrieval.rerank import Reranker
from longtalk.retrieval.signals import SIGNALS, signals
from longtalk.words import FUNCTION_WORDS

_RIDGE = 1e-3


@dataclass(frozen=True)
class Weights:
    signals: dict[str, float]
    reranker: float
    """What one logit of the cross-encoder is worth, in units of the fused score."""


# Fitted on the questions of all ten LoCoMo episodes; `06_evidence_recall` prints them.
LOCOMO_WEIGHTS = Weights(
    {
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
    },
    reranker=1.0,
)


class Hybrid(Batched):
    """A weighted sum of `SIGNALS`, with a cross-encoder's score added for the best `depth`."""

    def __init__(
        self,
        encoder: str = "intfloat/e5-small-v2",
        reranker: str = "cross-encoder/ms-marco-MiniLM-L6-v2",
        *,
        depth: int = 0,
        weights: Weights = LOCOMO_WEIGHTS,
        language: str = "en",
        cache: CacheChoice = True,
        name: str = "hybrid",
    ) -> None:
        require_count("depth", depth, minimum=0)
        self.name, self.depth, self.weights = name, depth, weights
        self._bm25 = BM25(language=language, stop_words=FUNCTION_WORDS)
        self._dense = Dense(encoder, cache=cache)
        self._reranker = Reranker(reranker, cache) if depth else None

    def scores_many(self, queries: Sequence[Query]) -> list[np.ndarray]:
        return self.rank(queries, self.signals(queries))

    def signals(self, queries: Sequence[Query]) -> list[np.ndarray]:
        """For each query, its candidates' signals. They do not depend on the weights."""
        return [
            signals(context[-1].content, turns, cosines, self._bm25)
            for (context, turns), cosines in zip(
                queries, self._dense.scores_many(queries), strict=True
            )
        ]

    def rank(self, queries: Sequence[Query], signals: Sequence[np.ndarray]) -> list[np.ndarray]:
        fused = [
            rows @ np.array([self.weights.signals[name] for name in SIGNALS]) for rows in signals
        ]
        for scores, (pool, logits) in zip(fused, self._rerank(queries, fused), strict=False):
            bonus = self.weights.reranker * logits
            scores[pool] += bonus - bonus.min()  # the pool stays above the rest
        return fused

    def fitted(
        self,
        queries: Sequence[Query],
        signals: Sequence[np.ndarray],
        evidence: Sequence[Collection[int]],
    ) -> "Hybrid":
        """A copy whose weights best rank each query's evidence, given as candidates' indices."""
        targets = [
            np.isin(np.arange(len(rows)), list(own)) / len(own)
            for rows, own in zip(signals, evidence, strict=True)
        ]
        first = _fit(signals, targets)
        fused = [rows @ first for rows in signals]
        worth = self.weights.reranker
        if pools := self._rerank(queries, fused):
            scale, logit = _fit(
                [
                    np.column_stack([f[pool], logits])
                    for f, (pool, logits) in zip(fused, pools, strict=True)
                ],
                [target[pool] for target, (pool, _) in zip(targets, pools, strict=True)],
            )
            worth = logit / max(scale, 1e-3)
        trained = copy.copy(self)
        trained.weights = Weights(dict(zip(SIGNALS, first.tolist(), strict=True)), float(worth))
        return trained

    def _rerank(
        self, queries: Sequence[Query], fused: Sequence[np.ndarray]
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each query, the indices of its best candidates and the cross-encoder's logits."""
        if self._reranker is None:
            return []
        pools = [ranking(scores)[: self.depth] for scores in fused]
        pairs = [
            (context[-1].content, _passage(turns, index))
            for (context, turns), pool in zip(queries, pools, strict=True)
            for index in pool
        ]
        logits = np.split(self._reranker.logits(pairs), np.cumsum(list(map(len, pools)))[:-1])
        return list(zip(pools, logits, strict=True))


def _passage(turns: Sequence[Turn], index: int) -> str:
    """A lone utterance is read with the one that it answers."""
    turn = turns[index]
    if len(turn.utterances) == 1 and index and turns[index - 1].session == turn.session:
        return f"{turns[index - 1].utterances[-1].line}\n{turn.text}"
    return turn.text


def _fit(features: Sequence[np.ndarray], targets: Sequence[np.ndarray]) -> np.ndarray:
    """The linear weights whose softmax over each query's candidates best matches its targets."""
    x, y = np.concatenate(features, dtype=np.float64), np.concatenate(targets)
    sizes = np.array([len(target) for target in targets])
    starts = np.cumsum(sizes) - sizes
    mass = np.add.reduceat(y, starts)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = x @ weights
        scores -= np.repeat(np.maximum.reduceat(scores, starts), sizes)
        odds = np.exp(scores)
        totals = np.add.reduceat(odds, starts)
        value = (mass @ np.log(totals) - y @ scores) / len(sizes)
        slope = (odds * np.repeat(mass / totals, sizes) - y) @ x / len(sizes)
        return value + _RIDGE * weights @ weights, slope + 2 * _RIDGE * weights

    return minimize(loss, np.zeros(x.shape[1]), jac=True, method="L-BFGS-B").x
