"""What the selected replies are like, and the unselected ones to set beside them."""

import random
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from longtalk.analysis.distributions import band
from longtalk.analysis.estimates import nets_by_item
from longtalk.analysis.select.labels import confirmed
from longtalk.analysis.select.rule import counts_above
from longtalk.analysis.select.stored import keys_of
from longtalk.core.comparison import compare, with_holm
from longtalk.core.jackknife import estimate
from longtalk.corpora.sampling import sample_replies
from longtalk.dialogue import Episode, Reply, Turn
from longtalk.errors import LongtalkError
from longtalk.lm.model import LanguageModel

_REPLY = ["episode", "session", "reply"]


def threshold_curve(labels: pd.DataFrame) -> pd.DataFrame:
    """The counts of the rule and its mirror, from 2 nats to 3 above the threshold in use."""
    return counts_above(labels, np.arange(2, labels.attrs["threshold"] + 3.1, 0.25).tolist())


def whereabouts(labels: pd.DataFrame) -> pd.DataFrame:
    """The share selected at each position, and of those confirmed, the share at each distance."""
    labels = labels.sort_values("position", kind="stable").assign(condition="selected")
    bands = band(labels["position"], (1, 2, 4, 8, 16)).astype(str)
    where = compare(
        labels.assign(band=bands, share_selected=labels["selected"]), "share_selected", by="band"
    )
    reaching = confirmed(labels)
    reach = band(reaching["distance"].astype(int), (1, 2, 4, 8, 16))
    far = [
        reaching.assign(band=name, share_of_selected=reach == name) for name in reach.cat.categories
    ]
    how_far = compare(pd.concat(far), "share_of_selected", by="band")
    return pd.concat([where, how_far])[["band", "condition", "metric", "mean", "low", "high", "n"]]


def with_evidence(labels: pd.DataFrame, episodes: Sequence[Episode]) -> list[tuple[Reply, Turn]]:
    """Each confirmed reply with the turn that holds its evidence, largest margin first."""
    replies = {reply.key: reply for episode in episodes for reply in episode.replies()}
    rows = confirmed(labels).sort_values("margin", ascending=False, kind="stable")
    return [
        (replies[row.episode, row.reply], turn)
        for row in rows.itertuples()
        for turn in replies[row.episode, row.reply].candidates()
        if row.evidence in (u.id for u in turn.utterances)
    ]


def second_opinion(name: str, labels: pd.DataFrame, dtype: str | None = None) -> LanguageModel:
    """A model to measure the labels with, which must not be the one that made them."""
    lm = LanguageModel(name, dtype=dtype)
    if lm.checkpoint.revision == labels.attrs["revision"]:
        raise LongtalkError(
            f"{lm.name} selected these replies, and would overrate its gains on them. "
            "Name another second_model."
        )
    return lm


def whole_sessions(
    episodes: Sequence[Episode], n: int | None, seed: int = 0, **limits: Any
) -> list[Reply]:
    """All the replies of up to `n` sessions, drawn as by `sample_replies` with these limits."""
    drawn = {(r.episode, r.session) for r in sample_replies(episodes, n, seed=seed, **limits)}
    return [reply for reply in sample_replies(episodes) if (reply.episode, reply.session) in drawn]


def matched_controls(
    chosen: Sequence[Reply], labels: pd.DataFrame, episodes: Sequence[Episode], seed: int = 0
) -> list[Reply]:
    """For each chosen reply, another of its episode that is unselected, at the nearest position.

    Of equally near ones, that of the nearest session is taken, so that the pasts match too.
    """
    pool = sample_replies(episodes, among=keys_of(labels[~labels["selected"]]))
    if len(pool) < len(chosen):
        raise LongtalkError(f"Only {len(pool)} replies are unselected, too few for {len(chosen)}.")
    random.Random(seed).shuffle(pool)
    controls = []
    for reply in chosen:
        unlikeness = [
            (
                r.episode != reply.episode,
                abs(r.position - reply.position),
                abs(r.session - reply.session),
            )
            for r in pool
        ]
        controls.append(pool.pop(unlikeness.index(min(unlikeness))))
    return controls


def by_label(table: pd.DataFrame, labels: pd.DataFrame) -> pd.DataFrame:
    """`table` with a `group` column: `selected` first, then `matched`."""
    selected = table.join(labels.set_index(_REPLY)["selected"], on=_REPLY)["selected"]
    grouped = table.assign(group=selected.map({True: "selected", False: "matched"}))
    return grouped.sort_values("group", ascending=False, kind="stable")


def group_difference(table: pd.DataFrame) -> pd.DataFrame:
    """By how much each condition's PI, net of its placebo, is higher on the selected replies."""
    groups = table.drop_duplicates(_REPLY).set_index(_REPLY)["group"]

    def difference(rows: pd.DataFrame) -> float:
        selected = rows["group"] == "selected"
        return rows.loc[selected, "net"].mean() - rows.loc[~selected, "net"].mean()

    rows = []
    for name, net in nets_by_item(table).items():
        found = estimate(net.to_frame("net").join(groups).reset_index(), difference)
        ends = {"mean": found.mean, "low": found.low, "high": found.high, "p": found.p}
        rows.append({"condition": name, "metric": "net_difference", **ends, "n": len(net)})
    return with_holm(pd.DataFrame(rows))
