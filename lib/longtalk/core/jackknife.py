"""Intervals and tests from leaving out one cluster of dependent items at a time."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtr, stdtrit

from longtalk.errors import LongtalkError, unknown, warn

Bounds = tuple[float, float]
ALPHA, POWER, MIN_CLUSTERS = 0.05, 0.8, 5
UNBOUNDED = (-math.inf, math.inf)
SETUP = "setup_"
"""The prefix of the columns that say how a row was made."""
# Skewed clusters move a mean's true bound outwards on the side of their long tail, by this share
# of the margin for each unit of skewness over the root of their number (Edgeworth's first term).
_SKEW_WIDENS = 0.74
_LEAST_SKEW = 0.4  # A few clusters often hide a long tail.
_MOST_EVALUATIONS = 100  # Beyond so many, `estimate` leaves out several clusters at a time.


class Clusters(NamedTuple):
    level: str  # episode, session or question
    labels: np.ndarray  # one for each row, numbered from 0
    sizes: np.ndarray  # in items

    @property
    def freedom(self) -> float:
        """Degrees of freedom: one less than the number of equal clusters that these are worth."""
        return max(float(self.sizes.sum() ** 2 / (self.sizes**2).sum()) - 1, 1)


class Inference(NamedTuple):
    value: float
    low: float = math.nan
    high: float = math.nan
    p: float = math.nan  # two-sided, against a true value of 0
    error: float = math.nan  # the standard error
    widening: float = 1.0  # for skew, on the side of 0


class Interval(NamedTuple):
    mean: float
    low: float
    high: float
    n: int


class Estimate(Interval):
    """A statistic, its 95% interval and the number of items. Its `p` against 0 is not unpacked."""

    p = math.nan


def estimate(
    table: pd.DataFrame, statistic: Callable[[pd.DataFrame], float], *, bounds: Bounds | None = None
) -> Estimate:
    """`statistic(table)` with a 95% interval and a test against 0, made as in `compare`.

    table: rows with `episode` and `reply` (or `question`). An item may have several.
        They must share their `setup_` columns. To contrast two setups on purpose, drop that column.
    statistic: a smooth function of rows, like a pooled perplexity or a ratio of means or nets.
        A median or a maximum is not smooth.
    bounds: the least and the most that it can be. By default none, but one that is 0 or 1
        whichever cluster is left out is taken for a share.

    Returns `mean`, `low`, `high` and `n`, which can be unpacked, and `p`.

    >>> mean, low, high, n = lt.core.estimate(rows, lambda part: part.pi.sum() / part.loss.sum())
    """
    clusters = find_clusters(table, _MOST_EVALUATIONS)
    # A condition at several budgets is a contrast made on purpose.
    kinds = table.filter(["condition", "budget"]).drop_duplicates()
    require_same_setup(table, with_budget="condition" in kinds and kinds["condition"].is_unique)
    warn_of_few_episodes([clusters])
    found = Inference(float(statistic(table)) if len(table) else math.nan)
    if (count := len(clusters.sizes)) >= MIN_CLUSTERS:
        left_out = np.array([float(statistic(table[clusters.labels != c])) for c in range(count)])
        if np.isfinite([found.value, *left_out]).all():
            is_share = found.value in (0, 1) and (left_out == found.value).all()
            least, most = bounds = bounds or ((0, 1) if is_share else UNBOUNDED)
            unseen = most - least if found.value in bounds else 0
            found = bounded(jackknife(found.value, left_out, clusters), bounds, unseen, clusters)
        else:
            warn(f"No interval: leaving out one {clusters.level} makes the statistic undefined.")
    result = Estimate(found.value, found.low, found.high, int(clusters.sizes.sum()))
    result.p = found.p
    return result


def find_clusters(table: pd.DataFrame, most: int | None = None) -> Clusters:
    """The rows by episode or, with too few of those, by session; dealt into `most` groups."""
    unit, keys = unit_of(table), ["episode"]
    if table["episode"].nunique() < MIN_CLUSTERS:
        if "session" in table and table["session"].notna().all():
            keys.append("session")
        elif unit == "question":  # Unlike replies, each is put on its own, after the whole episode.
            keys.append("question")
    labels = table.groupby(keys).ngroup().to_numpy(dtype=int)
    labels = labels % most if most else labels
    _, first = np.unique(item_numbers(table, unit), return_index=True)
    return Clusters(keys[-1], labels, np.bincount(labels[first]))


def item_numbers(table: pd.DataFrame, unit: str) -> np.ndarray:
    """For each row, its item's number, in the order in which the items first appear."""
    episodes, units = (pd.factorize(table[name])[0] for name in ("episode", unit))
    return pd.factorize(episodes * len(table) + units)[0]


def require_columns(table: pd.DataFrame, names: Iterable[str], filled: bool = False) -> None:
    """Refuse a table that lacks one of these columns or, with `filled`, has gaps in one."""
    for name in names:
        if name not in table.columns:
            raise unknown("column", name, map(str, table.columns))
        if filled and (gaps := table[name].isna().sum()):
            raise LongtalkError(f"Column {name!r} is empty in {gaps} of {len(table)} rows.")


