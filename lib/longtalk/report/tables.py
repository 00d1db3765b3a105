"""A DataFrame as CSV, HTML and LaTeX, in all of which a user's text stays text."""

import re
from collections.abc import Callable
from html import escape

import numpy as np
import pandas as pd
from pandas.io.formats.style import Styler

from longtalk.dialogue import one_line
from longtalk.report.typeset import Typeset, typeset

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
