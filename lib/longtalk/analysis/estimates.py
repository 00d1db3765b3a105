"""Statistics other than a mean, and table shapes, that several studies share."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from longtalk.core.comparison import compare, net_as_mean
from longtalk.core.jackknife import estimate
from longtalk.errors import warn


def ratio(part: pd.Series, whole: pd.Series) -> dict[str, float]:
    """The ratio of two means over the items in their index, with its interval.

    A whole that may be 0 leaves the ratio unbounded, so it then has no interval. It is NaN if the
    whole's mean is not positive.
    """
    both = pd.DataFrame({"part": part, "whole": whole}).reset_index()
    divisor = estimate(both, lambda rows: rows["whole"].mean())
    if divisor.low > 0:
        return estimate(both, lambda rows: rows["part"].mean() / rows["whole"].mean())._asdict()
    why = "because the gain that it divides by is not shown to be above 0"
    warn(f"A share has no interval, {why}.", note=True)
    mean = part.mean() / divisor.mean if divisor.mean > 0 else np.nan
    return {"mean": mean, "low": np.nan, "high": np.nan, "n": divisor.n}


def perplexity(table: pd.DataFrame) -> dict[str, float]:
    """Over all the replies' tokens together. The interval is formed on the loss, so is skewed."""
    loss = estimate(table, lambda rows: np.average(rows["loss"], weights=rows["tokens"]))
    mean, low, high = np.exp(loss[:3])
    return {"mean": mean, "low": low, "high": high, "n": loss.n}


def gain_and_cost(pi: pd.DataFrame, by: str) -> pd.DataFrame:
    """Each condition's mean PI `net` of its placebo, and its mean `recalled_tokens`."""
    gains = net_as_mean(compare(pi, by=by).dropna(subset="net")).assign(metric="net")
    costs = compare(pi[pi["condition"].isin(gains["condition"])], "recalled_tokens", by=by)
    return pd.concat([gains, costs])[[by, "condition", "metric", "mean", "low", "high", "n"]]


def side_by_side(panels: Iterable[str], points: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Several tables of means as one, told apart by `panel`."""
    named = [rows.assign(panel=name) for name, rows in zip(panels, points, strict=True)]
    return pd.concat(named, ignore_index=True)


def session_columns(episode: str, session: int) -> dict[str, Any]:
    """For a row that measures a whole session: `compare` takes it for one reply."""
    return {"episode": episode, "session": session, "reply": session}
