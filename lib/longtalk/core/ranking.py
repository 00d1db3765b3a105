"""Retrievers and oracles, which rank past turns, as conditions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, compress, groupby
from operator import is_, itemgetter
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from longtalk.core.blinding import blinded
from longtalk.core.conditions import Condition, name_of
from longtalk.dialogue import Item, Session, Turn, Utterance
from longtalk.errors import LongtalkError

# The most past utterances in one batch of items, since all their scores may not fit in memory.
_AT_ONCE = 500_000
Query = tuple[Sequence[Utterance], Sequence[Turn]]
"""The current session so far, and the candidates."""
CutSessions = dict[int, tuple[Session, dict[object, list[Turn]]]]
"""By a session's id: the session, which so keeps that id, and its turns for each replier."""


@runtime_checkable
class Retriever(Protocol):
    """Gives each past turn a number, higher for better. It never sees the reply.

    One that gains from batching may also have `scores_many(queries)`, which is then used instead.
    """

    def scores(self, context: Sequence[Utterance], candidates: Sequence[Turn]) -> ArrayLike: ...


@runtime_checkable
class Oracle(Protocol):
    """Sees the replies, and so marks a ceiling that no real system can count on."""

    def scores_in_hindsight(self, replies: Sequence[Item]) -> Sequence[ArrayLike]:
        """For each reply, a number for each of its `candidates()`."""


@runtime_checkable
class Indexed(Protocol):
    """A retriever that keeps something of each text, so that it reads none twice."""

    def index_turns(self, turns: Sequence[Turn]) -> None:
        """Read these now, so that no search has to."""


Ranker = Retriever | Oracle


class Batched:
    """For retrievers whose work is in `scores_many`."""

    def scores_many(self, queries: Sequence[Query]) -> list[np.ndarray]:
        raise NotImplementedError

    def scores(self, context: Sequence[Utterance], candidates: Sequence[Turn]) -> np.ndarray:
        return self.scores_many([(context, candidates)])[0] if candidates else np.empty(0)


class Ranked(Condition):
    """A retriever's or an oracle's turns, best first."""

    def __init__(self, ranker: Ranker) -> None:
        self.ranker, self.name, self.oracle = ranker, name_of(ranker), isinstance(ranker, Oracle)
        self._cut: CutSessions = {}

    def ranker_for(self, item: Item) -> Ranker:
        """What ranks for this item, and for all others of its episode."""
        return self.ranker

    def index(self, items: Sequence[Item], since: int) -> None:
        """Prepare these items' candidates from session `since` on, so that no search has to."""
        turns = chain.from_iterable(candidates_of(items, self._cut))
        if isinstance(self.ranker, Indexed):
            self.ranker.index_turns([turn for turn in turns if turn.session >= since])

    def scored(self, items: Sequence[Item]) -> Iterator[tuple[int, list[Turn], np.ndarray]]:
        """Each item's place, candidates and their scores. Only an oracle is handed the item."""
        items = items if self.oracle else blinded(items)
        for places in _batches(items):
            for ranker, run in groupby(places, key=lambda place: self.ranker_for(items[place])):
                asked = {place: items[place] for place in run}
                cases = list(asked.values())
                turns = candidates_of(cases, self._cut)
                if isinstance(ranker, Oracle):
                    answers = ranker.scores_in_hindsight(list(compress(cases, turns)))
                    scores = _checked(ranker, answers, list(map(len, turns)))
                else:
                    contexts = (item.context for item in cases)
                    scores = score_queries(ranker, list(zip(contexts, turns, strict=True)))
                yield from zip(asked, turns, scores, strict=True)

    def recall_all(self, items: Sequence[Item]) -> Iterator[tuple[int, Iterator[Turn]]]:
        for place, turns, scores in self.scored(items):
            yield place, map(turns.__getitem__, ranking(scores))


