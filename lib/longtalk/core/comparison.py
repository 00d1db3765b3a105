"""Conditions on the same items: each against its placebo twin, and against each other."""

import math
import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from longtalk.core.conditions import PLACEBO
from longtalk.core.jackknife import (
    ALPHA,
    SETUP,
    UNBOUNDED,
    Bounds,
    Clusters,
    Inference,
    bounded,
    find_clusters,
    item_numbers,
    items_needed,
    jackknife_mean,
    require_columns,
    require_same_setup,
    unit_of,
    warn_of_few_episodes,
)
from longtalk.errors import LongtalkError, unknown, warn

MEANS = ["mean", "low", "high", "n", "net", "net_low", "net_high", "p", "p_holm", "significant"]
PAIRS = ["against", "difference", "low", "high", "p", "p_holm", "significant", "needed", "n"]
_LOWER = re.compile(
    r"(\w+_)?(loss|perplexity|ppl|nll|error|repetition|latency|seconds|cost|gb)|ms_per_\w+"
)
_HIGHER = re.compile(
    r"(\w+_)?(pi|net|gain|positive|f1|precision|accuracy|correct|auc|overlap|rating|spearman)"
    r"|(net_)?share|consistency|coherence|engagingness|closeness|reflectiveness"
    r"|(\w+_)?(rouge|bleu|bertscore|distinct|recall(?!ed)|ndcg)[-\w@]*"
)
_ROUNDING = 0.2  # The most by which bfloat16 moves an item's loss.


@dataclass
class _Aligned:
    """One metric in one group of rows, on the items that have it under every condition."""

    group: dict[str, object]
    metric: str
    items: pd.DataFrame
    values: dict[str, np.ndarray]
    """By condition, item for item."""

    @cached_property
    def clusters(self) -> Clusters:
        return find_clusters(self.items)

    def basis(self) -> dict[str, object]:
        """The columns that say what an interval rests on."""
        counts = {"n": len(self.items), "clusters": len(self.clusters.sizes)}
        return self.group | counts | {"metric": self.metric, "clustered_by": self.clusters.level}


def compare(
    table: pd.DataFrame,
    metric: str | Sequence[str] = "pi",
    by: str | Sequence[str] | None = None,
    against: str | None = None,
    *,
    bounds: Bounds | None = None,
) -> pd.DataFrame:
    """Each condition's mean with a 95% interval, and its `net` over its placebo twin.

    table: a row for each item and condition, within each group of `by`, with the columns `episode`,
        `reply` (or `question`), `condition` and the metrics; as `measure` gives it.
    metric: the column to compare, or several.
    by: columns whose groups are compared apart, such as "budget".
    against: test the other real conditions against this one, in place of their `_placebo` twins.
    bounds: the least and the most that the metrics can be. By default 0 and 1 for any metric but
        `pi` whose values all lie between those.

    The net is the paired difference, but a net PI over a placebo is never more than the PI itself.
    Intervals and tests are clustered by episode, and `p_holm` is corrected over the whole result.

    >>> lt.compare(rows)[["condition", "mean", "net", "net_low", "net_high", "p_holm"]]
    """
    metrics, by = _as_names(metric), _as_names(by)
    columns = ["condition", "metric", *MEANS, "clusters", "clustered_by"]
    parts = _aligned(table, metrics, by, columns, crosswise=against is not None)
    warn_of_few_episodes([part.clusters for part in parts])
    conditions = pd.Index(table["condition"].unique())
    if against is not None and len(table) and against not in conditions:
        raise unknown("condition", against, map(str, conditions))
    ranges = {name: bounds or _range_of(table[name]) for name in metrics}
    rows = [p.basis() | row for p in parts for row in _means(p, against, ranges[p.metric])]
    types = dict.fromkeys(MEANS, float) | {"n": int, "clusters": int}
    result = pd.DataFrame(rows, columns=[*by, *columns]).astype(types)
    if "oracle" in table:
        result["oracle"] = result["condition"].isin(table["condition"][table["oracle"].eq(True)])
    # Within each group a condition's metrics stand together, in the order of the table.
    groups = result.groupby(by or (lambda _: 0), sort=False, dropna=False).ngroup()
    order = np.lexsort([conditions.get_indexer(result["condition"]), groups])
    return with_holm(result.iloc[order].reset_index(drop=True))


