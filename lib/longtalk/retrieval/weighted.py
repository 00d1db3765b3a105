"""A retriever that weighs several signals, and the fitting of such weights."""

from collections import Counter
from collections.abc import Mapping, Sequence
from copy import copy
from functools import lru_cache
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.optimize import minimize

from longtalk.core.items import Fitted
from longtalk.core.ranking import Batched, Indexed, Query, Retriever, score_queries
from longtalk.corpora.splits import training_record
from longtalk.dialogue import Item, Turn, Utterance
from longtalk.errors import unknown
from longtalk.retrieval.baselines import BM25
from longtalk.words import FUNCTION_WORDS, split_words

PI_SIGNALS = ("dense", "bm25", "like_cue", "typical", "length", "answered", "latest", "same_place")
"""A turn's cosine and BM25 score with the last utterance; how like that utterance its cue is; how
much of its answer the replier also says elsewhere; its length; whether it has an answer; whether it
is of the latest session; and how near its place in its session is to the reply's."""
_RIDGE = 1e-3


class Weighted(Batched):
    """A weighted sum of `PI_SIGNALS`. One that `weights` leaves out counts for nothing.

    `encoder` is the retriever, such as a `Dense`, whose scores are the signal `dense`.
    """

    signal_names: tuple[str, ...] = PI_SIGNALS
    fitted_on: Fitted | None = None

    def __init__(
        self,
        encoder: Retriever,
        weights: Mapping[str, float],
        *,
        language: str = "en",
        name: str = "weighted",
    ) -> None:
        for signal in weights:
            if signal not in self.signal_names:
                raise unknown("signal", signal, self.signal_names)
        self.name, self.weights, self._encoder = name, dict(weights), encoder
        self._bm25 = BM25(language=language, stop_words=FUNCTION_WORDS)

    def signals(self, queries: Sequence[Query]) -> list[np.ndarray]:
        """For each query, a row for each candidate and a column for each of `signal_names`."""
        matches = zip(queries, score_queries(self._encoder, queries), strict=True)
        return [self._signals(context, turns, own) for (context, turns), own in matches]

    def scores_many(self, queries: Sequence[Query]) -> list[np.ndarray]:
        weights = np.array([self.weights.get(name, 0.0) for name in self.signal_names])
        return [rows @ weights for rows in self.signals(queries)]

    def index_turns(self, turns: Sequence[Turn]) -> None:
        if isinstance(self._encoder, Indexed):
            self._encoder.index_turns(turns)
        self._bm25.index_turns(turns)

    def weighing(self, weights: Mapping[str, float], fitted_on: Sequence[Item] = ()) -> Self:
        """A copy with other weights. `measure` leaves out the episodes of `fitted_on`."""
        other = copy(self)
        other.weights = dict(weights)
        other.fitted_on = Fitted(self.name, training_record(fitted_on))
        return other

    def _signals(
        self, context: Sequence[Utterance], turns: Sequence[Turn], cosines: np.ndarray
    ) -> np.ndarray:
        language = self._bm25.language
        asked = _phrases(context[-1].content, language)
        cues = [_phrases(turn.cue.text if turn.cue else "", language) for turn in turns]
        likeness = [len(asked & cue) / (1 + len(asked | cue)) for cue in cues]
        answers = tuple(turn.answer.text if turn.answer else "" for turn in turns)
        latest = max(turn.session for turn in turns)
        # A turn's answer stands one place after its cue, as the reply does after the query.
        places = np.log1p([turn.position + 1 for turn in turns])
        columns = {
            "dense": z_scores(cosines),
            "bm25": z_scores(self._bm25.scores(context, turns)),
            "like_cue": z_scores(np.array(likeness)),
            "typical": z_scores(_typical(answers, language)),
            "length": np.log1p(self._bm25.lengths([turn.text for turn in turns])),
            "answered": np.array([turn.answer is not None for turn in turns]),
            "latest": np.array([turn.session == latest for turn in turns]),
            "same_place": -np.abs(places - np.log1p(len(context))),
        }
        return np.column_stack([columns[name] for name in PI_SIGNALS])


def z_scores(scores: np.ndarray) -> np.ndarray:
    """In standard deviations from their mean; all 0 if they are equal."""
    return (scores - scores.mean()) / (scores.std() or 1)


def fit_weights(features: Sequence[np.ndarray], targets: Sequence[np.ndarray]) -> np.ndarray:
    """The linear weights whose softmax over each query's candidates best matches its targets.

    For each query, `features` has a row for each candidate and `targets` a number, 0 or more. A
    query counts by the sum of its targets.
    """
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


@lru_cache(maxsize=8)
def _typical(answers: tuple[str, ...], language: str) -> np.ndarray:
    """How much of each answer its speaker also says in the others, and so may say again."""
    phrases = [_phrases(answer, language) for answer in answers]
    counts = Counter(phrase for own in phrases for phrase in own)
    # Sorted, since a set's order would change the sum's last bits from run to run.
    return np.array([np.log(sorted(counts[phrase] for phrase in own)).sum() for own in phrases])


@lru_cache(maxsize=20_000)
def _phrases(text: str, language: str) -> frozenset[str | tuple[str, str]]:
    """Its words and its pairs of words."""
    words = split_words(text, language)
    return frozenset([*words, *pairwise(words)])