def _batches(items: Sequence[Item]) -> Iterator[list[int]]:
    """The items' places, with those whose pasts begin alike together, the shortest first."""
    starts = [(item.episode, id(item.past[0]) if item.past else 0) for item in items]
    order = {start: nth for nth, start in enumerate(dict.fromkeys(starts))}
    batch, size = list[int](), 0
    for place in sorted(range(len(items)), key=lambda p: (order[starts[p]], len(items[p].past))):
        batch.append(place)
        if (size := size + sum(len(s.utterances) for s in items[place].past)) >= _AT_ONCE:
            yield batch
            batch, size = [], 0
    yield batch


def candidates_of(items: Sequence[Item], cut: CutSessions | None = None) -> list[list[Turn]]:
    """Each item's candidates. One speaker's items with the same past share one list.

    `cut` carries the turns over to the next call, which then cuts only the sessions that are new.
    """
    cut = {} if cut is None else cut
    pasts = {id(item.past): item.past for item in items}
    for stale in cut.keys() - {id(session) for past in pasts.values() for session in past}:
        del cut[stale]
    views = [(i.episode, i.utterance.speaker, i.utterance.speaker in i.speakers) for i in items]
    found: dict[tuple[object, int], list[Turn]] = {}
    for item, view in zip(items, views, strict=True):
        if (view, id(item.past)) not in found:
            turns = found[view, id(item.past)] = []
            for session in item.past:
                _, by_view = cut.setdefault(id(session), (session, {}))
                if view not in by_view:
                    by_view[view] = replace(item, past=(session,)).candidates()
                turns += by_view[view]
    return [found[view, id(item.past)] for item, view in zip(items, views, strict=True)]


def score_candidates(ranker: Ranker, replies: Sequence[Item]) -> list[np.ndarray]:
    """For each item, the scores of its candidates."""
    return [scores for _, _, scores in sorted(Ranked(ranker).scored(replies), key=itemgetter(0))]


def score_queries(retriever: Retriever, queries: Sequence[Query]) -> list[np.ndarray]:
    """A retriever's checked scores. It is not asked where there is no candidate."""
    ours = [query for query in queries if query[1]]
    theirs = [(tuple(context), list(candidates)) for context, candidates in ours]
    if hasattr(retriever, "scores_many"):
        answers = retriever.scores_many(theirs) if theirs else []
    else:
        answers = [retriever.scores(context, candidates) for context, candidates in theirs]
    for (_, given), (_, left) in zip(ours, theirs, strict=True):
        if len(left) != len(given) or not all(map(is_, left, given)):
            raise LongtalkError(
                f"{name_of(retriever)} changed its list of candidates, so its scores may be in "
                "another order than the turns. Sort a copy, and score them in the order given."
            )
    return _checked(retriever, answers, [len(candidates) for _, candidates in queries])


def ranking(scores: np.ndarray) -> np.ndarray:
    """The candidates' indices, best first. Of equals, the more recent comes first."""
    return np.argsort(scores, kind="stable")[::-1]


def ranked_turns(ranker: Ranker, replies: Sequence[Item]) -> Iterator[list[Turn]]:
    """For each item, its candidates, best first."""
    for first in range(0, len(replies), 1000):  # All their rankings may not fit in memory.
        ranked = dict(Ranked(ranker).recall_all(replies[first : first + 1000]))
        yield from (list(ranked[place]) for place in sorted(ranked))


def _checked(ranker: object, answers: Sequence[ArrayLike], sizes: list[int]) -> list[np.ndarray]:
    remaining, checked = iter(answers), []
    for size in sizes:
        answer: ArrayLike | None = next(remaining, None) if size else []
        try:
            scores = np.asarray(answer, dtype=np.float64)
        except (TypeError, ValueError):
            scores = np.array(np.nan)
        if scores.shape != (size,) or np.isnan(scores).any():
            raise LongtalkError(
                f"{name_of(ranker)} must give one number, and no NaN, for each of its {size} "
                f"candidates, but gave {answer!r:.80}."
            )
        checked.append(scores)
    return checked