def head_to_head(
    rows: pd.DataFrame,
    metric: str = "pi",
    by: str | Sequence[str] | None = None,
    *,
    lower_is_better: bool | None = None,
) -> pd.DataFrame:
    """Each pair of conditions, net against net, on the items that all have.

    rows, metric, by: as for `compare`.
    lower_is_better: by default true of a loss, perplexity, error, repetition, time or cost.

    Returns a row for each pair, within each group of `by`, with the better one as `condition`: its
    `difference` from the other with a 95% interval, `p_holm` over all pairs, and the items `needed`
    from these episodes to detect that difference with 80% power at an uncorrected 5%. Where
    either has no placebo, the two are compared as they are, and `basis` is `raw` in place of `net`.

    >>> lt.head_to_head(rows)[["condition", "against", "difference", "p_holm", "needed"]]
    """
    by, columns = _as_names(by), ["condition", *PAIRS, "basis", "clusters", "clustered_by"]
    parts = _aligned(rows, [metric], by, columns, crosswise=True)
    warn_of_few_episodes([part.clusters for part in parts])
    sign = -1 if (direction(metric) < 0 if lower_is_better is None else lower_is_better) else 1
    bounds = _range_of(rows[metric])
    found = [part.basis() | pair for part in parts for pair in _pairs(part, sign, bounds)]
    if not found:
        raise LongtalkError("head_to_head needs two conditions or more, besides placebos.")
    table = with_holm(pd.DataFrame(found, columns=[*by, *columns]))
    if table["basis"].nunique() > 1:
        warn("A pair in which one has no placebo is compared raw, and not net against net.")
    return table


def net(rows: pd.DataFrame, condition: str) -> float:
    """A condition's net PI in these rows, as `compare` gives it, for a statistic of `estimate`.

    >>> lt.core.estimate(rows, lambda part: lt.core.net(part, "bm25"))
    """
    names = [condition, condition + PLACEBO]
    parts = _aligned(_what_is_read(rows, ["pi"])[rows["condition"].isin(names)], ["pi"], [])
    if missing := [name for name in names if not parts or name not in parts[0].values]:
        raise unknown("condition", missing[0], map(str, rows["condition"].unique()))
    return min(float(gain.mean()) for gain in _gains(parts[0], *names))


def direction(metric: str) -> int:
    """By a metric's name: 1 if higher is better, -1 if lower is, and 0 if that is not known."""
    return -1 if _LOWER.fullmatch(metric.lower()) else int(bool(_HIGHER.fullmatch(metric.lower())))


def with_holm(tests: pd.DataFrame) -> pd.DataFrame:
    """The table with `p_holm` and `significant`, from its `p`."""
    corrected = holm(tests["p"])
    return tests.assign(p=tests["p"].astype(float), p_holm=corrected, significant=corrected < ALPHA)


def holm(p: pd.Series) -> pd.Series:
    """Holm's correction. A missing p-value is no test, and stays missing."""
    # statsmodels collects garbage at each call, which takes far longer than the rest of `compare`.
    ranked = p.reset_index(drop=True).dropna().astype(float).sort_values()
    corrected = (ranked * np.arange(len(ranked), 0, -1)).cummax().clip(upper=1)
    return corrected.reindex(range(len(p))).set_axis(p.index)


def _range_of(column: pd.Series) -> Bounds:
    values = column.to_numpy(dtype=float, na_value=np.nan)
    return (0, 1) if column.name != "pi" and not ((values < 0) | (values > 1)).any() else UNBOUNDED


def _unseen(bounds: Bounds, *samples: np.ndarray) -> float:
    """How far other items might lie, if each of these samples is wholly at a bound."""
    flat = all((own == bounds[0]).all() or (own == bounds[1]).all() for own in samples)
    return bounds[1] - bounds[0] if flat else 0


