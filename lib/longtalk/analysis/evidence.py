"""Retrievers against the evidence that a corpus marks for its questions."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from longtalk.core.items import held_out, sample_questions
from longtalk.core.ranking import candidates_of
from longtalk.core.recalls import evidence_share, item_columns, recall
from longtalk.core.resolving import Conditions, resolve
from longtalk.core.setup import Setup
from longtalk.dialogue import Episode, Item
from longtalk.errors import LongtalkError
from longtalk.retrieval.hybrid import Hybrid


def searches(
    episodes: Sequence[Episode],
    n: int | None = None,
    *,
    seed: int = 0,
    among: Collection[tuple[str, str]] | None = None,
) -> list[Item]:
    """The questions that have evidence: all, or a seeded draw of `n` spread over the episodes.

    `among` keeps those with evidence among these (episode id, utterance id) keys.
    """

    def has_evidence(item: Item) -> bool:
        return any(among is None or (item.episode, id) in among for id in _marked(item))

    return sample_questions(episodes, n, seed=seed, unanswerable=True, where=has_evidence)


def evidence_recall(
    episodes: Sequence[Episode],
    asked: Sequence[Item],
    retrievers: Conditions,
    setup: Setup | None = None,
    *,
    ks: Sequence[int] = (5, 10, 25, 50),
) -> pd.DataFrame:
    """A row for each question, retriever and `k`, with the share of its evidence in the top k.

    Episodes that a retriever was trained on are left out.
    """
    setup = replace(setup or Setup(), k=max(ks), budget=None, placebo=False).completed(episodes)
    conditions = resolve(retrievers, setup)
    if oracles := [name for name, condition in conditions.items() if condition.oracle]:
        raise LongtalkError(f"{oracles[0]} needs a reply or an answer, so it is no search.")
    episodes, asked = held_out(episodes, asked, conditions.values(), setup)
    rows = []
    for found in recall(asked, conditions, setup, episodes):
        row = item_columns(found.reply) | {"condition": found.condition, "oracle": False}
        for k in ks:
            top = replace(found, pieces=found.pieces[:k])
            rows.append(row | {"k": k, "recall": evidence_share(top)})
    return pd.DataFrame(rows)


def fit_hybrid(hybrid: Hybrid, asked: Sequence[Item]) -> Hybrid:
    """A copy of `hybrid` with weights fitted on these questions, as `searches` gives them."""
    return hybrid.fitted(*examples(hybrid, asked), asked)


def examples(hybrid: Hybrid, asked: Sequence[Item]) -> tuple[list[np.ndarray], list[list[int]]]:
    """For each question, its candidates' signals, and which of them are its evidence."""
    pairs = list(zip(asked, candidates_of(asked), strict=True))
    evidence = [[i for i, t in enumerate(turns) if t.id in _marked(item)] for item, turns in pairs]
    return hybrid.signals([(item.context, turns) for item, turns in pairs]), evidence


def _marked(item: Item) -> Sequence[str]:
    return item.question.evidence if item.question else ()
