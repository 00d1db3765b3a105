"""Putting conditions side by side, item for item, and refusing rows that cannot be compared."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from longtalk.errors import LongtalkError, unknown, warn

SETUP = "setup_"
"""The prefix of the columns that say how a row was made."""
_ROUNDING = 0.2  # The most by which bfloat16 moves an item's loss.


class Aligned(NamedTuple):
    """One metric in one group of rows, on the items that have it under every condition."""

    group: dict[str, Any]
    metric: str
    items: pd.DataFrame
    values: dict[str, np.ndarray]
    """By condition, item for item."""


def aligned(table: pd.DataFrame, metrics: list[str], by: list[str]) -> list[Aligned]:
    """The table's values, ready for paired tests. A warning counts what that leaves out."""
    unit = unit_of(table)
    if not metrics:
        raise LongtalkError("Name at least one metric.")
    require_columns(table, ["condition"], filled=True)
    require_columns(table, [*metrics, *by])
    keys = table[as_names([*by, "condition", "episode", unit])]
    if len(repeats := keys[keys.duplicated()]):
        raise LongtalkError(
            f"{len(repeats)} rows repeat a {unit} under the same condition, first "
            f"{repeats.iloc[0].to_dict()}. Pass the column that tells them apart as `by`."
        )
    table = table.assign(**{name: _numbers(table[name]) for name in metrics})
    parts, losses = [], []
    for key, rows in table.groupby(by, sort=False, dropna=False) if by else [((), table)]:
        group = dict(zip(by, key, strict=True))
        for name in metrics:
            items, values = _side_by_side(rows, unit, name)
            common = values.notna().all(axis="columns").to_numpy()
            if not common.all():
                where, counts = "".join(f", {k} {v}" for k, v in group.items()), values.count()
                losses.append(
                    f"For {name}{where}, {common.sum()} of {len(values)} are left "
                    f"({counts.idxmin()} has the fewest, {counts.min()})"
                )
            if common.any():
                columns = {condition: own.to_numpy()[common] for condition, own in values.items()}
                parts.append(Aligned(group, name, items[common], columns))
    if losses:
        listed = "; ".join(losses[:3]) + (f"; and {len(losses) - 3} more" if losses[3:] else "")
        if not parts:
            raise LongtalkError(f"No {unit} has a value under every condition. {listed}.")
        rule = f"A {unit} counts only if it has a value under every condition."
        warn(f"{rule} {listed}.", note=True)
    return parts


def require_same_setup(table: pd.DataFrame, by: list[str], same_baseline: bool) -> None:
    """Refuse rows in which, within a group of `by`, one item was measured under two setups.

    `same_baseline` also asks for the same loss with nothing recalled, as a difference of PIs does.
    """
    table = table.reset_index(drop=True)
    item = table.groupby(as_names([*by, "episode", unit_of(table)]), dropna=False).ngroup()
    # A missing budget says that there was none. Any other missing setting is only unknown.
    budgets = table.filter(["budget"]).astype(object).fillna("none")
    settings = table.filter(regex=f"^{SETUP}")
    for column, values in [*budgets.items(), *settings.items()]:
        if len(unlike := item[values.groupby(item).transform("nunique") > 1]):
            sides = table["condition"].groupby(values[item == unlike.iloc[0]], sort=False).first()
            listed = ", and ".join(f"{name} has {value!r}" for value, name in sides.items())
            raise LongtalkError(
                f"These conditions differ in {str(column).removeprefix(SETUP)}: {listed}. "
                f"Measure them alike, or compare them apart with by={column!r}."
            )
    mixed = settings.isna().all(axis="columns").groupby(item).transform("nunique") > 1
    if "budget" in table and table["budget"][mixed].notna().any():
        raise LongtalkError(
            "Some of these rows do not state their setup, like those of longtalk 0.2, which "
            "filled a budget by another rule. Measure their conditions again."
        )
    if "base_loss" in table and (same_baseline or mixed.any()):
        losses = table["base_loss"].groupby(item)
        if (losses.max() - losses.min() > _ROUNDING).any():
            raise LongtalkError(
                "These conditions were scored with different models, contexts or items: an item's "
                "base_loss differs between them. Measure them in one call, with one `baseline`."
            )


def require_columns(table: pd.DataFrame, names: Iterable[str], filled: bool = False) -> None:
    for name in names:
        if name not in table.columns:
            raise unknown("column", name, map(str, table.columns))
        if filled and (gaps := table[name].isna().sum()):
            raise LongtalkError(f"Column {name!r} is empty in {gaps} of {len(table)} rows.")


def unit_of(table: pd.DataFrame) -> str:
    """The column that, together with `episode`, says what a row was measured on."""
    if not isinstance(table, pd.DataFrame):
        raise LongtalkError(f"The table must be a DataFrame, not {type(table).__name__}.")
    for unit in ("reply", "question"):
        if unit in table.columns:
            require_columns(table, ["episode", unit], filled=True)
            return unit
    raise LongtalkError("The table needs a 'reply' or a 'question' column of ids.")


def as_names(names: str | Sequence[str] | None) -> list[str]:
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


def _side_by_side(group: pd.DataFrame, unit: str, metric: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The distinct items, and row for row their values under each condition that has any."""
    group = group[group["condition"].isin(group["condition"][group[metric].notna()])]
    items = group.drop_duplicates(["episode", unit])
    row = group.groupby(["episode", unit], sort=False).ngroup().to_numpy()
    column, conditions = pd.factorize(group["condition"])
    values = np.full((len(items), len(conditions)), np.nan)
    values[row, column] = group[metric]
    return items, pd.DataFrame(values, columns=list(conditions))
