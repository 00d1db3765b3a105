"""Tables in CSV, workbooks, Parquet and DataFrames: their header found, their cells as text."""

import csv
import io
import math
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal
from functools import lru_cache
from itertools import islice
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from uuid import UUID

from longtalk.corpora.reading import (
    LIMITS,
    LacksColumns,
    Records,
    Repairs,
    Text,
    UnknownFormat,
    as_text,
    read_bytes,
    require_within,
)
from longtalk.errors import LongtalkError

if TYPE_CHECKING:
    import pyarrow as pa
    from openpyxl.worksheet._read_only import ReadOnlyWorksheet

SUFFIXES = (".csv", ".tsv", ".txt")
DELIMITERS = (",", ";", "\t")
ADVICE = "Name the columns with columns=, or with --column to longtalk convert."
_HEADER_WITHIN = 30  # rows that are not empty
Rows = list[tuple[str, list[Any]]]
"""The rows that are not empty, each after its file and line."""


@dataclass(frozen=True)
class Columns:
    """What to look for. Headings match whatever their case, spaces and punctuation."""

    headings: Mapping[str, Sequence[str]]
    """For each name, the headings that may stand for it, best first."""
    required: Collection[str]

    def find(self, header: Iterable[Any], where: str) -> dict[str, Any]:
        """Each name's heading as the file spells it. No heading serves twice."""
        free: dict[str, list[Any]] = {}
        for heading in header:
            free.setdefault(folded(heading), []).append(heading)
        found = {}
        for name, choices in self.headings.items():
            if same := next((free.pop(c) for c in map(folded, choices) if c in free), None):
                if len(same) > 1:
                    raise LongtalkError(
                        f"{where}: {len(same)} columns stand for {name!r}; keep one."
                    )
                found[name] = same[0]
        return found

    def lacking(self, found: Collection[str]) -> list[str]:
        """The required names that are not among those `found`."""
        return [name for name in self.required if name not in found]

    def absent_from(self, header: Iterable[Any]) -> list[str]:
        """The required names that this row lacks, if it is the header."""
        return self.lacking(self.find(set(map(folded, header)), ""))


class Cells:
    """Takes the wanted cells of a file's records as text, and reports the columns it leaves."""

    def __init__(self, columns: Columns, repairs: Repairs, advice: str = ADVICE) -> None:
        self._columns, self._repairs, self._advice = columns, repairs, advice
        self._layouts: dict[tuple[Any, ...], dict[str, Any]] = {}
        self._unread = {"", "messages", "conversations"}

    def headings(self, record: Any, where: str) -> dict[str, Any]:
        """The record's key for each wanted column that it has. It must have the required ones."""
        if not isinstance(record, dict):
            raise LongtalkError(f"{where}: {record!r:.40} is no record with named fields.")
        keys = tuple(record)
        if keys not in self._layouts:
            found = self._layouts[keys] = self._columns.find(keys, where)
            if lacking := self._columns.lacking(found):
                raise LongtalkError(
                    f"{where}: no {' or '.join(lacking)} among {list(keys)!s:.200}. {self._advice}"
                )
            for key in keys:
                if key not in found.values() and folded(key) not in self._unread:
                    self._unread.add(folded(key))
                    self._repairs.note("columns that are not read", f"{key!s:.40}")
        return self._layouts[keys]

    def heading(self, name: str, record: Any) -> str:
        """The folded key of the column `name`, or "", in a record that has been taken."""
        return folded(self._layouts[tuple(record)].get(name, ""))

    def take(self, record: Any, where: str) -> dict[str, str]:
        """The record's wanted cells by column name, trimmed and in Unicode NFC."""
        cells = {}
        for name, heading in self.headings(record, where).items():
            cell = record[heading]
            is_plain = type(cell) is str and cell.isascii() and len(cell) <= LIMITS["characters"]
            cells[name] = cell.strip() if is_plain else as_cell(cell, name, where)
        return cells


def is_list(value: object) -> bool:
    """Whether a cell holds several values. pandas makes an array of a list in Parquet."""
    return isinstance(value, Collection) and not isinstance(value, str | bytes | dict)


def as_cell(value: object, name: str, where: str) -> str:
    """A value of JSON, Parquet or a DataFrame as a CSV file would hold it."""
    if isinstance(value, str):
        require_within("characters", len(value), where)
        # macOS may store an accent apart from its letter, which would make one name two.
        return unicodedata.normalize("NFC", value).strip()
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))  # one gap turns a column of whole numbers into floats
    if isinstance(value, Real | Decimal | date | time | UUID):
        return str(value)
    raise LongtalkError(f"{where}: {name} is a {type(value).__name__}, where text is expected.")


