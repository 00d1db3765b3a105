"""The table in an Excel workbook."""

import io
import warnings
import zipfile
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape

from longtalk.corpora import limits
from longtalk.corpora.options import ADVICE
from longtalk.corpora.reading import LacksColumns, Records, Repairs
from longtalk.corpora.spreadsheet import HEADER_WITHIN, Columns
from longtalk.errors import LongtalkError

Rows = list[tuple[str, list[Any]]]


def sheet_records(file: Path | bytes, name: str, columns: Columns, repairs: Repairs) -> Records:
    """The rows of the first sheet that has a header with the required columns."""
    sheets = _sheets(io.BytesIO(file) if isinstance(file, bytes) else file, name)
    for rows in sheets:
        starts = (
            n for n, (_, row) in enumerate(rows[:HEADER_WITHIN]) if not columns.absent_from(row)
        )
        if (start := next(starts, None)) is not None:
            break
    else:
        raise LacksColumns(
            f"{name}: no sheet has the columns {', '.join(columns.required)}. {ADVICE}"
        )
    for other in (sheet for sheet in sheets if sheet is not rows):
        repairs.note("other sheets of a workbook, skipped", other[0][0])
    for where, _ in rows[:start]:
        repairs.note("rows above the header, skipped", where)
    where, header = rows[start]
    columns.find(header, where)  # refuses a heading that occurs twice
    for where, cells in islice(rows, start + 1, None):
        if cells == header:
            repairs.note("repeated headers, skipped", where)
        else:
            yield where, dict(zip(header, cells + [""] * len(header), strict=False))


def _sheets(file: Path | io.BytesIO, name: str) -> list[Rows]:
    """Those that are not empty, without their empty rows."""
    try:
        with zipfile.ZipFile(file) as archive:
            size = sum(member.file_size for member in archive.infolist())
        limits.require_within(limits.BYTES, size, "bytes", f"{name}, unpacked,")
        # openpyxl warns of each style or extension that it could not write back.
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = [_rows(s, f"{name}, sheet {n}") for n, s in enumerate(book.worksheets, 1)]
        book.close()
    except LongtalkError:
        raise
    except Exception as error:  # Damage raises whatever the ZIP or XML parser runs into.
        raise LongtalkError(f"{name} cannot be read as a workbook: {error}.") from error
    return [rows for rows in sheets if rows]


def _rows(sheet: Any, name: str) -> Rows:
    sheet.reset_dimensions()  # Some programs state a wrong size, which would cut rows off.
    rows, size = Rows(), 0
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = ["" if value is None else _text(value) for value in values]
        # One long text may stand in many cells.
        size += sum(len(cell) + 8 if isinstance(cell, str) else 8 for cell in cells)
        limits.require_within(limits.BYTES, size, "bytes", f"{name}, unpacked,")
        limits.require_within(limits.LINES, number, "rows", name)
        if any(str(cell).strip() for cell in cells):
            rows.append((f"{name}, row {number}", cells))
    return rows


def _text(value: Any) -> Any:
    """Excel spells a carriage return as _x000D_."""
    return unescape(value).replace("\r\n", "\n") if isinstance(value, str) else value