def require_same_setup(rows: pd.DataFrame, with_budget: bool) -> None:
    """Refuse rows that were measured under two setups, or `with_budget` at two budgets."""
    # A missing budget says that there was none. Any other missing setting is only unknown.
    budgets = rows.filter(["budget"] if with_budget else []).astype(object).fillna("none")
    for column, values in [*budgets.items(), *rows.filter(regex=f"^{SETUP}").items()]:
        if values.nunique() > 1:
            first = rows[(values.notna() & ~values.duplicated()).to_numpy()]
            names = first.get("condition", ["a row"] * len(first))
            sides = zip(names, values.dropna().unique().tolist(), strict=True)
            listed = ", and ".join(f"{name} has {value!r}" for name, value in sides)
            raise LongtalkError(
                f"These conditions differ in {str(column).removeprefix(SETUP)}: {listed}. "
                f"Measure them alike, or compare them apart with by={column!r}."
            )


def unit_of(table: pd.DataFrame) -> str:
    """The column that, together with `episode`, says what a row was measured on."""
    if not isinstance(table, pd.DataFrame):
        raise LongtalkError(f"The table must be a DataFrame, not {type(table).__name__}.")
    for unit in ("reply", "question"):
        if unit in table.columns:
            require_columns(table, ["episode", unit], filled=True)
            return unit
    raise LongtalkError("The table needs a 'reply' or a 'question' column of ids.")


def warn_of_few_episodes(found: list[Clusters]) -> None:
    enough = [own for own in found if len(own.sizes) >= MIN_CLUSTERS]
    if finer := sorted({own.level for own in enough} - {"episode"}):
        warn(
            f"Where there are fewer than {MIN_CLUSTERS} episodes, intervals and tests are "
            f"clustered by {' or '.join(finer)}. They describe these episodes only.",
        )
    if any(0 < len(own.sizes) < MIN_CLUSTERS for own in found):
        warn(
            f"Where the items come from fewer than {MIN_CLUSTERS} sessions, there is no interval "
            "or test: the replies of one session are not independent.",
        )


def jackknife(value: float, left_out: np.ndarray, clusters: Clusters) -> Inference:
    """Inference on `value`, given what it becomes without each cluster in turn."""
    count, freedom = len(left_out), clusters.freedom
    error = math.sqrt((count - 1) * left_out.var())
    if error <= 1e-10 * abs(value):
        # All clusters agree to within rounding, so t would be infinite; the sign test is exact.
        return Inference(value, value, value, 0.5 ** (count - 1) if value else 1.0, 0.0)
    pulls = (left_out.mean() - left_out) / left_out.std()
    skew = (pulls**3).mean() * math.sqrt(count * (count - 1)) / (count - 2)
    below, above = (
        1 + _SKEW_WIDENS * max(side * skew, _LEAST_SKEW) / math.sqrt(freedom + 1)
        for side in (-1, 1)
    )
    margin, widening = float(stdtrit(freedom, 1 - ALPHA / 2)) * error, below if value > 0 else above
    p = 2 * float(stdtr(freedom, -abs(value) / (error * widening)))
    return Inference(value, value - margin * below, value + margin * above, p, error, widening)


def jackknife_mean(values: np.ndarray, clusters: Clusters) -> Inference:
    """The jackknife of a mean, whose leave-one-out values follow from the clusters' sums."""
    mean = float(values.mean())
    if len(clusters.sizes) < MIN_CLUSTERS:
        return Inference(mean)
    sums = np.bincount(clusters.labels, values)
    return jackknife(mean, (sums.sum() - sums) / (len(values) - clusters.sizes), clusters)


def bounded(found: Inference, bounds: Bounds, unseen: float, clusters: Clusters) -> Inference:
    """The interval within `bounds`. If all items agree, others might still differ by `unseen`."""
    spread = 0.0
    if found.error == 0 and math.isfinite(unseen):
        # So great a share of all clusters could differ, and none of them be in the sample.
        spread = unseen * (1 - (ALPHA / 2) ** (1 / len(clusters.sizes)))
    low, high = np.clip([found.low - spread, found.high + spread], *bounds)
    return found._replace(low=float(low), high=float(high))


def items_needed(values: np.ndarray, clusters: Clusters) -> float:
    """How many items of these same clusters would show, with `POWER`, that the mean is above 0.

    More items shrink only the noise within clusters, so it is infinite if they differ too much.
    Where each cluster has one item, further items are taken to be further clusters.
    """
    found, n, count = jackknife_mean(values, clusters), len(values), len(clusters.sizes)
    if math.isnan(found.error) or found.value <= 0:
        return math.nan if math.isnan(found.error) else math.inf
    sizes = np.unique(np.geomspace(MIN_CLUSTERS if n == count else count, 1e9, 4000).round())
    if n == count:
        within, between, freedom = found.error**2, 0.0, sizes - 1
    else:
        means = np.bincount(clusters.labels, values) / clusters.sizes
        variance = ((values - means[clusters.labels]) ** 2).sum() / (n - count)
        # What that variance adds to the squared error of the jackknife.
        within = variance * (count - 1) / count * (clusters.sizes / (n - clusters.sizes)).sum() / n
        between, freedom = max(found.error**2 - within, 0), np.array([clusters.freedom])
    noise = within * n / sizes + np.finfo(float).tiny
    t = stdtrit(freedom, 1 - ALPHA / 2) * found.widening
    # From one draw of items to the next both the mean and its margin vary.
    margin_variance = t**2 * noise * (1 + between / (between + noise)) / (2 * freedom)
    least_shown = t * np.sqrt(between + noise) + ndtri(POWER) * np.sqrt(noise + margin_variance)
    return float(sizes[least_shown <= found.value].min(initial=math.inf))