@lru_cache(maxsize=1000, typed=True)
def folded(heading: Hashable) -> str:
    """A heading as it is compared: without case, width, spaces or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", str(heading)).casefold())


class Row(NamedTuple):
    where: str
    """The file and line, to begin a message with."""
    cells: dict[str, str]
    """By the names of the columns that were asked for. Nothing is converted."""


class Table(NamedTuple):
    columns: tuple[str, ...]
    """Those asked for that the file has."""
    rows: list[Row]


def read_table(
    path: str | Path, required: Collection[str], optional: Collection[str] = ()
) -> Table:
    """The rows below the first one that names every `required` column, without the empty ones."""
    text = as_text(read_bytes(Path(path)), str(path))
    columns = Columns({name: [name] for name in (*required, *optional)}, required)
    header, records = read_delimited(text, columns, Repairs())
    found = columns.find(header, text.name)
    rows = [Row(where, {n: cells.get(h, "") for n, h in found.items()}) for where, cells in records]
    return Table(tuple(found), rows)


def read_delimited(text: Text, columns: Columns, repairs: Repairs) -> tuple[list[str], Records]:
    """The header, and the rows below it by heading. A short row lacks the last headings."""
    csv.field_size_limit(max(csv.field_size_limit(), LIMITS["characters"]))
    heads = (_csv_head(text, delimiter) for delimiter in DELIMITERS)
    found, above = _find_header(heads, columns, text.name)
    rows = _csv_rows(text, DELIMITERS[found], strict=True)
    header = _skip_to_header(rows, above, repairs)
    return header, _records(_aligned(rows, header, DELIMITERS[found], repairs), header, repairs)


def sheet_records(file: Path | bytes, name: str, columns: Columns, repairs: Repairs) -> Records:
    """The rows of a workbook's first sheet that has a header with the required columns."""
    sheets = _sheets(io.BytesIO(file) if isinstance(file, bytes) else file, name)
    try:
        found, above = _find_header((rows[:_HEADER_WITHIN] for rows in sheets), columns, name)
    except UnknownFormat as error:
        wanted = ", ".join(columns.required)
        raise LacksColumns(f"{name}: no sheet has the columns {wanted}. {ADVICE}") from error
    rows = iter(sheets.pop(found))
    for other in sheets:
        repairs.note("other sheets of a workbook, skipped", other[0][0])
    header = _skip_to_header(rows, above, repairs)
    padded = ((where, cells + [""] * (len(header) - len(cells))) for where, cells in rows)
    return _records(padded, header, repairs)


def _find_header(heads: Iterable[Rows], columns: Columns, name: str) -> tuple[int, int]:
    """Which of the delimiters or sheets has the header, and how many rows stand above it."""
    lacking, nearest, is_table = list(columns.required), name, False
    for number, rows in enumerate(heads):
        for above, (where, cells) in enumerate(rows):
            absent = columns.absent_from(cells)
            if not absent:
                columns.find(cells, where)  # refuses a heading that occurs twice
                return number, above
            if len(absent) < len(lacking):
                lacking, nearest = absent, where
                is_table = len(cells) > 1 and {len(row) for _, row in rows[above:]} == {len(cells)}
    kind = LacksColumns if is_table else UnknownFormat
    raise kind(f"{nearest}: no header with the column(s) {', '.join(lacking)}.")


def _skip_to_header(rows: Iterator[tuple[str, Any]], above: int, repairs: Repairs) -> list[str]:
    for where, _ in islice(rows, above):
        repairs.note("rows above the header, skipped", where)
    return next(rows)[1]


def _records(rows: Records, header: list[str], repairs: Repairs) -> Records:
    for where, cells in rows:
        if cells == header:
            repairs.note("repeated headers, skipped", where)
        else:
            yield where, dict(zip(header, cells, strict=False))


def _csv_head(text: Text, delimiter: str) -> Rows:
    rows: Rows = []
    with suppress(LongtalkError):  # the rows before a fault may still hold the header
        rows += islice(_csv_rows(text, delimiter, strict=False), _HEADER_WITHIN)
    return rows


