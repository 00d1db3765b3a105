"""Intervals and tests from leaving out one cluster at a time."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from longtalk.core.clusters import MIN_CLUSTERS, Clusters, fallback_note, find_clusters, unit_of
from longtalk.errors import warn

ALPHA, POWER = 0.05, 0.8
# Skewed clusters move a mean's true bound outwards on the side of their long tail, by this share
# of the margin for each unit of skewness over the root of their number (Edgeworth's first term).
_SKEW_WIDENS = 0.74
# A few clusters often hide a long tail, so each side is taken to be at least this skewed.
_LEAST_SKEW = 0.4


class Estimate(NamedTuple):
    """A statistic of a whole table, its 95% interval, and the number of replies or questions."""

    mean: float
    low: float
    high: float
    n: int


class Inference(NamedTuple):
    value: float
    low: float = math.nan
    high: float = math.nan
    p: float = math.nan  # two-sided, against a true value of 0
    error: float = math.nan  # the standard error on the side of 0, widened for skew


def jackknife(value: float, left_out: np.ndarray, freedom: float) -> Inference:
    """Inference on `value`, given what it becomes without each cluster in turn."""
    count = len(left_out)
    error = math.sqrt((count - 1) * left_out.var())
    if error <= 1e-10 * abs(value):
        # All clusters agree to within rounding, so t would be infinite; the sign test is exact.
        return Inference(value, value, value, 0.5 ** (count - 1) if value else 1.0, 0.0)
    pulls = (left_out.mean() - left_out) / left_out.std()
    skew = (pulls**3).mean() * math.sqrt(count * (count - 1)) / (count - 2) if count > 2 else 0
    below, above = (
        error * (1 + _SKEW_WIDENS * max(side * skew, _LEAST_SKEW) / math.sqrt(freedom + 1))
        for side in (-1, 1)
    )
    t, towards_zero = float(stdtrit(freedom, 1 - ALPHA / 2)), below if value > 0 else above
    p = 2 * float(stdtr(freedom, -abs(value) / towards_zero))
    return Inference(value, value - t * below, value + t * above, p, towards_zero)


def items_needed(found: Inference, clusters: Clusters) -> float:
    """How many items would show a difference of this size, at `ALPHA` and with `POWER`.

    The clustered error is scaled as one over the root of the items. So more items must come from
    more clusters of this size, and for fewer the answer errs on the safe side.
    """
    if not found.value or math.isnan(found.error):
        return math.inf if found.value == 0 else math.nan
    growth = 1.0
    for _ in range(2):  # More clusters also bring more degrees of freedom.
        t = stdtrit(clusters.freedom * max(growth, 1), [1 - ALPHA / 2, POWER]).sum()
        growth = (t * found.error / found.value) ** 2
    return max(math.ceil(growth * clusters.sizes.sum()), MIN_CLUSTERS)


def jackknife_mean(values: np.ndarray, clusters: Clusters) -> Inference:
    """The jackknife of a mean, whose leave-one-out values follow from the clusters' sums."""
    mean = float(values.mean())
    if len(clusters.sizes) < 2:
        return Inference(mean)
    sums = np.bincount(clusters.labels, values)
    return jackknife(mean, (sums.sum() - sums) / (len(values) - clusters.sizes), clusters.freedom)


def estimate(table: pd.DataFrame, statistic: Callable[[pd.DataFrame], float]) -> Estimate:
    """`statistic(table)` with a 95% interval, clustered as in `compare`.

    The statistic must be smooth, like a pooled perplexity or a ratio of means; a median or a
    maximum is not. A reply may have several rows, such as one for each condition.

    >>> mean, low, high, n = lt.core.estimate(rows, lambda part: part.pi.sum() / part.loss.sum())
    """
    found = infer(table, statistic)
    n = len(table[["episode", unit_of(table)]].drop_duplicates())
    return Estimate(found.value, found.low, found.high, n)


def infer(table: pd.DataFrame, statistic: Callable[[pd.DataFrame], float]) -> Inference:
    """As `estimate`, with the test against 0."""
    unit = unit_of(table)
    value = float(statistic(table)) if len(table) else math.nan
    if len(table[["episode", unit]].drop_duplicates()) < 2:
        return Inference(value)
    clusters = find_clusters(table, unit)
    if note := fallback_note([clusters.level]):
        warn(note, about_table=True)
    left_out = np.array(
        [float(statistic(table[clusters.labels != label])) for label in np.unique(clusters.labels)]
    )
    if not np.isfinite([value, *left_out]).all():
        warn(f"No interval: leaving out one {clusters.level} makes the statistic undefined.")
        return Inference(value)
    return jackknife(value, left_out, clusters.freedom)
