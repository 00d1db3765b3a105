"""Retrievers that weigh several signals, with weights that are fitted to evidence or to PI."""

import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from datetime import datetime
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from longtalk.core.items import Fitted
from longtalk.core.ranking import Batched, Indexed, Query, Ranked, Ranker, Retriever, score_queries
from longtalk.core.setup import Setup
from longtalk.corpora.splits import training_record
from longtalk.dialogue import Item, Reply, Turn, Utterance
from longtalk.errors import LongtalkError, require_number, unknown
from longtalk.lm.cache import CacheChoice
from longtalk.retrieval.baselines import BM25
from longtalk.retrieval.dense import Dense, encoder_for
from longtalk.words import FUNCTION_WORDS, split_words

_NEIGHBOURS = {"two_before": -2, "before": -1, "after": 1, "two_after": 2}
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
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
SIGNALS = tuple(LOCOMO_WEIGHTS)
"""In the order of the columns of `signals`."""
HELD_OUT_WEIGHTS = Path(__file__).with_name("hybrid_held_out.json")
"""For each LoCoMo episode, what `analysis.held_out_weights` fits on the other nine."""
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


class Hybrid(Weighted):
    """A weighted sum of `SIGNALS`, by default with the weights that are shipped."""

    signal_names = SIGNALS

    def __init__(
        self,
        encoder: str | None = None,
        *,
        weights: Mapping[str, float] = LOCOMO_WEIGHTS,
        language: str = "en",
        cache: CacheChoice = True,
        name: str = "hybrid",
    ) -> None:
        dense = Dense(encoder or encoder_for(language, "intfloat/e5-small-v2"), cache=cache)
        super().__init__(dense, weights, language=language, name=name)

    def _signals(
        self, context: Sequence[Utterance], turns: Sequence[Turn], cosines: np.ndarray
    ) -> np.ndarray:
        return signals(context[-1].content, turns, cosines, self._bm25)

    def fitted(
        self,
        signals: Sequence[np.ndarray],
        evidence: Sequence[Collection[int]],
        asked: Sequence[Item] = (),
    ) -> "Hybrid":
        """A copy whose weights best rank each query's evidence, given as candidates' indices.

        It weighs the signals that this one does, so leaving some out gives an ablation.
        `measure` leaves out the episodes of `asked`, the items behind the queries.
        """
        used = [SIGNALS.index(name) for name in self.weights]
        targets = [
            np.isin(np.arange(len(rows)), list(own)) / len(own)
            for rows, own in zip(signals, evidence, strict=True)
        ]
        found = fit_weights([rows[:, used] for rows in signals], targets)
        return self.weighing(dict(zip(self.weights, found.tolist(), strict=True)), asked)

    def as_condition(self, setup: Setup) -> Ranked:
        """The shipped weights were fitted on LoCoMo's questions, so are never scored on those."""
        if self.weights != LOCOMO_WEIGHTS:
            return Ranked(self)
        return HeldOut(self, json.loads(HELD_OUT_WEIGHTS.read_text()), tasks=["questions"])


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

    def ranker_for(self, item: Item) -> Ranker:
        held_out = self._by_episode if item.task in self.tasks else {}
        return held_out.get(item.episode, self.ranker)


def signals(query: str, turns: Sequence[Turn], cosines: np.ndarray, bm25: BM25) -> np.ndarray:
    """A column for each of `SIGNALS`. Match scores are z-scores over the candidates."""
    numbers, session = np.unique([turn.session for turn in turns], return_inverse=True)
    texts = [turn.text for turn in turns]
    columns = []
    for scores in (z_scores(bm25.match(query, texts)), z_scores(cosines)):
        # What answers a question often lies beside the utterance that shares its words.
        best = np.full(len(numbers), -np.inf)
        np.maximum.at(best, session, scores)
        shifted = [_neighbour(scores, session, step) for step in _NEIGHBOURS.values()]
        columns += [scores, *shifted, best[session]]

    whole: list[list[str]] = [[] for _ in numbers]
    for place, text in zip(session.tolist(), texts, strict=True):
        whole[place].append(text)
    words = split_words(query, bm25.language)
    last = [turn.utterances[-1] for turn in turns]
    dated = {date: _date_match(words, date) for date in {turn.date for turn in turns}}
    named = {
        speaker: set(split_words(speaker, bm25.language)) <= set(words)
        for speaker in {u.speaker for u in last}
    }
    columns += [
        z_scores(bm25.match(query, list(map("\n".join, whole))))[session],
        np.array([dated[turn.date] for turn in turns]),
        np.array([named[u.speaker] for u in last]),
        np.log1p(bm25.lengths(texts)),
        np.array([u.text.endswith(("?", "？")) for u in last]),
        np.array([turn.position < 2 for turn in turns]),
    ]
    return np.column_stack(columns).astype(np.float32)


def _neighbour(scores: np.ndarray, session: np.ndarray, step: int) -> np.ndarray:
    """The score of the candidate `step` places on, or 0 beyond the session's edge."""
    wanted = np.arange(len(scores)) + step
    there = wanted.clip(0, len(scores) - 1)
    return np.where((there == wanted) & (session[there] == session), scores[there], 0)


def _date_match(words: Sequence[str], date: datetime | None) -> float:
    """1 if the query names the session's month, and 2 if also a day in the week up to it.

    The month must stand beside a number, and a year must be the session's.
    """
    if date is None or _MONTHS[date.month - 1] not in words:
        return 0
    at = words.index(_MONTHS[date.month - 1])
    near = [word.rstrip("stndrh") for word in words[max(at - 1, 0) : at + 3]]  # 1st, 2nd, 3rd, 4th
    numbers = [int(word) for word in near if word.isdecimal() and len(word) <= 4]
    if not numbers or any(n > 31 and n != date.year for n in numbers):
        return 0
    return 1 + any(0 <= date.day - n < 7 for n in numbers)


def fit_weighted(
    replies: Sequence[Reply],
    labels: Sequence[np.ndarray],
    encoder: Retriever,
    *,
    temperature: float = 0.02,
    name: str = "weighted",
) -> Weighted:
    """The weights whose softmax over a past best matches that of its labels over `temperature`.

    `labels` has a number for each of each reply's candidates. The fit is convex, so it has no
    seed. `measure` leaves out the episodes of these replies.
    """
    require_number("temperature", temperature, "above 0", lambda x: x > 0)
    cases = [(r, own) for r, own in zip(replies, labels, strict=True) if len(set(own)) > 1]
    if not cases:
        raise LongtalkError(f"There is nothing to train {name} on: no reply's labels differ.")
    unfitted = Weighted(encoder, {}, language=replies[0].language, name=name)
    features = unfitted.signals([(reply.context, reply.candidates()) for reply, _ in cases])
    found = fit_weights(features, [softmax(own / temperature) for _, own in cases])
    return unfitted.weighing(dict(zip(PI_SIGNALS, found.tolist(), strict=True)), replies)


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
