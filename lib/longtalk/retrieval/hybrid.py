"""`hybrid`: words, meaning, neighbours and dates, with weights that are fitted to evidence."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from pathlib import Path

import numpy as np

from longtalk.core.ranking import Query, Ranked, Ranker
from longtalk.core.setup import Setup
from longtalk.dialogue import Item, Turn, Utterance
from longtalk.lm.cache import CacheChoice
from longtalk.retrieval.baselines import BM25
from longtalk.retrieval.dense import Dense, encoder_for
from longtalk.retrieval.weighted import Weighted, fit_weights, z_scores
from longtalk.words import split_words

# By the LoCoMo episode that the fit left out. `06_evidence_recall` makes them, as `weights.csv`.
HELD_OUT = json.loads(Path(__file__).with_name("hybrid_held_out.json").read_text())
WEIGHTS = HELD_OUT.pop("none")
SIGNALS = tuple(WEIGHTS)
_LONG = 400  # characters, or about 100 tokens
_QUESTION_MARK = re.compile("[?？؟]")
_I, _YOU = re.compile(r"\b(?:i|me|my|mine|myself|we|our)\b"), re.compile(r"\byou(?:rs?)?\b")


class Hybrid(Weighted):
    """A weighted sum of `SIGNALS`, by default with the shipped weights, less a cost for length.

    It scores each turn, its *burst* (all that one speaker sends in a row) and the bursts around it.
    """

    signal_names = SIGNALS

    def __init__(
        self,
        encoder: str | None = None,
        *,
        weights: Mapping[str, float] = WEIGHTS,
        language: str = "en",
        cache: CacheChoice = True,
        name: str = "hybrid",
    ) -> None:
        dense = Dense(encoder or encoder_for(language, "intfloat/e5-small-v2"), cache=cache)
        super().__init__(dense, weights, language=language, name=name)

    def scores_many(self, queries: Sequence[Query]) -> list[np.ndarray]:
        # The sum is the log odds of being evidence. But a long message matches more by chance, and
        # crowds all others out of a budget, so one of twice `_LONG` needs four times the odds.
        lengths = (np.array([len(turn.text) for turn in turns]) for _, turns in queries)
        costs = (2 * np.log(np.maximum(own / _LONG, 1)) for own in lengths)
        return [odds - cost for odds, cost in zip(super().scores_many(queries), costs, strict=True)]

    def _signals(
        self, context: Sequence[Utterance], turns: Sequence[Turn], cosines: np.ndarray
    ) -> np.ndarray:
        query, language = context[-1].content, self._bm25.language
        words, bursts = split_words(query, language), _Bursts(turns)
        dated = {date: _date_match(words, date) for date in {turn.date for turn in turns}}
        speakers = [u.speaker for u in bursts.last]
        named = {name: set(split_words(name, language)) <= set(words) for name in set(speakers)}
        asks = np.array([bool(_QUESTION_MARK.search(u.text)) for u in bursts.last])
        dense, bm25 = z_scores(cosines), _word_matches(self._bm25, query, turns, bursts)
        columns = {
            "dense": dense,
            "dense_burst": bursts.best(dense),
            "dense_after": bursts.best(dense, 1),
            "dense_session_best": bursts.best_of_session(dense),
            **bm25,
            "date": np.array([dated[turn.date] for turn in turns]),
            "speaker": np.array([named[name] for name in speakers]),
            "asks": asks,
            "opens": np.array([turn.position < 2 for turn in turns]),
            "about_self": np.array([language == "en" and _about_self(turn.text) for turn in turns]),
        }
        for match in ("dense", "bm25"):
            # An answer seldom repeats the words of its question, or of what its speaker said last.
            whole = columns[f"{match}_burst"]
            columns[f"{match}_question"] = bursts.best(whole, -1) * bursts.best(asks, -1)
            columns[f"{match}_two_before"] = bursts.best(whole, -2)
        return np.column_stack([columns[name] for name in SIGNALS]).astype(np.float32)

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
        if self.weights != WEIGHTS:
            return Ranked(self)
        return HeldOut(self, HELD_OUT, tasks=["questions"])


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


class _Bursts:
    """The turns, grouped where a speaker goes on. `last` has each turn's last utterance."""

    def __init__(self, turns: Sequence[Turn]) -> None:
        first = [u for turn in turns if (u := turn.cue or turn.answer)]
        self.last = [u for turn in turns if (u := turn.answer or turn.cue)]
        changes = (a.speaker != b.speaker for a, b in zip(self.last[:-1], first[1:], strict=True))
        sessions = np.array([turn.session for turn in turns])
        opens_session = np.append(True, sessions[1:] != sessions[:-1])
        opens = opens_session | [True, *changes]
        self._starts, self._session_starts = np.flatnonzero(opens), np.flatnonzero(opens_session)
        self._session, self._places = np.cumsum(opens_session) - 1, np.cumsum(opens) - 1
        # Two empty places before each session and after the last, so that none reaches another.
        self._places += 2 * (self._session + 1)

    def best(self, scores: np.ndarray, *steps: int) -> np.ndarray:
        """For each turn, the highest score in its burst, or in those up to two `steps` from it."""
        highest = np.zeros(self._places[-1] + 3)
        highest[self._places[self._starts]] = np.maximum.reduceat(scores, self._starts)
        return np.max([highest[self._places + step] for step in steps or [0]], axis=0)

    def best_of_session(self, scores: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(scores, self._session_starts)[self._session]


def _word_matches(
    bm25: BM25, query: str, turns: Sequence[Turn], bursts: _Bursts
) -> dict[str, np.ndarray]:
    """BM25 of each turn, its burst and five bursts: a word counts where it matches best."""
    sums, words = np.zeros((3, len(turns))), 0
    for scores in bm25.match_each_word(query, [turn.text for turn in turns]):
        sums += scores, bursts.best(scores), bursts.best(scores, -2, -1, 0, 1, 2)
        words += 1
    # As z-scores, the best of weak matches would count as much as a strong one.
    return dict(
        zip(("bm25", "bm25_burst", "bm25_passage"), sums / (words or 1) ** 0.5, strict=True)
    )


@lru_cache(maxsize=200_000)
def _about_self(text: str) -> float:
    """How many more of each ten words are "I" and the like than "you"; less in a short text."""
    text = text.lower()
    return 10 * (len(_I.findall(text)) - len(_YOU.findall(text))) / (len(text.split()) + 5)


def _date_match(words: Sequence[str], date: datetime | None) -> float:
    """1 if the query names the session's month, and 2 if also a day in the week up to it.

    The month must stand beside a number, and a year must be the session's.
    """
    if date is None or (month := f"{date:%B}".lower()) not in words:
        return 0
    at = words.index(month)
    near = [word.rstrip("stndrh") for word in words[max(at - 1, 0) : at + 3]]  # 1st, 2nd, 3rd, 4th
    numbers = [int(word) for word in near if word.isdecimal() and len(word) <= 4]
    if not numbers or any(n > 31 and n != date.year for n in numbers):
        return 0
    return 1 + any(0 <= date.day - n < 7 for n in numbers)