def _gains(part: _Aligned, condition: str, other: str) -> list[np.ndarray]:
    """The net is the least of these samples' means, so that a placebo that harms earns nothing."""
    own = part.values[condition]
    capped = part.metric == "pi" and other == f"{condition}{PLACEBO}"
    return [own - part.values[other], *([own] if capped else [])]


def _means(part: _Aligned, against: str | None, bounds: Bounds) -> Iterator[dict[str, object]]:
    values, clusters, span = part.values, part.clusters, bounds[1] - bounds[0]
    # Distinct over a corpus is one number copied into every row. Its lack of spread is no
    # evidence of precision: only `estimate`, which sees the texts, can give it an interval.
    copied = "distinct" in part.metric and all((own == own[0]).all() for own in values.values())

    def infer(sample: np.ndarray, limits: Bounds, unseen: float) -> Inference:
        found = Inference(sample[0]) if copied else jackknife_mean(sample, clusters)
        return bounded(found, limits, unseen, clusters)

    for condition, own in values.items():
        mean = infer(own, bounds, _unseen(bounds, own))
        row = {"condition": condition, "mean": mean.value, "low": mean.low, "high": mean.high}
        twin = f"{condition}{PLACEBO}" if against is None else against
        if twin in values and twin != condition and not str(condition).endswith(PLACEBO):
            unseen = _unseen(bounds, own, values[twin])
            found = [infer(gain, (-span, span), unseen) for gain in _gains(part, condition, twin)]
            row["net"], row["net_low"], row["net_high"] = np.min(found, axis=0)[:3]
            # One condition twice, as at a budget of 0, gives no test to correct for.
            row["p"] = math.nan if (own == values[twin]).all() else max(one.p for one in found)
        yield row


def _pairs(part: _Aligned, sign: int, bounds: Bounds) -> Iterator[dict[str, object]]:
    """One net beats another if each of its own `_gains` beats some one of the other's."""
    values, clusters = part.values, part.clusters
    for pair in combinations((name for name in values if not name.endswith(PLACEBO)), 2):
        twinned = all(name + PLACEBO in values for name in pair)
        gains = {n: _gains(part, n, n + PLACEBO) if twinned else [values[n]] for n in pair}
        nets = {name: min(gain.mean() for gain in gains[name]) for name in pair}
        better, worse = sorted(pair, key=lambda name: -sign * nets[name])
        gaps = np.array([[ours - theirs for theirs in gains[worse]] for ours in gains[better]])
        unseen = _unseen(bounds, *(values[n + t] for n in pair for t in ("", PLACEBO * twinned)))
        found = [
            [bounded(jackknife_mean(gap, clusters), UNBOUNDED, unseen, clusters) for gap in row]
            for row in gaps
        ]
        mean, low, high, p = np.moveaxis(np.array(found), -1, 0)[:4]
        p[(sign * mean <= 0) & ~np.isnan(p)] = 1
        needed = np.apply_along_axis(items_needed, -1, sign * gaps, clusters)
        difference = nets[better] - nets[worse]
        yield {
            "condition": better,
            "against": worse,
            "difference": difference,
            "low": low.min(axis=0).max(),
            "high": high.max(axis=1).min(),
            # One condition under two names gives no test to correct for.
            "p": p.max(axis=0).min() if difference or gaps[0, 0].any() else math.nan,
            "needed": needed.max(axis=0).min(),
            "basis": "net" if twinned else "raw",
        }


