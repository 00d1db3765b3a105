"""How PI is spread over replies."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from longtalk.core.comparison import compare

_TAIL = 0.01


def histogram(table: pd.DataFrame, bins: int = 30, by: str | None = None) -> pd.DataFrame:
    """Each condition's share of replies in common bins of PI, with its median and share above 0.

    Zero is an edge. The outermost bins also hold what lies beyond them, about 1% at either end.
    """
    low, high = table["pi"].quantile([_TAIL, 1 - _TAIL])
    width = (max(high, 0) - min(low, 0)) / bins or 1.0
    edges = width * np.arange(min(np.floor(low / width), -1), max(np.ceil(high / width), 1) + 1)
    keys = [by, "condition"] if by else ["condition"]
    return pd.concat(
        [
            pd.DataFrame(
                {
                    **dict(zip(keys, key, strict=True)),
                    "left": edges[:-1],
                    "right": edges[1:],
                    "share": np.histogram(pi.clip(edges[0], edges[-1]), edges)[0] / len(pi),
                    "median": pi.median(),
                    "positive": (pi > 0).mean(),
                }
            )
            for key, pi in table.groupby(keys, sort=False)["pi"]
        ],
        ignore_index=True,
    )


def band(values: pd.Series, starts: Sequence[int]) -> pd.Series:
    """Whole numbers as ordered ranges: the starts 1, 2, 4 give `1`, `2-3` and `4+`."""
    labels = [str(a) if b == a + 1 else f"{a}–{b - 1}" for a, b in pairwise(starts)]
    return pd.cut(values, [*starts, np.inf], right=False, labels=[*labels, f"{starts[-1]}+"])


def by_position(table: pd.DataFrame, starts: Sequence[int] = (1, 4, 8, 16)) -> pd.DataFrame:
    """`compare` by the reply's position in its session."""
    table = table.sort_values("position", kind="stable")
    return compare(table.assign(band=band(table["position"], starts).astype(str)), by="band")


def by_age(table: pd.DataFrame, starts: Sequence[int] = (1, 2, 4, 8)) -> pd.DataFrame:
    """Mean PI by the recalled turn's age. Each condition has its own replies in a band."""
    table = table.assign(band=band(table["age"], starts))
    as_given = pd.Categorical(table["condition"], table["condition"].unique())
    groups = table.assign(as_given=as_given).groupby(["band", "as_given"], observed=True)
    means = pd.concat([compare(rows).assign(band=name) for (name, _), rows in groups])
    return means[["band", "condition", "metric", "mean", "low", "high", "n", "clustered_by"]]
