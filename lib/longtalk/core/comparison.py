"""Means of conditions on the same replies, each tested against its placebo twin."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from longtalk.core.clusters import Clusters, fallback_note, find_clusters, require_columns, unit_of
from longtalk.core.conditions import PLACEBO
from longtalk.core.jackknife import ALPHA, Inference, jackknife_mean
from longtalk.errors import LongtalkError, unknown, warn

COLUMNS = [
    *("condition", "metric", "mean", "low", "high", "n"),
    *("net", "net_low", "net_high", "p", "p_holm", "significant"),
    *("clusters", "clustered_by"),
]
Bounds = tuple[float, float]


class Aligned(NamedTuple):
    """One metric in one group of rows, on the items that have it under every condition."""

    group: dict[str, Any]
    metric: str
    values: dict[str, np.ndarray]
    """By condition, item for item."""
    clusters: Clusters

    @property
    def basis(self) -> dict[str, Any]:
        """The columns that say what an interval rests on."""
        sizes = self.clusters.sizes
        return {"n": int(sizes.sum()), "clusters": len(sizes), "clustered_by": self.clusters.level}


def compare(
    table: pd.DataFrame,
    metric: str | Sequence[str] = "pi",
    by: str | Sequence[str] | None = None,
    against: str | None = None,
    *,
    bounds: Bounds | None = None,
) -> pd.DataFrame:
    """Each condition's mean with a 95% interval, and its paired difference from its twin, `net`.

    table: a row for each item and condition, within each group of `by`, with the columns `episode`,
        `reply` (or `question`), `condition` and the metrics; as `measure` gives it.
    metric: the column to compare, or several.
    by: columns whose groups are compared apart, such as "budget".
    against: test the other real conditions against this one, in place of their `_placebo` twins.
    bounds: the least and the most that the metrics can be. By default 0 and 1 for any metric but
        `pi` whose values all lie between those.

    Intervals and tests are clustered by episode, and `p_holm` is corrected over the whole result.

    >>> lt.compare(rows)[["condition", "mean", "net", "net_low", "net_high", "p_holm"]]
    """
    parts = aligned(table, as_names(metric), by, against)
    ranges = {name: bounds or _range_of(table[name]) for name in as_names(metric)}
    rows = [part.group | row for part in parts for row in _rows(part, against, ranges[part.metric])]
    result = pd.DataFrame(rows, columns=[*as_names(by), *COLUMNS])
    numbers = ["mean", "low", "high", "net", "net_low", "net_high"]
    result = result.astype(dict.fromkeys(numbers, float) | {"n": int, "clusters": int})
    # Within each group a condition's metrics stand together, in the order of the table.
    groups = result.groupby(as_names(by) or (lambda _: 0), sort=False, dropna=False).ngroup()
    conditions = pd.Index(table["condition"].unique()).get_indexer(result["condition"])
    return with_holm(result.iloc[np.lexsort([conditions, groups])].reset_index(drop=True))


def aligned(
    table: pd.DataFrame,
    metrics: list[str],
    by: str | Sequence[str] | None,
    against: str | None = None,
) -> list[Aligned]:
    """The table's values, ready for paired tests. Warnings count what that leaves out."""
    by, unit = as_names(by), unit_of(table)
    _check(table, unit, metrics, by, against)
    table = table.assign(**{name: _numbers(table[name]) for name in metrics})
    parts, losses = [], []
    for key, rows in table.groupby(by, sort=False, dropna=False) if by else [((), table)]:
        group = dict(zip(by, key, strict=True))
        for name in metrics:
            items, values = _side_by_side(rows, unit, name)
            common = values.notna().all(axis="columns").to_numpy()
            if not common.all():
                losses.append(_loss(name, group, values, common.sum()))
            if common.any():
                columns = {condition: own.to_numpy()[common] for condition, own in values.items()}
                parts.append(Aligned(group, name, columns, find_clusters(items[common], unit)))
    if losses:
        listed = "; ".join(losses[:3]) + (f"; and {len(losses) - 3} more" if losses[3:] else "")
        if not parts:
            raise LongtalkError(f"No {unit} has a value under every condition. {listed}.")
        rule = f"A {unit} counts only if it has a value under every condition."
        warn(f"{rule} {listed}.", note=True, about_table=True)
    if note := fallback_note(part.clusters.level for part in parts):
        warn(note, about_table=True)
    return parts


def with_holm(tests: pd.DataFrame) -> pd.DataFrame:
    """The table with `p_holm` and `significant`, from its `p`."""
    corrected = holm(tests["p"])
    return tests.assign(p=tests["p"].astype(float), p_holm=corrected, significant=corrected < ALPHA)


def net_as_mean(means: pd.DataFrame) -> pd.DataFrame:
    """`compare`'s rows, with each paired difference where plots and summaries look for a mean."""
    return means.assign(mean=means["net"], low=means["net_low"], high=means["net_high"])


