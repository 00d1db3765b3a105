"""Retrievers against the evidence that a corpus marks for its questions."""

import os
import platform
import random
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from itertools import chain, zip_longest

import numpy as np
import pandas as pd

from longtalk.dialogue import Episode, Question, Turn, Utterance
from longtalk.errors import LongtalkError, require_count, warn
from longtalk.lm.cache import ResultCache, digest
from longtalk.retrieval import Hybrid, Oracle, Ranker, Retriever, ranking, score_queries
from longtalk.retrieval.base import Query

KS = (5, 10, 25, 50)
# Maharana et al. (2024), Table 3: DRAGON over LoCoMo's utterances.
_DRAGON = (0.567, 0.662, 0.767, 0.827)
_LOCOMO_QUESTIONS = 1982


@dataclass(frozen=True)
class Search:
    """A question, put to a retriever as the only context, with each utterance as a candidate."""

    episode: str
    number: int
    question: Question
    candidates: Sequence[Turn]
    evidence: frozenset[int]
    """The indices of the candidates that should be found."""

    @property
    def query(self) -> Query:
        return (Utterance("question", "", self.question.text),), self.candidates


def searches(
    episodes: Sequence[Episode],
    n: int | None = None,
    *,
    seed: int = 0,
    among: Collection[tuple[str, str]] | None = None,
) -> list[Search]:
    """The questions that have evidence: all, or a seeded draw spread over the episodes.

    `among` keeps those with evidence among these (episode id, utterance id) keys.
    """
    by_episode = []
    for episode in episodes:
        candidates = [
            Turn(None, u, session.number, position, session.date)
            for session in episode.sessions
            for position, u in enumerate(session.utterances)
        ]
        place = {turn.id: index for index, turn in enumerate(candidates)}
        by_episode.append(
            [
                Search(episode.id, number, q, candidates, frozenset(place[e] for e in q.evidence))
                for number, q in enumerate(episode.questions, start=1)
                if any(among is None or (episode.id, e) in among for e in q.evidence)
            ]
        )
    if n is None:
        return list(chain(*by_episode))
    require_count("The number of questions", n)
    rng = random.Random(seed)
    rounds = zip_longest(*(rng.sample(own, len(own)) for own in by_episode))
    drawn = [search for search in chain(*rounds) if search][:n]
    return sorted(drawn, key=lambda search: (search.episode, search.number))


def evidence_recall(
    asked: Sequence[Search],
    retrievers: Mapping[str, Ranker],
    *,
    ks: Iterable[int] = KS,
    folds: int | None = 5,
) -> pd.DataFrame:
    """A row for each question and retriever: the share of its evidence in the top k.

    A `Hybrid` is cross-validated: each episode is ranked with weights fitted on the other folds'
    episodes. With `folds=None` it keeps its own weights, which is fair on any corpus but LoCoMo.
    """
    rows, ks = [], list(ks)
    for name, retriever in _without_oracles(retrievers).items():
        if isinstance(retriever, Hybrid) and folds is not None:
            scores = _cross_validated(retriever, asked, folds)
        else:
            scores = score_queries(retriever, [search.query for search in asked])
        for search, own in zip(asked, scores, strict=True):
            found = np.isin(ranking(own), list(search.evidence))
            who = {"episode": search.episode, "question": search.number, "condition": name}
            recalls = {f"recall@{k}": found[:k].sum() / len(search.evidence) for k in ks}
            rows.append(who | {"category": search.question.category} | recalls)
    return pd.DataFrame(rows)


def beside_published(
    summary: pd.DataFrame, episodes: Sequence[Episode], asked: Sequence[Search]
) -> pd.DataFrame:
    """A row of mean recalls for each retriever, and DRAGON's if this was all of LoCoMo."""
    table = summary.pivot_table("mean", "condition", "metric", sort=False)
    if episodes[0].corpus == "locomo" and len(asked) == _LOCOMO_QUESTIONS:
        table.loc["DRAGON (published)"] = pd.Series(_DRAGON, [f"recall@{k}" for k in KS])
    return table.rename_axis(columns=None).reset_index()


def fit_hybrid(hybrid: Hybrid, asked: Sequence[Search]) -> Hybrid:
    """A copy of `hybrid` with weights fitted on these questions."""
    queries = [search.query for search in asked]
    return hybrid.fitted(hybrid.signals(queries), [search.evidence for search in asked])


def _cross_validated(hybrid: Hybrid, asked: Sequence[Search], folds: int) -> list[np.ndarray]:
    require_count("folds", folds, minimum=2)
    queries = [search.query for search in asked]
    episodes = sorted({search.episode for search in asked})
    if len(episodes) < 2:
        warn("One episode cannot be cross-validated, so hybrid keeps the weights fitted on LoCoMo.")
        return hybrid.scores_many(queries)
    signals = hybrid.signals(queries)
    fold = np.array([episodes.index(search.episode) % folds for search in asked])
    scores: dict[int, np.ndarray] = {}
    for held_out in np.unique(fold):
        train, test = (
            np.flatnonzero(part).tolist() for part in (fold != held_out, fold == held_out)
        )
        trained = hybrid.fitted([signals[i] for i in train], [asked[i].evidence for i in train])
        ranked = trained.fuse([signals[i] for i in test])
        scores |= zip(test, ranked, strict=True)
    return [scores[index] for index in range(len(asked))]


def time_per_query(
    asked: Sequence[Search], retrievers: Mapping[str, Ranker], n: int = 20, reuse: bool = False
) -> pd.DataFrame:
    """The median time for one new question, over up to `n` of the first episode's.

    One untimed question first loads the models and indexes the episode. Give retrievers whose
    cache is off, or this times the cache. `reuse` keeps this machine's first timing of a built-in
    retriever in the result cache; a user's own may have changed, so is always timed.
    """
    first, *rest = [search for search in asked if search.episode == asked[0].episode][: n + 1]

    def measure(missing: list[Retriever]) -> Iterator[dict[int, bytes]]:
        (retriever,), seconds = missing, []
        retriever.scores(*first.query)
        for search in rest:
            start = time.perf_counter()
            retriever.scores(*search.query)
            seconds.append(time.perf_counter() - start)
        yield {0: str(1000 * pd.Series(seconds, dtype=float).median()).encode()}

    machine = platform.node(), os.cpu_count(), os.getenv("OMP_NUM_THREADS")
    work = digest(machine, version("longtalk"), repr([search.query for search in (first, *rest)]))
    rows = []
    for name, retriever in _without_oracles(retrievers).items():
        cache = ResultCache(reuse and type(retriever).__module__.startswith("longtalk."))
        (median,) = cache.fetch([digest("time", name, work)], [retriever], measure)
        size = {"queries": len(rest), "candidates": len(first.candidates)}
        rows.append({"condition": name, "ms_per_query": float(median), **size})
    return pd.DataFrame(rows)


def _without_oracles(rankers: Mapping[str, Ranker]) -> dict[str, Retriever]:
    retrievers = {name: r for name, r in rankers.items() if not isinstance(r, Oracle)}
    if oracles := sorted(rankers.keys() - retrievers.keys()):
        raise LongtalkError(f"{oracles[0]} needs a reply, and a question has none.")
    return retrievers
