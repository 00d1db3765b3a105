"""Results as sentences, worded from the numbers so that no run can contradict them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import pandas as pd

from longtalk.dialogue import Reply
from longtalk.lm.decoding import Decoding
from longtalk.report.names import condition_label, measure_label

Row: TypeAlias = Mapping[str, Any] | pd.Series
_LEVEL_BEYOND = 100
"""A pair that needs over this many times its items differs by about a quarter of a standard error
or less. The size needed then rests on noise, so the interval is given in its place."""


def interval(row: Row, spec: str = ".3f", net: bool = False) -> str:
    """A row's mean, or its `net`, with the 95% interval, as `0.035 [0.021, 0.049]`."""
    keys = ("net", "net_low", "net_high") if net else ("mean", "low", "high")
    if math.isnan(row[keys[0]]):
        return "undefined"
    mean, low, high = (format(row[key], "z" + spec).replace("-", "−") for key in keys)
    return f"{mean} (no interval)" if math.isnan(row[keys[1]]) else f"{mean} [{low}, {high}]"


def extent(replies: Sequence[Reply], max_context: int | None = None) -> str:
    """Where in the corpus a sample lies, which bounds what its results speak for."""

    def span(values: list[int]) -> str:
        return f"{min(values)} to {max(values)}" if min(values) < max(values) else f"{values[0]}"

    sessions = {(reply.episode, reply.session) for reply in replies}
    return (
        f"The {len(replies):,} replies come from {_counted(len(sessions), 'session')} of "
        f"{_counted(len({episode for episode, _ in sessions}), 'episode')}: session "
        f"{span([r.session for r in replies])}, after {span([r.position for r in replies])} "
        f"of its utterances. The model sees {_seen(max_context)}."
    )


def _counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"


def generated_with(decoding: Decoding, max_context: int | None) -> str:
    """A sentence on how long generated replies may be, and how much context the writer saw."""
    return (
        f"Replies have at most {decoding.max_tokens} tokens. After any recalled text, the "
        f"generator sees {_seen(max_context)}."
    )


def _seen(max_context: int | None) -> str:
    if max_context is None:
        return "the whole session so far"
    return f"at most {_counted(max_context, 'utterance')} of the session"


def listing(summary: pd.DataFrame, spec: str = ".3f", of: str = "condition") -> str:
    """Each row's mean with its interval, after its name in the column `of`."""
    rows = (row for _, row in summary.iterrows())
    return "; ".join(f"{condition_label(row[of])} {interval(row, spec)}" for row in rows)


def verdicts(summary: pd.DataFrame, against: str = "its placebo") -> str:
    """Which of `compare`'s tested conditions differ, after Holm's correction, and by how much."""
    tested = summary[summary["net"].notna()]
    groups = {
        f"Above {against}": tested[tested["significant"] & (tested["net"] > 0)],
        f"Below {against}": tested[tested["significant"] & (tested["net"] < 0)],
        f"Not shown to differ from {against} after Holm's correction": tested[
            ~tested["significant"]
        ],
    }
    return " ".join(
        f"{verdict}: "
        + "; ".join(
            f"{condition_label(r['condition'])} by {interval(r, net=True)}"
            for _, r in rows.iterrows()
        )
        + "."
        for verdict, rows in groups.items()
        if len(rows)
    )


def pair_verdicts(pairs: pd.DataFrame) -> str:
    """How many of `head_to_head`'s pairs differ, and the items that the others would need."""
    undecided = [
        f"{condition_label(row['condition'])} against {condition_label(row['against'])}"
        + _outlook(row)
        for _, row in pairs[~pairs["significant"]].iterrows()
    ]
    sizes = " to ".join(f"{n:,}" for n in sorted({pairs["n"].min(), pairs["n"].max()}))
    shown = f"On {sizes} items, {pairs['significant'].sum()} of the {len(pairs)} pairs"
    rest = f" Undecided: {'; '.join(undecided)}." if undecided else ""
    return f"{shown} are shown to differ after Holm's correction.{rest}"


