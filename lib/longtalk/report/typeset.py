"""A table as a paper sets it: estimates with their intervals, the best in bold, tests marked.

It goes by the columns' names, as `compare` and `head_to_head` give them, and by each cell's text.
So a table that is read from its CSV is set exactly as the one that was saved.
"""

import math
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from longtalk.core.conditions import PLACEBO
from longtalk.core.jackknife import ALPHA
from longtalk.dialogue import one_line
from longtalk.report import names

_CONDITIONS = ("condition", "system", "against")
_GROUPS = (
    *("basis", "category", "check", "gain", "group", "kind", "label", "measure", "module"),
    *("operation", "panel", "part", "prompt", "replies", "signal", "source", "split", "verdict"),
    "workload",
)
"""Columns of identifiers. The text of any other is the user's, and is left as it is."""
_SAID_ONCE = {
    "n": "n = {}.",
    "clusters": "{} clusters.",
    "clustered_by": "Clustered by {}.",
    "basis": "Differences are {}.",
    "caveat": "{}",
}
"""Columns that go to the note if every row has the same value."""
_TOO_MANY_DECIMALS = 7
"""The decimals from which a number is written as a power of ten."""


@dataclass(frozen=True)
class Cell:
    text: str
    interval: str = ""
    best: bool = False
    significant: bool = False


@dataclass(frozen=True)
class Column:
    heading: str
    cells: list[Cell]
    numeric: bool

    @property
    def has_intervals(self) -> bool:
        return any(cell.interval for cell in self.cells)


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    blocks: dict[int, str]
    """The heading of each block of rows, by the place of its first row."""
    note: str

    @property
    def rows(self) -> list[tuple[Cell, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))


def typeset(frame: pd.DataFrame) -> Table:
    """The cells and the note of `frame`, which has one row of headings and no index to show.

    `low` and `high` become the interval of `mean` or `difference`, and `X_low` and `X_high` that of
    `X`. A placebo's row becomes a column beside its twin. `p_holm` marks what it tested. `metric`
    and the columns before `condition` head groups of rows, and those in `_SAID_ONCE` go to the
    note.
    """
    table = _typed(frame)
    keys = _group_columns(table)
    table = _with_placebos_beside(_without_repeats(table), keys)
    group = table.groupby(keys, sort=False, dropna=False).ngroup() if keys else _zeros(table)
    # Rows that are compared with each other stand together, under what they have in common.
    headed = [key for key in keys if key != "metric" or table[key].nunique() > 1]
    if not headed or 2 * group.nunique() > len(table):
        headed = []
    else:
        order = group.sort_values(kind="stable").index
        table, group = (part.loc[order].reset_index(drop=True) for part in (table, group))

    bounds, tested = _bounds(table), _tested(table)
    once = [name for name in _SAID_ONCE if name in table and _said_once(table, name)]
    hidden = {*headed, *once, *(name for pair in bounds.values() for name in pair)}
    if tested:
        hidden |= {"p", "significant"}
    headings = {name: names.heading(name.rstrip()) for name in table}
    if "mean" in table and "metric" not in table:
        headings["mean"] = "Mean"
    if "metric" in keys and {"mean", "net"} & set(table) and table["metric"].nunique() == 1:
        measure = names.measure_label(metric := table["metric"].iloc[0])
        if "mean" in table:
            headings["mean"] = measure
        else:
            headings["net"] = measure if metric == "net" else f"Net {measure}"
        hidden.add("metric")

    columns = []
    for name in (name for name in table if name not in hidden):
        if _is_numeric(table[name]):
            cells = _number_cells(table, name, bounds, group, tested)
        else:
            cells = [Cell(_words(name, cell)) for cell in table[name]]
        columns.append(Column(headings[name], cells, _reads_as_numbers(cells)))
    blocks = {
        place: " · ".join(_block_name(table, key, place) for key in headed)
        for place in (group.drop_duplicates().index if headed else ())
    }
    return Table(columns, blocks, _note(table, columns, once, by_block=group.nunique() > 1))


def _typed(frame: pd.DataFrame) -> pd.DataFrame:
    """Each column as numbers, if all its cells are written as Python writes them, or as text."""
    columns: dict[str, pd.Series] = {}
    for name, column in frame.items():
        cells = ["" if pd.api.types.is_scalar(c) and pd.isna(c) else str(c) for c in column.array]
        numeric = name not in (*_CONDITIONS, "metric") and all(map(_is_number, filter(None, cells)))
        while name in columns:
            name += " "  # A heading may stand twice.
        text = pd.Series(cells, dtype=object)
        columns[name] = text.mask(text == "").astype(float) if numeric else text.map(one_line)
    return pd.DataFrame(columns)


def _is_number(text: str) -> bool:
    # An id such as 007 or 1.10, or one too long for a float, stays as it is.
    if re.fullmatch(r"-?(0|[1-9]\d{0,14})|-?inf", text):
        return True
    return bool(re.fullmatch(r"-?\d[\d.e+-]*", text)) and _float_text(text) == text


