"""`hybrid`: words, meaning, neighbours and dates, with weights that are fitted to evidence."""

import json
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from pathlib import Path

import numpy as np

from longtalk.core.ranking import Ranked, Ranker
from longtalk.core.setup import Setup
from longtalk.dialogue import Item, Turn, Utterance
from longtalk.lm.cache import CacheChoice
from longtalk.retrieval.baselines import BM25
from longtalk.retrieval.dense import Dense, encoder_for
from longtalk.retrieval.weighted import Weighted, fit_weights, z_scores
from longtalk.words import split_words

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
