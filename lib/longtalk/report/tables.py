"""A table as a paper sets it, and as CSV, HTML and LaTeX, in all of which a user's text stays text.

Estimates stand with their intervals, tests are marked, and the best is bold. That goes by the
columns' names, as `compare` and `head_to_head` give them.
"""

import math
import re
from collections.abc import Callable
from html import escape
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.io.formats.style import Styler

from longtalk.core import direction
from longtalk.core.conditions import PLACEBO
from longtalk.dialogue import one_line
from longtalk.report.names import are_oracles, heading, label

# What a spreadsheet would run: it begins with one of these signs, and is no number.
_FORMULA = re.compile(r"(?![-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$)\s*[=+\-@]")
_COLUMN = 58  # about how many characters fit across one column of a paper
_MATH = {"−": "-", "κ": r"\kappa", "∞": r"\infty", "≤": r"\leq", "≥": r"\geq", "·": r"\cdot"}
# Styler's own escaping leaves < > and |, which LaTeX sets as other signs.
_LATEX = str.maketrans(
    {char: "\\" + char for char in "&%$#_{}"}
    | {char: f"${name}$" for char, name in _MATH.items()}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)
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
        notes.append("Brackets: uncorrected 95% intervals.")
    tested = next((name for name in ("net", "difference", "mean") if name in shown), None)
    if tested and "significant" in table and (stars := table["significant"].eq(True)).any():
        cells.loc[stars, tested] += "*"
        notes.append("* Holm-corrected p < 0.05.")
    if tested and (best := _best(table, tested)):
        bold[best, shown.index(tested)] = True
        aside = ", oracles aside" if are_oracles(table).any() else ""
        notes.append(f"Bold: the best{aside}, whether or not it is shown to lead.")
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


def flat(frame: pd.DataFrame) -> pd.DataFrame:
    """One row of headings, and the index as columns unless it only numbers the rows."""
    joined = [" ".join(map(str, c)).strip() if isinstance(c, tuple) else str(c) for c in frame]
    table = frame.set_axis(pd.Index(joined, name=frame.columns.names[-1]), axis="columns")
    if table.index.names == [None] and pd.api.types.is_integer_dtype(table.index):
        return table.reset_index(drop=True)
    return table.reset_index(
        names=[str(name or " " * n) for n, name in enumerate(table.index.names)]
    )


def to_csv(frame: pd.DataFrame) -> str:
    """Full precision. Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def guarded(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    table = flat(frame).astype(object).map(guarded).rename(columns=guarded)
    return table.to_csv(index=False, lineterminator="\n")


def to_html(frame: pd.DataFrame) -> str:
    """The table as `typeset` sets it."""
    table = typeset(flat(frame))
    classes = 'class="dataframe tex2jax_ignore mathjax_ignore"'
    html = _styler(table, escape, "<b>{}</b>").to_html(table_attributes=classes)
    return f"{html}<p><small>{escape(table.note)}</small></p>"


def to_latex(frame: pd.DataFrame, caption: str = "") -> str:
    """The table as `typeset` sets it, to `\\input`. It needs booktabs and graphicx."""
    table = typeset(flat(frame))
    columns = [cells for _, cells in table.cells.items()]
    align = "".join("r" if c.str.match(r"[<−]?[\d∞]|$").all() else "l" for c in columns)
    styler = _styler(table, _escaped, r"{{\bfseries\boldmath {}}}")
    tabular = styler.to_latex(hrules=True, column_format=align).strip()
    comments = [_escaped(caption)] if caption else []
    if sum(2 + max(map(len, [c.name, *c])) for c in columns) > _COLUMN:
        comments.append("Too wide for one column of two: put it in table*, or it is shrunk.")
    if re.search("[^\0-\xff–—‘’“”…]", tabular):
        comments.append("If pdfLaTeX lacks a character here, use LuaLaTeX with a font that has it.")
    lines = [
        *(f"% {comment}" for comment in comments),
        r"{\small\setlength{\tabcolsep}{4pt}%",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        tabular + "}%",
        rf"\par\smallskip\footnotesize {_escaped(table.note)}\par}}",
    ]
    return "\n".join(lines) + "\n"


def _escaped(text: str) -> str:
    # At the start of a row, [ or * would be taken for an argument of the line break before it.
    return re.sub(r"^(?=[\[*])|(?<=-)(?=-)", "{}", one_line(text).translate(_LATEX))


def _styler(table: Typeset, escaped: Callable[[str], str], bold: str) -> Styler:
    cells = table.cells.map(escaped)
    cells = pd.DataFrame(np.where(table.bold, cells.map(bold.format), cells))
    styler = Styler(cells, uuid="", cell_ids=False).hide(axis="index")
    return styler.format_index(lambda place: escaped(table.cells.columns[place]), axis="columns")
