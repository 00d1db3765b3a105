"""A DataFrame as CSV and HTML, in both of which text stays text; and rows as Parquet."""

import io
import math
import re
from collections.abc import Collection
from html import escape
from pathlib import Path

import pandas as pd

from longtalk.errors import LongtalkError
from longtalk.report.typeset import Cell, typeset

NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_FORMULA = re.compile(r"\s*[=+\-@]")
ROWS_FORMAT = 1


def to_parquet(rows: pd.DataFrame) -> bytes:
    """Rows as a file that records its format, which pandas gives back in `attrs`."""
    rows = rows.reset_index(drop=True)
    rows.attrs = {"format": ROWS_FORMAT}
    return rows.to_parquet(compression="zstd")


def read_rows(path: Path) -> pd.DataFrame:
    """What `to_parquet` wrote. A damaged file or a newer format is refused."""
    try:
        rows = pd.read_parquet(path)
    except ValueError as error:
        raise LongtalkError(f"{path} is damaged; run its notebook again.") from error
    if rows.attrs.get("format", ROWS_FORMAT) > ROWS_FORMAT:
        raise LongtalkError(f"{path} was written by a newer longtalk.")
    return rows


def to_csv(frame: pd.DataFrame) -> str:
    """Full precision. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    table = flat(frame).astype(object).map(_not_a_formula).rename(columns=_not_a_formula)
    return table.to_csv(index=False, lineterminator="\n")


def from_csv(text: str) -> pd.DataFrame:
    """What `to_csv` wrote, without its apostrophes."""
    return _cells(text).map(_float_if_so_written).astype(object)


def typed_from_csv(text: str, text_columns: Collection[str]) -> pd.DataFrame:
    """What `to_csv` wrote, to the last digit, given which of its columns held text."""
    cells = _cells(text).astype(object).replace("", math.nan)
    table = pd.read_csv(io.StringIO(text)).set_axis(cells.columns, axis="columns")
    for name, column in cells.items():
        if name in text_columns:
            table[name] = column
        elif table[name].dtype == float:
            table[name] = column.astype(float)  # read_csv may get the last digit wrong
    return table


def to_html(frame: pd.DataFrame) -> str:
    """The table as `typeset` sets it."""
    table = typeset(flat(frame))

    def across(tag: str, text: str) -> str:
        place = f'colspan="{len(table.columns)}" style="text-align:left;white-space:normal"'
        return f"<tr><{tag} {place}>{text}</{tag}></tr>"

    head = "".join(f"<th>{escape(column.heading)}</th>" for column in table.columns)
    lines = ['<table class="dataframe tex2jax_ignore mathjax_ignore">']
    lines += [f"<thead><tr>{head}</tr></thead>", "<tbody>"]
    for place, cells in enumerate(table.rows):
        if place in table.blocks:
            lines.append(across("th", f"<i>{escape(table.blocks[place])}</i>"))
        lines.append(f"<tr>{''.join(map(_html_cell, cells))}</tr>")
    lines.append("</tbody>")
    if table.note:
        lines.append(f"<tfoot>{across('td', f'<small>{escape(table.note)}</small>')}</tfoot>")
    return "\n".join([*lines, "</table>"])


def _html_cell(cell: Cell) -> str:
    text = f"<b>{escape(cell.text)}</b>" if cell.best else escape(cell.text)
    interval = f" {cell.interval}".rstrip().replace(" ", "&nbsp;")
    return f"<td>{text}{interval}{'*' * cell.significant}</td>"


def flat(frame: pd.DataFrame) -> pd.DataFrame:
    """One row of headings, and the index as columns unless it only numbers the rows."""
    table = frame.set_axis(
        [" ".join(map(str, c)).strip() if isinstance(c, tuple) else str(c) for c in frame.columns],
        axis="columns",
    )
    if table.index.names == [None] and pd.api.types.is_integer_dtype(table.index):
        return table.reset_index(drop=True)
    names = ["" if name is None else str(name) for name in table.index.names]
    return table.reset_index(names=names, allow_duplicates=True)


def _not_a_formula(cell: object) -> object:
    risky = isinstance(cell, str) and _FORMULA.match(cell) and not NUMBER.fullmatch(cell)
    return f"'{cell}" if risky else cell


def _cells(text: str) -> pd.DataFrame:
    cells = pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False, header=None)
    head, *rows = cells.map(_restored).to_numpy()
    return pd.DataFrame(rows, columns=head)


def _restored(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def _float_if_so_written(cell: str) -> str | float:
    # Only what Python itself writes for a float, so that an id such as 1.10 stays as it is.
    return float(cell) if NUMBER.fullmatch(cell) and repr(float(cell)) == cell else cell
