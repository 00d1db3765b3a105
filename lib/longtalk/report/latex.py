"""A table as LaTeX that fits one column of a paper or two, with booktabs and graphicx."""

import re
import textwrap

import pandas as pd

from longtalk.dialogue import one_line
from longtalk.report.tables import flat
from longtalk.report.typeset import Cell, Column, Table, typeset

_COLUMN, _PAGE = 58, 115
"""About how many characters fit across one column, and across two."""
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi - pi rho varsigma "
    "sigma tau upsilon phi chi psi omega"
)
_CAPITALS = "Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
_MATH = {
    **{chr(0x3B1 + place): name for place, name in enumerate(_GREEK.split()) if name != "-"},
    **dict(zip("ΓΔΘΛΞΠΣΦΨΩ", _CAPITALS.split(), strict=True)),
    **{"≤": "leq", "≥": "geq", "≈": "approx", "≠": "neq", "∞": "infty", "·": "cdot"},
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
# The table is boxed to learn its width, which its note then takes. \resizebox is graphicx's;
# without that package, the table is left at its size.
_OPENING = [
    r"{\small\setlength{\tabcolsep}{4pt}\providecommand{\resizebox}[3]{#3}%",
    r"\ifdefined\longtalktable\else\newsavebox{\longtalktable}\fi",
    r"\sbox{\longtalktable}{\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
]
_CLOSING = r"\parbox{\wd\longtalktable}{\raggedright\usebox{\longtalktable}"


def to_latex(frame: pd.DataFrame, caption: str = "") -> str:
    """The table as `typeset` sets it, to `\\input`, with its caption as a comment above."""
    table = typeset(flat(frame))
    width = sum(2 + max(_width(column), 6) for column in table.columns)
    note = rf"\par\smallskip\footnotesize {_escaped(table.note)}\par" if table.note else ""
    tabular = "\n".join(_tabular(table, tight=width > _PAGE))
    body = [*_OPENING, tabular + "}}%", _CLOSING + note + "}}", ""]
    comments = [_escaped(caption)] if caption else []
    if width > _COLUMN:
        comments.append("Too wide for one column of two: put it in table*, or it is shrunk.")
    if re.search("[^\0-\xff\u2013\u2014\u2018\u2019\u201c\u201d\u2026\u2192]", tabular + note):
        comments.append("If pdfLaTeX lacks a character here, use LuaLaTeX with a font that has it.")
    return "\n".join([*(f"% {comment}" for comment in comments), *body])


def _tabular(table: Table, tight: bool) -> list[str]:
    """An interval has a column of its own, so that estimates line up. If `tight`, text wraps."""
    align = [r"r@{\ }l" if c.has_intervals else "r" if c.numeric else "l" for c in table.columns]
    span = sum(1 + column.has_intervals for column in table.columns)
    lines = [rf"\begin{{tabular}}{{{''.join(align)}}}", r"\toprule"]
    lines.append(" & ".join(map(_heading, table.columns)) + r" \\")
    for place, cells in enumerate(table.rows):
        if not place or place in table.blocks:
            lines.append(r"\midrule")
        if place in table.blocks:
            lines.append(
                rf"\multicolumn{{{span}}}{{l}}{{\itshape {_escaped(table.blocks[place])}}} \\"
            )
        shown = (_cell(*pair, tight) for pair in zip(cells, table.columns, strict=True))
        lines.append(" & ".join(shown) + r" \\")
    return [*lines, r"\bottomrule", r"\end{tabular}"]


def _width(column: Column) -> int:
    return max((len(cell.text + cell.interval) for cell in column.cells), default=0)


def _heading(column: Column) -> str:
    side = "c" if column.has_intervals else "r" if column.numeric else "l"
    text = _stacked(column.heading, max(_width(column), 8), "b", side)
    return rf"\multicolumn{{2}}{{c}}{{{text}}}" if column.has_intervals else text


def _cell(cell: Cell, column: Column, tight: bool) -> str:
    text = _stacked(cell.text, 28, "t", "l") if tight else _escaped(cell.text)
    text = rf"{{\bfseries\boldmath {text}}}" if cell.best else text
    mark = r"\rlap{$^{*}$}" * cell.significant
    if not column.has_intervals:
        return text + mark
    interval = _escaped(cell.interval.removeprefix("["))
    return f"{text} & {'[' * bool(interval)}{interval}{mark}"


def _stacked(text: str, width: int, anchor: str, side: str) -> str:
    width = max(width, len(text) // 2 - 2)
    lines = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
    joined = r"\\".join(map(_escaped, lines))
    if len(lines) < 2:
        return joined
    return rf"\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}{joined}\end{{tabular}}"


def _escaped(text: str) -> str:
    if power := re.fullmatch(r"(−?\d\.\d)e−(\d+)", text):
        return rf"${power[1].replace('−', '-')}{{\times}}10^{{-{int(power[2])}}}$"
    return re.sub("-(?=-)", "-{}", one_line(text).translate(_ESCAPES))
