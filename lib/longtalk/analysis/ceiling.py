"""The best turn of a whole past: how near the shortlist comes to it, and how it grows."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from longtalk.analysis.distributions import band
from longtalk.analysis.estimates import by_item, nets_by_item, ratio
from longtalk.core.comparison import compare
from longtalk.core.conditions import PLACEBO
from longtalk.core.jackknife import estimate
from longtalk.core.ranking import ranking
from longtalk.core.recalls import item_columns
from longtalk.core.scoring import reply_pair
from longtalk.core.setup import Setup
from longtalk.corpora.sampling import sample_replies
from longtalk.dialogue import Episode, Reply, Turn
from longtalk.errors import warn
from longtalk.lm.engine.tree import PrefixTree
from longtalk.retrieval.likelihood import TUNED_ON, VERIFIED, shortlist_oracle, turn_improvements

_PER_SESSION = 3


def replies_to_check(
    episodes: Sequence[Episode], n: int, sessions: Collection[int] | None, seed: int = 0
) -> list[Reply]:
    """`n` replies of those sessions, or else of the latest, in episodes that are not `TUNED_ON`."""
    fair = [episode for episode in episodes if episode.id not in TUNED_ON]
    if not fair:
        warn("The shortlist was tuned on these very episodes, so this check flatters it.")
    fair = fair or list(episodes)
    numbers = {reply.session for episode in fair for reply in episode.replies()}
    late = None if sessions is None else numbers & set(sessions) or {max(numbers)}
    # A session's replies share the pass over each turn.
    return sample_replies(fair, n, seed=seed, sessions=late, per_session=_PER_SESSION)


def shortlist_check(
    replies: Sequence[Reply], setup: Setup, sizes: Sequence[int] = (1, 2, 4, 8, 24)
) -> pd.DataFrame:
    """Score every turn, and read off what a shortlist of each size would have found.

    Returns a row for each reply and size (`verified`), with the `pi` and the `tokens_read` of the
    `shortlist_oracle`, and another with those of `pi_oracle`. If the setup has `strangers`, so do
    both placebos: the estimate may miss more of a stranger's past, which would raise the net.
    """
    sides = [("", reply) for reply in replies]
    if setup.placebo and setup.strangers:
        sides += [(PLACEBO, setup.strangers.swap(reply)) for reply in replies]
    lm, cases = setup.model(), [(reply, reply.candidates()) for _, reply in sides]
    exact = turn_improvements(lm, cases, setup.max_context, setup.layout)
    estimates = shortlist_oracle(setup).estimates([reply for _, reply in sides])

    def tokens_read(reply: Reply, turns: Sequence[Turn]) -> int:
        context = reply.position if setup.max_context is None else setup.max_context
        texts = ["", *(turn.text for turn in turns)]
        pairs = [reply_pair(reply, text, context, setup.layout) for text in texts]
        return len(PrefixTree.of(lm.requests(pairs)).tokens)

    rows = []
    for (side, _), (reply, turns), pi, guess in zip(sides, cases, exact, estimates, strict=True):
        if np.isnan(pi).any():
            continue
        whole = {"condition": f"pi_oracle{side}", "pi": pi.max()}
        whole["tokens_read"] = tokens_read(reply, turns)
        for size in sorted({*sizes, VERIFIED}):
            best = ranking(guess)[:size]
            short = {"condition": f"shortlist_oracle{side}", "pi": pi[best].max()}
            short["tokens_read"] = tokens_read(reply, [turns[place] for place in best])
            about = item_columns(reply) | {"candidates": len(turns), "verified": size}
            rows += [about | short, about | whole]
    return pd.DataFrame(rows)


def shortlist_shares(check: pd.DataFrame) -> pd.DataFrame:
    """For each size, the shortlist's share of the exhaustive oracle's mean PI and of its tokens.

    With placebos there is also a `net_share`, which alone can exceed 1. `in_use` marks the size
    that `shortlist_oracle` has.
    """
    shares = pd.DataFrame(
        {"verified": size, "condition": "shortlist_oracle", "metric": metric}
        | ratio(values["shortlist_oracle"], values["pi_oracle"])
        for size, rows in check.groupby("verified")
        for metric, values in (
            ("share", by_item(rows)),
            ("net_share", nets_by_item(rows)),
            ("share_of_tokens", by_item(rows, "tokens_read")),
        )
        if "pi_oracle" in values
    )
    most = np.where(shares["metric"] == "net_share", np.inf, 1)
    bounded = {end: np.minimum(shares[end], most) for end in ("low", "high")}
    return shares.assign(**bounded, in_use=shares["verified"] == VERIFIED)


def with_candidates(rows: pd.DataFrame, replies: Sequence[Reply]) -> pd.DataFrame:
    """The rows, with the number of turns in each reply's own past."""
    counts = {reply.key: len(reply.candidates()) for reply in replies}
    keys = zip(rows["episode"], rows["reply"], strict=True)
    return rows.assign(candidates=[counts[key] for key in keys])


def by_past(rows: pd.DataFrame, starts: Sequence[int] = (1, 64, 128, 224)) -> pd.DataFrame:
    """`compare` by the number of turns in the past."""
    rows = rows.sort_values("candidates", kind="stable")
    return compare(rows.assign(band=band(rows["candidates"], starts).astype(str)), by="band")


def growth_with_past(rows: pd.DataFrame) -> pd.DataFrame:
    """How much each condition's PI and net rise when the past doubles, by a straight line.

    The line runs through different replies, so it also holds whatever else changes with time.
    """
    turns = by_item(rows, "candidates").iloc[:, 0]

    def slope(own: pd.DataFrame) -> float:
        spread = own["doublings"].var()
        return own["doublings"].cov(own["gain"]) / spread if spread > 0 else np.nan

    return pd.DataFrame(
        {"condition": name, "metric": metric}
        | estimate(
            pd.DataFrame({"gain": gain, "doublings": np.log2(turns)}).reset_index(), slope
        )._asdict()
        for metric, gains in (("pi_slope", by_item(rows)), ("net_slope", nets_by_item(rows)))
        for name, gain in gains.items()
    )
