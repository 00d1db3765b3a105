"""A table as a paper sets it: estimates with their intervals, tests marked, the best in bold.

It goes by the columns' names, as `compare` and `head_to_head` give them.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from longtalk.core import direction
from longtalk.core.conditions import PLACEBO
from longtalk.dialogue import one_line
from longtalk.report.names import are_oracles, heading, label

_SAID_ONCE = {"n": "n = {:,}.", "clustered_by": "Clustered by {}.", "basis": "Differences are {}."}
"""Columns that go to the note if every row has the same value."""


class Typeset(NamedTuple):
    cells: pd.DataFrame
    """Text, under headings in words."""
    bold: np.ndarray
    note: str


def typeset(table: pd.DataFrame) -> Typeset:
    """`low` and `high` become the interval of the column before them, and `X_low` and `X_high`
    that of `X`. A placebo's row becomes a column beside its twin. `p_holm` marks what it tested.
    """
    table = _with_placebos_beside(table.reset_index(drop=True))
    if "p_holm" in table and table["p_holm"].isna().all():
        table = table.drop(columns=["p", "p_holm", "significant"], errors="ignore")
    if "net" in table and table["net"].isna().all():
        table = table.drop(columns=["net", "net_low", "net_high"], errors="ignore")
    ends = {name: (f"{name}_low", f"{name}_high") for name in table if f"{name}_low" in table}
    if {"low", "high"} <= set(table.columns[1:]):
        ends[table.columns[table.columns.get_loc("low") - 1]] = "low", "high"
    once = [name for name in _SAID_ONCE if name in table and table[name].nunique(False) == 1]
    hidden = {*once, "oracle", "significant", "clusters", *(e for p in ends.values() for e in p)}
    hidden |= {"p"} if "p_holm" in table else set()
    headings = {name: heading(name) for name in table}
    if {"metric", "mean"} <= set(table) and table["metric"].nunique() == 1:
        headings["mean"] = heading(table["metric"].iloc[0])
        hidden.add("metric")

    shown = [name for name in table if name not in hidden]
    cells = pd.DataFrame(
        {name: _texts(table, name, ends.get(name)) for name in shown}, dtype=object
    )
    bold, notes = np.zeros(cells.shape, dtype=bool), []
    if ends and {"p_holm", "clustered_by"} & set(table):
        notes.append("Brackets: 95% intervals.")
    tested = next((name for name in ("net", "difference", "mean") if name in shown), None)
    if tested and "significant" in table and (stars := table["significant"].eq(True)).any():
        cells.loc[stars, tested] += "*"
        notes.append("* Holm-corrected p < 0.05.")
    if tested and (best := _best(table, tested)):
        bold[best, shown.index(tested)] = True
        notes.append("Bold: the best, oracles aside; not a test.")
    notes += [_SAID_ONCE[name].format(table[name].iloc[0]) for name in once]
    return Typeset(cells.set_axis([headings[n] for n in shown], axis=1), bold, " ".join(notes))


def _groups(table: pd.DataFrame) -> list[str]:
    """The columns within which conditions are compared. `compare` puts its `by` first."""
    by = table.columns[: table.columns.get_loc("condition")]
    return list(dict.fromkeys([*by, *table.columns.intersection(["metric"])]))


def _with_placebos_beside(table: pd.DataFrame) -> pd.DataFrame:
    if not {"condition", "mean", "low", "high", "net"} <= set(table) or "placebo" in table:
        return table
    keys, is_placebo = [*_groups(table), "condition"], table["condition"].str.endswith(PLACEBO)
    own, twins = table[~is_placebo], table.loc[is_placebo, [*keys, "mean", "low", "high"]]
    twins["condition"] = twins["condition"].str.removesuffix(PLACEBO)
    if twins.empty or len(twins.merge(own, on=keys)) != len(twins):
        return table
    moved = ["placebo", "placebo_low", "placebo_high"]
    joined = own.merge(twins.set_axis([*keys, *moved], axis=1), "left", keys)
    place = table.columns.get_loc("high") + 1
    return joined[[*table.columns[:place], *moved, *table.columns[place:]]]


def _texts(table: pd.DataFrame, name: str, ends: tuple[str, str] | None) -> list[str]:
    values = table[name].infer_objects()
    if values.dtype.kind not in "iuf":
        words = {"condition": label, "against": label, "metric": heading}.get(name, str)
        return [
            _word(cell) if not isinstance(cell, str) else words(one_line(cell)) for cell in values
        ]
    values = values.astype(float)
    if name in ("p", "p_holm"):
        return ["<0.001" if p < 0.001 else _number(p, 3) for p in values]
    # Estimates of one measure are read against each other, so they share their decimals.
    measures = table["metric"] if ends and "metric" in table else np.zeros(len(table))
    places = values.groupby(measures, dropna=False).transform(_decimals).astype(int)
    texts = [*map(_number, values, places)]
    for row, (low, high) in enumerate(table[list(ends)].to_numpy(float) if ends else ()):
        if texts[row] and not math.isnan(low):
            texts[row] += f" [{_number(low, places[row])}, {_number(high, places[row])}]"
    return texts


def _word(cell: object) -> str:
    if isinstance(cell, float):
        return _number(cell, _decimals(pd.Series([cell])))
    return {"True": "yes", "False": "no", "None": "", "<NA>": ""}.get(str(cell), str(cell))


def _decimals(values: pd.Series) -> int:
    sizes = values[np.isfinite(values) & (values != 0)].abs()
    if (sizes == sizes.round()).all() or (usual := sizes.quantile(0.5, "lower")) >= 1000:
        return 0
    return 1 if usual >= 100 else 2 if usual >= 1 else max(3, 1 - math.floor(np.log10(sizes.max())))


def _number(value: float, decimals: int) -> str:
    """A small negative value keeps its sign, which tells whether an interval holds 0."""
    text = format(value + 0.0, ".1e" if decimals > 6 else f".{decimals}f")
    return text.replace("nan", "").replace("-", "−").replace("inf", "∞")


def _best(table: pd.DataFrame, name: str) -> list[int]:
    """The rows with the best value of their group, among real conditions on the same items."""
    if not {"condition", "metric", "n"} <= set(table) or "against" in table:
        return []
    real = table[~are_oracles(table) & ~table["condition"].str.endswith(PLACEBO)]
    best = []
    for _, group in real.dropna(subset=name).groupby(_groups(table)):
        merit = group[name] * direction(group["metric"].iloc[0])
        fair = group["n"].nunique() == 1 and group["condition"].is_unique
        # A net must also be a gain, since what it is a gain over has no row.
        if fair and merit.nunique() > 1 and (name != "net" or merit.max() > 0):
            best += list(merit.index[merit == merit.max()])
    return best
