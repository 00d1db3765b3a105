"""Pools of past turns, labelled with their PI; and how well a retriever ranks them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from longtalk.analysis.recall import reply_columns
from longtalk.dialogue import Reply, Turn
from longtalk.errors import LongtalkError, require_count, warn
from longtalk.lm import Decoding, LanguageModel, build_prompt, score_cases
from longtalk.retrieval import Retriever, ranked_turns, ranking, score_queries
from longtalk.retrieval.training import Pool


class Labelled(NamedTuple):
    """The same pools, labelled in two ways."""

    generated: list[Pool]
    """By the PI that each turn gives the reply that was generated from it."""
    reference: list[Pool]
    """By the PI that it gives the real reply."""


def label_pools(
    replies: Sequence[Reply],
    retriever: Retriever,
    lm: LanguageModel,
    baseline: LanguageModel,
    decoding: Decoding | None = None,
    *,
    size: int = 3,
    max_context: int | None = None,
) -> Labelled:
    """For each reply, the retriever's `size` best turns. `baseline` gives PI's first term.

    A reply counts only with a label for all `size`, so that chance is the same in every pool.
    """
    require_count("A pool's size", size, minimum=2)
    best = (_distinct(turns, size) for turns in ranked_turns(retriever, replies))
    pools = [(r, turns) for r, turns in zip(replies, best, strict=True) if len(turns) == size]
    prompts = [
        build_prompt(r, t.text, max_context=max_context) for r, turns in pools for t in turns
    ]
    texts = iter(lm.generate(prompts, decoding))
    written = [(reply, turns, [next(texts) for _ in turns]) for reply, turns in pools]
    written = [(reply, turns, own) for reply, turns, own in written if all(own)]

    cases = []  # scored together, since a generated reply and the real one follow the same prompt
    for reply, turns, own in written:
        cases.append((reply, [turn.text for turn in turns]))
        for turn, text in zip(turns, own, strict=True):
            cases.append(
                (replace(reply, utterance=replace(reply.utterance, text=text)), [turn.text])
            )
    results = iter(score_cases(lm, cases, max_context=max_context, baseline=baseline))
    labelled = Labelled([], [])
    for reply, turns, _ in written:
        real, *generated = [next(results) for _ in range(size + 1)]
        labels = tuple(float(scored.pi[0]) for scored in generated if scored)
        if real and len(labels) == size:
            labelled.generated.append(Pool(reply, turns, labels))
            labelled.reference.append(Pool(reply, turns, tuple(real.pi.tolist())))

    if lost := len(replies) - len(labelled.generated):
        message = (
            f"{lost} of {len(replies)} contexts have no labels: {len(replies) - len(pools)} have "
            f"fewer than {size} past turns, {len(pools) - len(written)} got an empty reply, and "
            f"{len(written) - len(labelled.generated)} do not fit the window."
        )
        if not labelled.generated:
            raise LongtalkError(message)
        warn(message)
    return labelled


def label_wide_pools(
    replies: Sequence[Reply],
    retriever: Retriever,
    lm: LanguageModel,
    baseline: LanguageModel,
    *,
    size: int = 12,
    max_context: int | None = None,
) -> list[Pool]:
    """Pools of up to `size` turns, labelled by the PI that each gives the real reply.

    One speaker's replies in one session get the same pool, so the scorer reads each turn once for
    them all. They take turns to put in the retriever's best.
    """
    require_count("A pool's size", size, minimum=2)
    groups = [(r.episode, r.session, r.utterance.speaker) for r in replies]
    rankings = defaultdict(list)
    for group, turns in zip(groups, ranked_turns(retriever, replies), strict=True):
        rankings[group].append(turns)
    pools = {key: _distinct(chain(*zip(*own, strict=True)), size) for key, own in rankings.items()}
    cases = [(r, [t.text for t in pools[group]]) for r, group in zip(replies, groups, strict=True)]
    results = score_cases(lm, cases, max_context=max_context, baseline=baseline)
    return [
        Pool(reply, pools[group], tuple(scored.pi.tolist()))
        for reply, group, scored in zip(replies, groups, results, strict=True)
        if scored and pools[group]
    ]


def rank_pools(pools: Sequence[Pool], retrievers: Mapping[str, Retriever]) -> pd.DataFrame:
    """A row for each pool and retriever, and for `chance`: is its first turn the best-labelled?"""
    # In the order of time, as candidates always are: the pool's own would give KeyNext's away.
    orders = [
        sorted(range(len(p.turns)), key=[(t.session, t.position) for t in p.turns].__getitem__)
        for p in pools
    ]
    queries = [
        (p.reply.context, [p.turns[i] for i in o]) for p, o in zip(pools, orders, strict=True)
    ]
    best = [np.take(p.labels, o) == max(p.labels) for p, o in zip(pools, orders, strict=True)]
    hits = {"chance": [is_best.mean() for is_best in best]}
    for name, retriever in retrievers.items():
        scores = score_queries(retriever, queries)
        hits[name] = [float(b[ranking(own)[0]]) for b, own in zip(best, scores, strict=True)]
    return pd.DataFrame(
        reply_columns(pool.reply) | {"condition": name, "recall@1": hit}
        for name, own in hits.items()
        for pool, hit in zip(pools, own, strict=True)
    )


def _distinct(turns: Iterable[Turn], most: int) -> tuple[Turn, ...]:
    firsts: dict[str, Turn] = {}
    for turn in turns:
        firsts.setdefault(turn.text, turn)
    return tuple(firsts.values())[:most]