def holm(p: pd.Series) -> pd.Series:
    """Holm's correction. A missing p-value is no test, and stays missing."""
    # statsmodels collects garbage at each call, which takes far longer than the rest of `compare`.
    ranked = p.reset_index(drop=True).dropna().astype(float).sort_values()
    corrected = (ranked * np.arange(len(ranked), 0, -1)).cummax().clip(upper=1)
    return corrected.reindex(range(len(p))).set_axis(p.index)


def as_names(names: str | Sequence[str] | None) -> list[str]:
    """One name, several or none, as a list."""
    if names is None:
        return []
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))


def _check(
    table: pd.DataFrame, unit: str, metrics: list[str], by: list[str], against: str | None
) -> None:
    if not metrics:
        raise LongtalkError("Name at least one metric.")
    require_columns(table, ["condition"], filled=True)
    require_columns(table, [*metrics, *by])
    if clashes := [name for name in by if name in COLUMNS]:
        raise LongtalkError(
            f"Cannot group by {clashes[0]!r}: the result has a column of that name."
        )
    conditions = set(table["condition"].unique())
    if against is not None and conditions and against not in conditions:
        raise unknown("condition", against, map(str, conditions))
    keys = table[as_names([*by, "condition", "episode", unit])]
    if len(repeats := keys[keys.duplicated()]):
        raise LongtalkError(
            f"{len(repeats)} rows repeat a {unit} under the same condition, first "
            f"{repeats.iloc[0].to_dict()}. Pass the column that tells them apart as `by`."
        )


def _range_of(column: pd.Series) -> Bounds:
    values = _numbers(column)
    is_share = column.name != "pi" and not ((values < 0) | (values > 1)).any()
    return (0, 1) if is_share else (-math.inf, math.inf)


def _numbers(column: pd.Series) -> np.ndarray:
    try:
        values = column.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise LongtalkError(f"Metric {column.name!r} must hold numbers: {error}.") from error
    if infinite := np.isinf(values).sum():
        raise LongtalkError(f"Metric {column.name!r} is infinite in {infinite} rows.")
    return values


def _side_by_side(group: pd.DataFrame, unit: str, metric: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The distinct replies, and row for row their values under each condition that has any."""
    group = group[group["condition"].isin(group["condition"][group[metric].notna()])]
    replies = group.drop_duplicates(["episode", unit])
    row = group.groupby(["episode", unit], sort=False).ngroup().to_numpy()
    column, conditions = pd.factorize(group["condition"])
    values = np.full((len(replies), len(conditions)), np.nan)
    values[row, column] = group[metric]
    return replies, pd.DataFrame(values, columns=list(conditions))


def _loss(metric: str, place: dict[str, Any], values: pd.DataFrame, kept: int) -> str:
    where = "".join(f", {name} {value}" for name, value in place.items())
    counts = values.count()
    return (
        f"For {metric}{where}, {kept} of {len(values)} are left "
        f"({counts.idxmin()} has the fewest, {counts.min()})"
    )


def _rows(part: Aligned, against: str | None, bounds: Bounds) -> Iterator[dict[str, Any]]:
    (least, most), values = bounds, part.values
    # Distinct over a corpus is one number copied into every row. Its lack of spread is no
    # evidence of precision: only `estimate`, which sees the texts, can give it an interval.
    copied = "distinct" in part.metric and all((own == own[0]).all() for own in values.values())
    # Where every item is at a bound, this share of all clusters could still be at the other one.
    unseen = (most - least) * (1 - (ALPHA / 2) ** (1 / len(part.clusters.sizes)))

    def at_a_bound(own: np.ndarray) -> bool:
        return math.isfinite(unseen) and bool((own == least).all() or (own == most).all())

    def infer(sample: np.ndarray, flat: bool, lowest: float, highest: float) -> Inference:
        found = Inference(sample[0]) if copied else jackknife_mean(sample, part.clusters)
        spread = unseen if flat else 0
        low, high = np.clip([found.low - spread, found.high + spread], lowest, highest)
        return found._replace(low=low, high=high)

    for condition, own in values.items():
        mean = infer(own, at_a_bound(own), least, most)
        row = {"condition": condition, "metric": part.metric, "mean": mean.value}
        row |= {"low": mean.low, "high": mean.high}
        twin = f"{condition}{PLACEBO}" if against is None else against
        if twin in values and twin != condition and not str(condition).endswith(PLACEBO):
            flat = at_a_bound(own) and at_a_bound(values[twin])
            net = infer(own - values[twin], flat, least - most, most - least)
            # One condition twice, as at a budget of 0, gives no test to correct for.
            p = math.nan if (own == values[twin]).all() else net.p
            row |= {"net": net.value, "net_low": net.low, "net_high": net.high, "p": p}
        yield row | part.basis