def _outlook(pair: pd.Series) -> str:
    if math.isnan(pair["needed"]):
        return ""
    if pair["needed"] > _LEVEL_BEYOND * pair["n"]:
        return f" (nearly level at {interval(pair.rename({'difference': 'mean'}))})"
    return f" ({size_needed(pair['needed'], pair['n'])} needed)"


def size_needed(needed: float, n: int) -> str:
    """In words, the items `needed` for a test that `n` items have left undecided."""
    if not math.isfinite(needed):
        return "unknown"
    rounded = float(f"{needed:.2g}")
    # With the correction for several tests, it takes more than for one.
    return f"over {n:,}" if min(needed, rounded) <= n else f"about {rounded:,.0f}"


def matching_tokens(matches: pd.DataFrame) -> str:
    """`analysis.tokens_to_match`'s rows for one kind of gain, as sentences."""
    first = matches.iloc[0]
    kind = ", net of its placebo," if first["gain"] == "net" else ""
    window = (
        f"The whole window, {first['window_tokens']:,.0f} tokens on average,{kind} gives a PI of "
        f"{first['window_pi']:.3f}."
    ).replace(",,", ",")
    if first["window_pi"] <= 0:
        return f"{window} That is no gain to match."
    if "low" in matches and matches["low"].isna().all():
        return f"{window} That is not shown to be above 0, so there may be no gain to match."
    parts = [_match(row) for _, row in matches.iterrows()]
    return f"{window} Of the retrievers, {'; '.join(parts)}."


def _match(row: pd.Series) -> str:
    low, high = row.get("low", math.nan), row.get("high", math.nan)
    upper = f"to {high:,.0f}" if math.isfinite(high) else "or more"
    bounds = "" if math.isnan(low) else f" (95% interval: {low:,.0f} {upper})"
    name = condition_label(row["condition"])
    if not math.isnan(row["tokens"]):
        return f"{name} matches it with about {row['tokens']:,.0f} tokens{bounds}"
    share = row["pi_at_most"] / row["window_pi"]
    reach = f"reaching {share:.0%} of it with {row['most_tokens']:,.0f} tokens"
    if low < row["most_tokens"] and not math.isclose(low, row["most_tokens"]):
        return f"{name} is not shown to match it or to fall short, {reach}"
    return f"{name} does not match it, {reach}"


def best_shares(shares: pd.DataFrame) -> str:
    """The retriever with the largest share of each kind in `analysis.oracle_shares`."""
    known = shares.dropna(subset="mean")
    if known.empty:
        return "The oracle gains nothing that a retriever could have a share of."
    return " ".join(
        f"Of the oracle's {'raw' if row['metric'] == 'share' else 'net'} gain, "
        f"{condition_label(row['condition'])} reaches the most: {interval(row, '.0%')}."
        for _, row in known.loc[known.groupby("metric", sort=False)["mean"].idxmax()].iterrows()
    )


def paying_steps(steps: pd.DataFrame) -> str:
    """`analysis.gain_by_step`'s rows for one condition, as sentences."""
    paying = steps[steps["significant"] & (steps["net"] > 0)]
    listed = "; ".join(
        f"{interval(row, net=True)} from {row['start']:,} to {row['budget']:,} tokens"
        for _, row in steps.iterrows()
    )
    verdict = (
        f"The last step that is shown to add anything ends at {paying['budget'].max():,} tokens."
        if len(paying)
        else "No single step is shown to add anything."
    )
    return f"Net of its placebo, history adds {listed}. {verdict}"


def rank_agreement(summary: pd.DataFrame, first: str, second: str) -> str:
    """Whether two metrics put the conditions that have both in the same order."""
    means = summary.pivot(index="condition", columns="metric", values="mean")[[first, second]]
    means = means.dropna()
    means = means.rename(index=condition_label)
    orders = [" > ".join(means[m].sort_values(ascending=False).index) for m in (first, second)]
    one, other = measure_label(first), measure_label(second)
    if orders[0] == orders[1]:
        return f"By their means, {one} and {other} give the same order: {orders[0]}."
    tau = means[first].corr(means[second], method="kendall")
    return (
        f"By mean {one}: {orders[0]}. By mean {other}: {orders[1]}. "
        f"Kendall's tau between the two orders is {tau:.2f}."
    )
