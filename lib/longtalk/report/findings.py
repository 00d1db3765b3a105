"""Results as sentences, worded from the numbers so that no run can contradict them."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

Row = Mapping[str, Any] | pd.Series


def interval(row: Row, spec: str = ".3f", net: bool = False) -> str:
    """A mean with its 95% interval, as `0.035 [0.021, 0.049]`."""
    keys = ("net", "net_low", "net_high") if net else ("mean", "low", "high")
    mean, low, high = (format(row[key], "z" + spec).replace("-", "−") for key in keys)
    return f"{mean} (no interval)" if math.isnan(row[keys[1]]) else f"{mean} [{low}, {high}]"


def verdicts(summary: pd.DataFrame, against: str = "its placebo") -> str:
    """Which of `compare`'s tested conditions differ, after Holm's correction, and by how much."""
    tested = summary[summary["net"].notna()]
    groups = {
        f"Above {against}": tested[tested["significant"] & (tested["net"] > 0)],
        f"Below {against}": tested[tested["significant"] & (tested["net"] < 0)],
        f"Not shown to differ from {against}": tested[~tested["significant"]],
    }
    return " ".join(
        f"{verdict}: "
        + "; ".join(f"{r['condition']} by {interval(r, net=True)}" for _, r in rows.iterrows())
        + "."
        for verdict, rows in groups.items()
        if len(rows)
    )


def matching_tokens(matches: pd.DataFrame) -> str:
    """`analysis.tokens_to_match`, for one kind of gain."""
    first = matches.iloc[0]
    kind = ", net of its placebo," if first["gain"] == "net" else ""
    window = (
        f"The whole window, {first['window_tokens']:,.0f} tokens on average,{kind} gives a PI of "
        f"{first['window_pi']:.3f}."
    ).replace(",,", ",")
    if first["window_pi"] <= 0:
        return f"{window} That is no gain to match."
    parts = [
        f"{row.condition} matches it with about {row.tokens:,.0f} tokens"
        if not math.isnan(row.tokens)
        else f"{row.condition} does not match it, reaching {row.pi_at_most / row.window_pi:.0%} "
        f"of it with {row.most_tokens:,.0f} tokens"
        for row in matches.itertuples()
    ]
    return f"{window} Of the retrievers, {'; '.join(parts)}."


def rank_agreement(summary: pd.DataFrame, first: str, second: str) -> str:
    """Whether two metrics put the conditions that have both in the same order."""
    means = summary.pivot(index="condition", columns="metric", values="mean")[[first, second]]
    means = means.dropna()
    orders = [" > ".join(means[m].sort_values(ascending=False).index) for m in (first, second)]
    if orders[0] == orders[1]:
        return f"By their means, {first} and {second} give the same order: {orders[0]}."
    tau = means[first].corr(means[second], method="kendall")
    return (
        f"By mean {first}: {orders[0]}. By mean {second}: {orders[1]}. "
        f"Kendall's tau between the two orders is {tau:.2f}."
    )
