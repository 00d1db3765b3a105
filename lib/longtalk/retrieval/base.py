"""What a retriever is, what an oracle is, and how either is asked."""

from collections.abc import Iterator, Sequence
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from longtalk.dialogue import Reply, Turn, Utterance
from longtalk.errors import LongtalkError

Query = tuple[Sequence[Utterance], Sequence[Turn]]
"""The current session so far, and the candidates."""


@runtime_checkable
class Retriever(Protocol):
    """Gives each past turn a number, higher for better. It never sees the reply.

    One that gains from batching may also have `scores_many(queries)`, which is then used instead.
    """

    def scores(self, context: Sequence[Utterance], candidates: Sequence[Turn]) -> ArrayLike: ...


@runtime_checkable
class Oracle(Protocol):
    """Sees the replies, and so marks a ceiling that no real system can count on."""

    def scores_in_hindsight(self, replies: Sequence[Reply]) -> Sequence[ArrayLike]:
        """For each reply, a number for each of its `candidates()`."""


Ranker = Retriever | Oracle


class Batched:
    """For retrievers whose work is in `scores_many`."""

    def scores_many(self, queries: Sequence[Query]) -> list[np.ndarray]:
        raise NotImplementedError

    def scores(self, context: Sequence[Utterance], candidates: Sequence[Turn]) -> np.ndarray:
        return self.scores_many([(context, candidates)])[0] if candidates else np.empty(0)


def name_of(ranker: object) -> str:
    return str(getattr(ranker, "name", type(ranker).__name__))


def score_queries(retriever: Retriever, queries: Sequence[Query]) -> list[np.ndarray]:
    """A retriever's checked scores. It is not asked where there is no candidate."""
    # Each gets its own list, so a retriever that sorts its candidates cannot shift ours.
    asked = [(context, list(candidates)) for context, candidates in queries if candidates]
    if hasattr(retriever, "scores_many"):
        answers = retriever.scores_many(asked) if asked else []
    else:
        answers = [retriever.scores(context, candidates) for context, candidates in asked]
    return _checked(retriever, answers, [len(candidates) for _, candidates in queries])


def score_candidates(ranker: Ranker, replies: Sequence[Reply]) -> list[np.ndarray]:
    """For each reply, the scores of its candidates. Only an oracle is handed the reply."""
    candidates = [reply.candidates() for reply in replies]
    if isinstance(ranker, Oracle):
        asked = [reply for reply, turns in zip(replies, candidates, strict=True) if turns]
        return _checked(ranker, ranker.scores_in_hindsight(asked), list(map(len, candidates)))
    return score_queries(ranker, list(zip((r.context for r in replies), candidates, strict=True)))


def ranking(scores: np.ndarray) -> np.ndarray:
    """The candidates' indices, best first. Of equals, the more recent comes first."""
    return np.argsort(scores, kind="stable")[::-1]


def ranked_turns(ranker: Ranker, replies: Sequence[Reply]) -> Iterator[list[Turn]]:
    """For each reply, its candidates, best first."""
    for reply, scores in zip(replies, score_candidates(ranker, replies), strict=True):
        candidates = reply.candidates()
        yield [candidates[index] for index in ranking(scores)]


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