def _aligned(
    table: pd.DataFrame,
    metrics: list[str],
    by: list[str],
    taken: Container[str] = (),
    crosswise: bool = False,
) -> list[_Aligned]:
    """The table's checked values, ready for paired tests. A warning counts what that leaves out.

    `taken` are the result's columns. `crosswise`, conditions will be tested against each other.
    """
    if clashes := [name for name in by if name in taken]:
        raise LongtalkError(f"Cannot group by {clashes[0]!r}: the result has such a column.")
    unit = unit_of(table)
    if not metrics:
        raise LongtalkError("Name at least one metric.")
    require_columns(table, ["condition"], filled=True)
    require_columns(table, [*metrics, *by])
    table = _what_is_read(table, [*metrics, *by])
    table = table.assign(**{name: _numbers(table[name]) for name in metrics})
    parts, losses = [], []
    for key, rows in table.groupby(by, sort=False, dropna=False) if by else [((), table)]:
        group = dict(zip(by, key, strict=True))
        items, conditions, cells = _grid(rows, unit)
        require_same_setup(rows, with_budget=True)
        _require_same_baseline(rows, cells[0], crosswise and "pi" in metrics)
        for name in metrics:
            values = np.full((len(items), len(conditions)), np.nan)
            values[cells] = rows[name]
            # A condition with no value at all takes no part, nor do the items that it alone has.
            counts = (~np.isnan(values)).sum(axis=0)
            if not len(present := np.flatnonzero(counts)):
                continue
            common = ~np.isnan(values[:, present]).any(axis=1)
            if common.sum() < (asked := len(np.unique(cells[0][counts[cells[1]] > 0]))):
                where = "".join(f", {column} {value}" for column, value in group.items())
                fewest = present[counts[present].argmin()]
                losses.append(
                    f"For {name}{where}, {common.sum()} of {asked} are left "
                    f"({conditions[fewest]} has the fewest, {counts[fewest]})"
                )
            if common.any():
                columns = {conditions[column]: values[common, column] for column in present}
                parts.append(_Aligned(group, name, items[common], columns))
    if losses:
        listed = "; ".join(losses[:3]) + (f"; and {len(losses) - 3} more" if losses[3:] else "")
        if not parts:
            raise LongtalkError(f"No {unit} has a value under every condition. {listed}.")
        rule = f"A {unit} counts only if it has a value under every condition."
        warn(f"{rule} {listed}.", note=True)
    return parts


def _require_same_baseline(rows: pd.DataFrame, item: np.ndarray, crosswise: bool) -> None:
    """Refuse what rows that state no setup, or a difference of two PIs, would hide."""
    mixed = len(np.unique(rows.filter(regex=f"^{SETUP}").isna().to_numpy().all(axis=1))) > 1
    if mixed and "budget" in rows and rows["budget"].notna().any():
        raise LongtalkError(
            "Some of these rows do not state their setup, like those of longtalk 0.2, which "
            "filled a budget by another rule. Measure their conditions again."
        )
    if "base_loss" in rows and (crosswise or mixed):
        losses = rows["base_loss"].groupby(item)
        if (losses.max() - losses.min() > _ROUNDING).any():
            raise LongtalkError(
                "These conditions were scored with different models, contexts or items: an item's "
                "base_loss differs between them. Measure them in one call, with one `baseline`."
            )


def _as_names(names: str | Sequence[str] | None) -> list[str]:
    """One name, several or none, as a list."""
    if names is None:
        return []
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))


def _numbers(column: pd.Series) -> np.ndarray:
    try:
        values = column.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise LongtalkError(f"Metric {column.name!r} must hold numbers: {error}.") from error
    if infinite := np.isinf(values).sum():
        raise LongtalkError(f"Metric {column.name!r} is infinite in {infinite} rows.")
    return values


def _what_is_read(table: pd.DataFrame, more: list[str]) -> pd.DataFrame:
    """Taking rows from a table copies all their columns, and most of those hold text."""
    read = {"episode", "reply", "question", "session", "condition", "budget", "base_loss", *more}
    return table[[name for name in table if name in read or str(name).startswith(SETUP)]]


def _grid(rows: pd.DataFrame, unit: str) -> tuple[pd.DataFrame, list[str], tuple[np.ndarray, ...]]:
    """The distinct items, the distinct conditions, and each row's place among both."""
    item = item_numbers(rows, unit)
    condition, conditions = pd.factorize(rows["condition"])
    if (repeated := pd.Index(item * len(conditions) + condition).duplicated()).any():
        first = rows[repeated].iloc[0][["condition", "episode", unit]]
        raise LongtalkError(
            f"{repeated.sum()} rows repeat a {unit} under the same condition, first "
            f"{first.to_dict()}. Pass the column that tells them apart as `by`."
        )
    items = rows.filter(["episode", "session", unit]).iloc[np.unique(item, return_index=True)[1]]
    return items, list(conditions), (item, condition)