def _float_text(text: str) -> str:
    try:
        return repr(float(text))
    except ValueError:
        return ""


def _is_numeric(column: pd.Series) -> bool:
    return column.dtype == float


def _filled(column: pd.Series) -> bool:
    return bool((column.notna() & (column != "")).any())


def _zeros(table: pd.DataFrame) -> pd.Series:
    return pd.Series(0, table.index)


def _condition_column(table: pd.DataFrame) -> str | None:
    """The column that names each row's condition."""
    return next((name for name in _CONDITIONS[:2] if name in table), None)


def _group_columns(table: pd.DataFrame) -> list[str]:
    """The columns that part the rows into groups. `compare` puts its `by` before the condition."""
    if (who := _condition_column(table)) is None:
        return []
    before = list(table)[: list(table).index(who)]
    return list(dict.fromkeys([*before, *(name for name in ("panel", "metric") if name in table)]))


def _without_repeats(table: pd.DataFrame) -> pd.DataFrame:
    """Less the columns of `compare` that say nothing: unused tests, and nets copied to the mean."""
    nets, tests = ["net", "net_low", "net_high"], ["p", "p_holm", "significant"]
    if {*nets, "mean"} <= set(table) and _is_numeric(table["net"]):
        if table["net"].isna().all():
            table = table.drop(columns=nets)
        elif table["mean"].equals(table["net"]):
            table = table.drop(columns=["mean", "low", "high"], errors="ignore")
            if who := _condition_column(table):
                table = table[table["net"].notna() | ~table[who].map(names.is_placebo)]
    if "p_holm" in table and table["p_holm"].isna().all():
        table = table.drop(columns=tests, errors="ignore")
    return table.reset_index(drop=True)


