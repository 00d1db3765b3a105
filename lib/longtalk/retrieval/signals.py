"""What the hybrid retriever knows of each candidate, as a row of numbers."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np

from longtalk.dialogue import Turn
from longtalk.retrieval.lexical import BM25
from longtalk.retrieval.linear import z_scores
from longtalk.words import content_words, split_words

_NEIGHBOURS = {"two_before": -2, "before": -1, "after": 1, "two_after": 2}
SIGNALS = (
    *(
        f"{kind}{where}"
        for kind in ("bm25", "dense")
        for where in ("", *(f"_{n}" for n in _NEIGHBOURS), "_session_best")
    ),
    *("session_bm25", "date", "speaker", "length", "asks", "opens"),
)
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)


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

    whole = ["\n".join(texts[i] for i in np.flatnonzero(session == s)) for s in range(len(numbers))]
    words = split_words(query, bm25.language)
    last = [turn.utterances[-1] for turn in turns]
    dated = {date: _date_match(words, date) for date in {turn.date for turn in turns}}
    named = {
        speaker: set(split_words(speaker, bm25.language)) <= set(words)
        for speaker in {u.speaker for u in last}
    }
    columns += [
        z_scores(bm25.match(query, whole))[session],
        np.array([dated[turn.date] for turn in turns]),
        np.array([named[u.speaker] for u in last]),
        np.log1p([len(content_words(text, bm25.language)) for text in texts]),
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
