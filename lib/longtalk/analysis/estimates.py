"""Statistics other than a mean, and table shapes, that several studies share."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from longtalk.core.comparison import compare, direction
from longtalk.core.conditions import PLACEBO
from longtalk.core.jackknife import estimate, unit_of
from longtalk.errors import warn


def nets(rows: pd.DataFrame, by: str | None = None, metric: str = "pi") -> pd.DataFrame:
    """Each condition's net over its placebo as its `mean`, the best first."""
    means = as_nets(compare(rows, metric, by))
    overall = (means["mean"] * means["n"]).groupby(means["condition"]).transform("sum")
    order = overall.sort_values(ascending=direction(metric) < 0, kind="stable").index
    columns = ["condition", "metric", "mean", "low", "high", "n", "p_holm", "significant"]
    columns += list(means.filter(["oracle"]))
    return means.loc[order, [by, *columns] if by else columns].reset_index(drop=True)


def as_nets(means: pd.DataFrame) -> pd.DataFrame:
    """Those of `compare`'s rows that have a placebo, with the net as the `mean` that plots draw."""
    nets = means.dropna(subset="net").assign(metric="net")
    nets = nets.assign(mean=nets["net"], low=nets["net_low"], high=nets["net_high"])
    return nets.drop(columns=["net", "net_low", "net_high"])


def with_nets(means: pd.DataFrame) -> pd.DataFrame:
    """`compare`'s rows and then `as_nets`, for a figure with a panel of each."""
    return pd.concat([means, as_nets(means)], ignore_index=True)


def by_item(rows: pd.DataFrame, metric: str = "pi") -> pd.DataFrame:
    """A column for each condition, and a row for each item that has a value under all of them."""
    items = [name for name in ("episode", "session", unit_of(rows)) if name in rows]
    wide = rows.pivot(index=items, columns="condition", values=metric)
    return wide[rows["condition"].unique()].dropna()


def nets_by_item(rows: pd.DataFrame) -> pd.DataFrame:
    """As `by_item`, with each condition's placebo taken away unless it harms on the whole."""
    pi = by_item(rows)
    pi[[name for name in pi if name.endswith(PLACEBO) and pi[name].mean() < 0]] = 0.0
    return pd.DataFrame({n: pi[n] - pi[n + PLACEBO] for n in pi if n + PLACEBO in pi}, pi.index)


def ratio(part: pd.Series, whole: pd.Series, quiet: bool = False) -> dict[str, float]:
    """The ratio of two means over the items in their index, with its interval.

    A whole that may be 0 leaves the ratio unbounded, so it then has no interval, and a warning
    says so unless `quiet`. It is NaN if the whole's mean is not positive.
    """
    both = pd.DataFrame({"part": part, "whole": whole}).reset_index()
    divisor = estimate(both, lambda rows: rows["whole"].mean())
    if divisor.low > 0:
        return estimate(both, lambda rows: rows["part"].mean() / rows["whole"].mean())._asdict()
    if not quiet:
        why = "the gain that it divides by is not shown to be above 0"
        warn(f"A share has no interval: {why}.", note=True)
    mean = part.mean() / divisor.mean if divisor.mean > 0 else np.nan
    return {"mean": mean, "low": np.nan, "high": np.nan, "n": divisor.n}


def perplexity(table: pd.DataFrame) -> dict[str, float]:
    """Over all the replies' tokens together. The interval is formed on the loss, so is skewed."""
    loss = estimate(table, lambda rows: np.average(rows["loss"], weights=rows["tokens"]))
    mean, low, high = np.exp(loss[:3])
    return {"mean": mean, "low": low, "high": high, "n": loss.n}


def perplexities(pi: pd.DataFrame) -> pd.DataFrame:
    """Each condition's perplexity, pooled over the replies that all conditions scored."""
    conditions = pi.groupby(["episode", "reply"])["condition"].transform("nunique")
    common = pi[conditions == pi["condition"].nunique()]
    return pd.DataFrame(
        {"condition": name, "metric": "perplexity", **perplexity(rows)}
        for name, rows in common.groupby("condition", sort=False)
    )


def gain_and_cost(pi: pd.DataFrame, by: str) -> pd.DataFrame:
    """Each condition's mean PI `net` of its placebo, and its mean `recalled_tokens`."""
    gains = as_nets(compare(pi, by=by))
    costs = compare(pi[pi["condition"].isin(gains["condition"])], "recalled_tokens", by=by)
    return pd.concat([gains, costs])[[by, "condition", "metric", "mean", "low", "high", "n"]]


def side_by_side(panels: Iterable[str], points: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Several tables of means as one, told apart by `panel`."""
    named = [rows.assign(panel=name) for name, rows in zip(panels, points, strict=True)]
    return pd.concat(named, ignore_index=True)


def session_columns(episode: str, session: int) -> dict[str, Any]:
    """For a row that measures a whole session: `compare` takes it for one reply."""
    return {"episode": episode, "session": session, "reply": session}


def proportions(*groups: tuple[str, str, pd.Series]) -> pd.DataFrame:
    """For each (condition, metric, hits) that has any, the share with Wilson's 95% interval."""
    from statsmodels.stats.proportion import proportion_confint

    rows = [
        (
            name,
            metric,
            hits.mean(),
            *proportion_confint(hits.sum(), len(hits), method="wilson"),
            len(hits),
        )
        for name, metric, hits in groups
        if len(hits)
    ]
    return pd.DataFrame(rows, columns=["condition", "metric", "mean", "low", "high", "n"])
