"""A table as LaTeX that fits a two-column paper's page, with booktabs and graphicx."""

import re
import textwrap
from itertools import groupby

import pandas as pd

from longtalk.dialogue import one_line
from longtalk.report.tables import NUMBER, rounded

_PAGE = 85
"""About how many characters fit across a page at 10 points."""
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi - pi rho varsigma "
    "sigma tau upsilon phi chi psi omega"
)
_CAPITALS = "Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
_MATH = {
    **{chr(0x3B1 + place): name for place, name in enumerate(_GREEK.split()) if name != "-"},
    **dict(zip("ΓΔΘΛΞΠΣΦΨΩ", _CAPITALS.split(), strict=True)),
    **{"≤": "leq", "≥": "geq", "≈": "approx", "≠": "neq", "∞": "infty"},
}
_ESCAPES = str.maketrans(
    {char: "\\" + char for char in "&%$#_{}"}
    | {char: f"$\\{name}$" for char, name in _MATH.items()}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # At the start of a row, these two would be read as arguments of the \\ above.
        "*": "{*}",
        "−": "$-$",
        '"': r'\texttt{"}',
        "`": r"\textasciigrave{}",
    }
)
# \resizebox is graphicx's. Without that package, the table is left at its size.
_TIGHT = [
    r"{\footnotesize\setlength{\tabcolsep}{3pt}\providecommand{\resizebox}[3]{#3}%",
    r"\resizebox{\ifdim\width>\textwidth\textwidth\else\width\fi}{!}{%",
]


def to_latex(frame: pd.DataFrame, caption: str = "") -> str:
    """A `tabular` to `\\input`, with its caption as a comment above."""
    table = rounded(frame)
    width = sum(2 + max(map(len, [str(name), *column])) for name, column in table.items())
    tight = width > _PAGE
    text = "\n".join(_tabular(table, tight))
    lines = [f"% {_escaped(caption)}"] if caption else []
    if re.search("[^\0-\xff\u2013\u2014\u2018\u2019\u201c\u201d\u2026\u2192]", text):
        lines.append("% If pdfLaTeX lacks a character here, use LuaLaTeX with a font that has it.")
    return "\n".join([*lines, *_TIGHT, text + "}}", ""] if tight else [*lines, text, ""])


def _tabular(table: pd.DataFrame, tight: bool) -> list[str]:
    """If `tight`, long text is wrapped, and a first column that groups the rows heads them."""
    first = table.iloc[:, 0]
    grouped = tight and not _numeric(first) and 3 * len(list(groupby(first))) <= len(first)
    rest = table.iloc[:, 1:] if grouped else table
    align = ["r" if _numeric(column) else "l" for _, column in rest.items()]

    def row(cells: list[str], width: int, anchor: str) -> str:
        shown = (
            _stacked(cell, width, anchor, side) if tight else _escaped(cell)
            for cell, side in zip(cells, align, strict=True)
        )
        return " & ".join(shown) + r" \\"

    lines = [rf"\begin{{tabular}}{{{''.join(align)}}}", r"\toprule", row(list(rest), 6, "b")]
    for place, cells in enumerate(rest.to_numpy().tolist()):
        opens = grouped and (not place or first.iloc[place] != first.iloc[place - 1])
        if opens or not place:
            lines.append(r"\midrule")
        if opens:
            heading = _escaped(first.iloc[place])
            lines.append(rf"\multicolumn{{{len(align)}}}{{l}}{{\itshape {heading}}} \\")
        lines.append(row(cells, 25, "t"))
    return [*lines, r"\bottomrule", r"\end{tabular}"]


def _stacked(cell: str, width: int, anchor: str, side: str) -> str:
    width = max(width, len(cell) // 2 - 2)
    lines = textwrap.wrap(cell, width, break_long_words=False, break_on_hyphens=False)
    text = r"\\".join(map(_escaped, lines))
    if len(lines) < 2:
        return text
    return rf"\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}{text}\end{{tabular}}"


def _numeric(column: pd.Series) -> bool:
    return all(NUMBER.fullmatch(cell) for cell in column if cell)


def _escaped(cell: str) -> str:
    if power := re.fullmatch(r"(-?\d\.\d)e(-\d+)", cell):
        return rf"${power[1]}{{\times}}10^{{{int(power[2])}}}$"
    if cell.startswith("-") and NUMBER.fullmatch(cell):
        cell = "−" + cell[1:]
    return re.sub("-(?=-)", "-{}", one_line(cell).translate(_ESCAPES))