def _csv_rows(text: Text, delimiter: str, strict: bool) -> Iterator[tuple[str, list[str]]]:
    reader = csv.reader(text.open(), delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for row, cells in enumerate(reader, 1):
            if any(map(str.strip, cells)):
                # Line breaks within cells make an editor's count differ from a spreadsheet's.
                yield f"{text.name}, line {line}" + (f" (row {row})" if row != line else ""), cells
            line = reader.line_num + 1
    except csv.Error as error:
        cause = f"a quote is out of place ({error})"
        if "field limit" in str(error):
            cause = f"a cell is over the limit of {LIMITS['characters']:,} characters"
        raise LongtalkError(f"{text.name}, line {line}: {cause}.") from error


def _aligned(rows: Records, header: list[str], delimiter: str, repairs: Repairs) -> Records:
    """The rows, checked for a stray delimiter or quote that has shifted their cells."""
    widths, widest = dict[int, str](), 0
    for where, cells in rows:
        if len(cells) not in widths:
            widths[len(cells)], widest = where, max(widest, len(cells))
        # A delimiter that ends every row is harmless.
        if widest > len(header) and (len(widths) > 1 or "".join(cells[len(header) :]).strip()):
            raise LongtalkError(
                f"{widths[widest]}: {widest} cells under {len(header)} headings. A cell that holds "
                f"{delimiter!r} must be in double quotes."
            )
        if "\n" in "".join(cells) and _holds_rows(cells, delimiter):
            repairs.note("cells that may have swallowed rows after an open quote, kept", where)
        yield where, cells
    if len(widths) > 1:  # with the last cells left out, a stray delimiter shows in no other way
        repairs.note("tables with rows of unequal length, which may be shifted", widths[widest])


def _holds_rows(cells: list[str], delimiter: str) -> bool:
    """Whether a cell's later lines begin as rows do. Prose sets a space after a comma."""
    return any(
        len(re.findall(f"{delimiter}[^ ]", line)) >= max(column, 1)
        for column, cell in enumerate(cells)
        for line in cell.split("\n")[1:]
    )


def _sheets(file: Path | io.BytesIO, name: str) -> list[Rows]:
    """Those that are not empty."""
    import openpyxl  # slow to import

    try:
        with zipfile.ZipFile(file) as archive:
            size = sum(member.file_size for member in archive.infolist())
        require_within("bytes", size, f"{name}, unpacked,")
        # openpyxl warns of each style or extension that it could not write back.
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            rows = [_sheet_rows(s, f"{name}, sheet {n}") for n, s in enumerate(book.worksheets, 1)]
        book.close()
    except LongtalkError:
        raise
    except Exception as error:  # Damage raises whatever the ZIP or XML parser runs into.
        raise LongtalkError(f"{name} cannot be read as a workbook: {error}.") from error
    return list(filter(None, rows))


def _sheet_rows(sheet: "ReadOnlyWorksheet", name: str) -> Rows:
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # Some programs state a wrong size, which would cut rows off.
    rows, size = Rows(), 0
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = ["" if value is None else value for value in values]
        # Excel spells a carriage return as _x000D_.
        cells = [unescape(c).replace("\r\n", "\n") if isinstance(c, str) else c for c in cells]
        # One long text may stand in many cells.
        size += sum(len(cell) + 8 if isinstance(cell, str) else 8 for cell in cells)
        require_within("bytes", size, f"{name}, unpacked,")
        require_within("lines", number, name)
        if any(str(cell).strip() for cell in cells):
            rows.append((f"{name}, row {number}", cells))
    return rows


def frame_records(frame: Any, name: str) -> Records:
    """A DataFrame's rows, with None for a missing cell. A named index counts as a column."""
    import pandas as pd  # slow to import

    if not isinstance(frame, pd.DataFrame):
        what = "A corpus is a name," if name == "DataFrame" else f"{name} must be"
        raise LongtalkError(f"{what} a path or a DataFrame, not {frame!r:.80}.")
    if any(level is not None and level not in frame.columns for level in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    if len(twice := frame.columns[frame.columns.duplicated()]):
        raise LongtalkError(f"{name}: several columns are called {twice[0]!r}; keep one.")
    header, cells = list(frame.columns), frame.astype(object).where(frame.notna(), None)
    for label, *row in cells.itertuples(name=None):
        yield f"{name}, row {label}", dict(zip(header, row, strict=True))


def parquet_records(content: bytes, name: str) -> Records:
    """A few bytes can stand for a long run of rows, or one long text in each, so it is measured."""
    import pyarrow as pa  # slow to import
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        groups = [file.metadata.row_group(n) for n in range(file.num_row_groups)]
        chunks = [group.column(n) for group in groups for n in range(group.num_columns)]
        require_within("lines", sum(group.num_rows for group in groups), name)
        stated = sum(max(chunk.total_uncompressed_size, 8 * chunk.num_values) for chunk in chunks)
        require_within("bytes", stated, f"{name}, unpacked,")
        # Read so, a text that many rows share is held once.
        packed = pq.ParquetFile(pa.BufferReader(content), read_dictionary=range(len(file.schema)))
        columns = (c for n in range(len(groups)) for c in packed.read_row_group(n).columns)
        size = sum(_unpacked_size(chunk) for column in columns for chunk in column.chunks)
        require_within("bytes", size, f"{name}, unpacked,")
        records = (record for batch in file.iter_batches(4096) for record in batch.to_pylist())
        yield from ((f"{name}, row {number}", record) for number, record in enumerate(records, 1))
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise LongtalkError(f"{name} cannot be read as Parquet: {error}") from error


def _unpacked_size(array: "pa.Array") -> int:
    import pyarrow.compute as pc
    from pyarrow import types

    if types.is_struct(array.type):
        return sum(map(_unpacked_size, array.flatten()))
    if types.is_nested(array.type):
        return _unpacked_size(array.values)
    if types.is_dictionary(array.type):
        return pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0
    return array.nbytes