def _with_placebos_beside(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Each placebo's estimate in a column of its twin's row, if that loses nothing."""
    who, estimates = _condition_column(table), _bounds(table)
    name = next((name for name in estimates if estimates[name] == ("low", "high")), None)
    if not (who and name) or "placebo" in table or table.duplicated([*keys, who]).any():
        return table
    placebo = table[who].map(names.is_placebo).astype(bool)
    twins = table.assign(**{who: table[who].str.removesuffix(PLACEBO)})[placebo]
    moved = {name: "placebo", "low": "placebo_low", "high": "placebo_high"}
    # A twin is joined on every value that it has, so one that differs in any finds no row.
    own = twins.drop(columns=[*moved, "significant"], errors="ignore")
    shared = [column for column in own if column in keys or _filled(own[column])]
    if twins.empty or len(twins.merge(table[~placebo], on=shared)) < len(twins):
        return table
    joined = table[~placebo].merge(twins[[*shared, *moved]].rename(columns=moved), "left", shared)
    place = list(table).index("high") + 1
    return joined[[*table.columns[:place], *moved.values(), *table.columns[place:]]]


def _bounds(table: pd.DataFrame) -> dict[str, tuple[str, str]]:
    """For each estimate, the columns of its interval. A plain `low` follows its estimate."""
    order = list(table)
    found = {name: (f"{name}_low", f"{name}_high") for name in order}
    if "low" in order[1:]:
        named = [name for name in ("mean", "difference") if name in order]
        found[named[0] if named else order[order.index("low") - 1]] = ("low", "high")
    return {
        name: pair
        for name, pair in found.items()
        if name != "n" and all(part in table and _is_numeric(table[part]) for part in (name, *pair))
    }


def _tested(table: pd.DataFrame) -> str | None:
    """The column that `p_holm` speaks of, and so carries its marks."""
    if "p_holm" not in table or not _is_numeric(table["p_holm"]):
        return None
    return next(name for name in ("net", "difference", "mean", "p_holm") if name in table)


def _said_once(table: pd.DataFrame, name: str) -> bool:
    return _condition_column(table) is not None and table[name].nunique(dropna=False) == 1


def _number_cells(
    table: pd.DataFrame,
    name: str,
    bounds: dict[str, tuple[str, str]],
    group: pd.Series,
    tested: str | None,
) -> list[Cell]:
    values = table[name]
    marked = table["p_holm"] < ALPHA if name == tested else _zeros(table).astype(bool)
    if name in ("p", "p_holm"):
        texts = ["<0.001" if 0 <= p < 0.001 else _number(p, 3) for p in values]
        return [Cell(text, significant=mark) for text, mark in zip(texts, marked, strict=True)]
    # Estimates of one measure are read against each other, so they share their decimals.
    kin = [k for k, ends in bounds.items() if k in ("net", "placebo") or ends[0] == "low"]
    kin = kin if name in kin else [name]
    alike = table[[*kin, *(end for own in kin for end in bounds.get(own, ()))]]
    measure = table["metric"] if "metric" in table and name in bounds else _zeros(table)
    decimals = measure.map({key: _decimals(rows) for key, rows in alike.groupby(measure)})
    rounded = pd.Series([round(v, d) for v, d in zip(values, decimals, strict=True)], dtype=float)
    best = _best(table, name, rounded, group, name == "net" or name == tested)
    cells = []
    for place, value in values.items():
        text, interval = _number(value, decimals[place]), ""
        if (
            name not in bounds
            and value > 0
            and rounded[place] == 0
            and decimals[place] < _TOO_MANY_DECIMALS
        ):
            text = f"<{10.0 ** -decimals[place]:.{decimals[place]}f}"
        ends = [table[end][place] for end in bounds.get(name, ())]
        if text and ends and not np.isnan(ends).any():
            interval = f"[{', '.join(_number(end, decimals[place]) for end in ends)}]"
        cells.append(Cell(text, interval, place in best, bool(marked[place])))
    return cells


def _decimals(values: pd.DataFrame) -> int:
    sizes = np.abs(values.to_numpy().ravel())
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    if (sizes == sizes.round()).all() or (usual := np.quantile(sizes, 0.5, method="lower")) >= 1000:
        return 0
    return 1 if usual >= 100 else 2 if usual >= 1 else max(3, 1 - math.floor(np.log10(sizes.max())))


def _number(value: float, decimals: int) -> str:
    """A small negative value keeps its sign, which tells whether an interval holds 0."""
    if math.isnan(value):
        return ""
    text = f"{value + 0.0:.1e}" if decimals >= _TOO_MANY_DECIMALS else f"{value + 0.0:.{decimals}f}"
    return text.replace("-", "−").replace("inf", "∞")


def _best(
    table: pd.DataFrame, name: str, values: pd.Series, group: pd.Series, is_gain: bool
) -> set[int]:
    """The rows with the best value in their group, of real conditions on the same items.

    A gain must also be above 0, since what it is a gain over may have no row.
    """
    who = _condition_column(table)
    if who is None or "against" in table or ("caveat" in table and _filled(table["caveat"])):
        return set()
    found: set[int] = set()
    for _, rows in table.groupby(group):
        unfair = rows[who].map(lambda c: names.is_placebo(c) or names.is_oracle(c) or " - " in c)
        rows = rows[~unfair & values[rows.index].notna()]
        if rows.empty or rows[who].duplicated().any() or ("n" in rows and rows["n"].nunique() > 1):
            continue
        metric = rows["metric"].iloc[0] if "metric" in rows and name in ("mean", "net") else name
        if "metric" not in rows and name == "net" and "pi" not in rows:
            metric = "mean"
        merit = values[rows.index] * names.direction(metric)
        if merit.nunique() > 1 and not ((is_gain or metric == "net") and merit.max() <= 0):
            found |= set(merit.index[merit == merit.max()])
    return found


def _words(column: str, cell: str) -> str:
    if column in _CONDITIONS:
        return names.condition_label(cell)
    if column == "metric":
        return names.measure_label(cell)
    if column in _GROUPS:
        return names.group_label(cell)
    if _is_number(cell) and len(cell.partition(".")[2]) > 4:
        return _number(float(cell), _decimals(pd.DataFrame([float(cell)])))
    return {"True": "yes", "False": "no"}.get(cell, cell)


def _block_name(table: pd.DataFrame, key: str, place: int) -> str:
    cell = table[key][place]
    if _is_numeric(table[key]):
        return f"{names.heading(key)} {cell:.10g}"
    named = key == "metric" or key in _GROUPS
    return _words(key, cell) if named else f"{names.heading(key)} {cell}"


def _reads_as_numbers(cells: list[Cell]) -> bool:
    return all(re.fullmatch(r"[<−-]?(∞|\d[\d,.e−–]*)|", cell.text) for cell in cells)


def _note(table: pd.DataFrame, columns: list[Column], once: list[str], by_block: bool) -> str:
    cells = [cell for column in columns for cell in column.cells]
    parts = []
    # Only these columns show that the ends are a 95% interval, and not a range of timings.
    inferred = {"p_holm", "net_low", "clusters"} & set(table)
    if inferred and any(cell.interval for cell in cells):
        parts.append("Brackets: 95% intervals.")
    if any(cell.significant for cell in cells):
        parts.append(f"* Holm-corrected p < {ALPHA}.")
    if any(cell.best for cell in cells):
        aside = ", oracles aside" * any(map(names.is_oracle, table[_condition_column(table)]))
        parts.append(f"Bold: the best value{' in its group' * by_block}{aside}; not a test.")
    said = {name: table[name].iloc[0] for name in once if pd.notna(table[name].iloc[0])}
    said = {k: f"{v:,.0f}" if isinstance(v, float) else v for k, v in said.items()}
    if {"clusters", "clustered_by"} <= set(said):
        said["clustered_by"] += f" ({said.pop('clusters')} clusters)"
    return " ".join([*parts, *(_SAID_ONCE[name].format(value) for name, value in said.items())])
