"""Tables in CSV, workbooks, Parquet and DataFrames: their header found, their cells as text."""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from longtalk.corpora import reading
from longtalk.corpora.reading import (
    Records,
    Repairs,
    Text,
    reading_as,
    require_size,
    require_within,
)
from longtalk.errors import LongtalkError

if TYPE_CHECKING:
    import pyarrow as pa

SUFFIXES = (".csv", ".tsv", ".txt")
DELIMITERS = (",", ";", "\t")
ADVICE = "Name the columns with columns=, or with --column to longtalk convert."
_HEADER_WITHIN = 30  # rows that are not empty
Rows = Iterator[tuple[str, list[str]]]
"""The rows that are not empty, each after its file and line."""


class Columns(NamedTuple):
    """What to look for. Headings match whatever their case, spaces and punctuation."""

    headings: Mapping[str, Sequence[str]]
    """For each name, the headings that may stand for it, best first."""
    required: Collection[str]

    def find(self, header: Iterable[Any], where: str) -> dict[str, Any]:
        """Each name's heading as the file spells it. No heading serves twice."""
        free, found = defaultdict(list), {}
        for heading in header:
            free[folded(heading)].append(heading)
        for name, choices in self.headings.items():
            if same := next((free.pop(c) for c in map(folded, choices) if c in free), None):
                if len(same) > 1:
                    raise LongtalkError(f"{where}: {len(same)} columns stand for {name!r}.")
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
            if lacking := " or ".join(self._columns.absent_from(keys)):
                raise LongtalkError(f"{where}: no {lacking} among {keys!s:.200}. {self._advice}")
            found = self._layouts[keys] = self._columns.find(keys, where)
            for key in keys:
                if key not in found.values() and folded(key) not in self._unread:
                    self._unread.add(folded(key))
                    self._repairs.note("columns that are not read", f"{key!s:.40}")
        return self._layouts[keys]

    def heading(self, name: str, record: Any) -> str:
        """The folded key of the column `name`, or "", in a record that has been taken."""
        return folded(self._layouts[tuple(record)].get(name, ""))

    def take(self, record: Any, where: str) -> dict[str, str]:
        """The record's wanted cells by column name."""
        headings = self.headings(record, where)
        return {name: as_cell(record[key], name, where) for name, key in headings.items()}


def is_list(value: object) -> bool:
    """Whether a cell holds several values. pandas makes an array of a list in Parquet."""
    return isinstance(value, Collection) and not isinstance(value, str | bytes | dict)


def as_cell(value: object, name: str, where: str) -> str:
    """A value of JSON, Parquet or a DataFrame as a CSV file would hold it, trimmed."""
    if isinstance(value, str):
        # macOS may store an accent apart from its letter, which would make one name two.
        return unicodedata.normalize("NFC", value).strip()
    if isinstance(value, Collection):
        raise LongtalkError(f"{where}: {name} is a {type(value).__name__}, where text is expected.")
    if isinstance(value, float) and value.is_integer():
        return str(int(value))  # one gap turns a column of whole numbers into floats
    return "" if value is None or value != value else str(value)  # NaN differs from itself


@lru_cache(maxsize=1000, typed=True)
def folded(heading: Hashable) -> str:
    """A heading as it is compared: without case, width, spaces or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", str(heading)).casefold())


class Row(NamedTuple):
    where: str
    cells: dict[str, str]


class Table(NamedTuple):
    rows: list[Row]


def read_table(path: Path, required: Collection[str], optional: Collection[str] = ()) -> Table:
    """These columns of a CSV file, in the rows below the first that names every required one."""
    text = reading.as_text(reading.read_bytes(path), str(path))
    columns = Columns({name: [name] for name in (*required, *optional)}, required)
    header, records = read_delimited(text, columns, Repairs())
    found = columns.find(header, text.name)
    return Table([Row(at, {n: row.get(h, "") for n, h in found.items()}) for at, row in records])


def read_delimited(text: Text, columns: Columns, repairs: Repairs) -> tuple[list[str], Records]:
    """The header, and the rows below it by heading. A short row lacks the last headings."""
    csv.field_size_limit(reading.LIMITS["bytes"])
    choices = [_csv_rows(text, delimiter) for delimiter in DELIMITERS]
    chosen, above = _find_header(choices, columns, text.name)
    rows = _csv_rows(text, DELIMITERS[chosen])
    header = _skip_to_header(rows, above, columns, repairs)
    return header, _records(_aligned(rows, header, DELIMITERS[chosen], repairs), header, repairs)


def sheet_records(content: bytes, name: str, columns: Columns, repairs: Repairs) -> Records:
    """The rows of a workbook's first sheet that has a header with the required columns."""
    import openpyxl  # slow to import

    # openpyxl warns of each style or extension that it could not write back.
    with reading_as("a workbook", name), warnings.catch_warnings(action="ignore"):
        file = io.BytesIO(content)
        require_size(sum(member.file_size for member in zipfile.ZipFile(file).infolist()), name)
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        sheets = [list(_sheet_rows(sheet, name)) for sheet in book.worksheets]
    try:
        chosen, above = _find_header(map(iter, sheets), columns, name)
    except reading.UnknownFormat as error:
        raise reading.LacksColumns(f"{error} {ADVICE}") from error
    rows = iter(sheets.pop(chosen))
    repairs.note("other sheets of a workbook, skipped", name, times=sum(map(bool, sheets)))
    header = _skip_to_header(rows, above, columns, repairs)
    return _records(((where, cells + [""] * len(header)) for where, cells in rows), header, repairs)


def _find_header(choices: Iterable[Rows], columns: Columns, name: str) -> tuple[int, int]:
    """Which of the delimiters or sheets has the header, and how many rows stand above it."""
    nearest, fewest, refusal = name, list(columns.required), reading.UnknownFormat
    for chosen, rows in enumerate(choices):
        head = list[tuple[str, list[str]]]()
        with suppress(LongtalkError):  # The rows before a fault may still hold the header.
            head += islice(rows, _HEADER_WITHIN)
        for above, (where, cells) in enumerate(head):
            if not (lacking := columns.absent_from(cells)):
                return chosen, above
            if len(lacking) < len(fewest):
                nearest, fewest = where, lacking
                is_table = len(cells) > 1 and {len(row) for _, row in head[above:]} == {len(cells)}
                refusal = reading.LacksColumns if is_table else reading.UnknownFormat
    raise refusal(f"{nearest}: no header with the column(s) {', '.join(fewest)}.")


def _skip_to_header(rows: Rows, above: int, columns: Columns, repairs: Repairs) -> list[str]:
    for where, _ in islice(rows, above):
        repairs.note("rows above the header, skipped", where)
    where, header = next(rows)
    columns.find(header, where)  # refuses a heading that occurs twice
    return header


def _records(rows: Rows, header: list[str], repairs: Repairs) -> Records:
    for where, cells in rows:
        if cells[: len(header)] == header:
            repairs.note("repeated headers, skipped", where)
        else:
            yield where, dict(zip(header, cells, strict=False))


def _csv_rows(text: Text, delimiter: str) -> Rows:
    reader = csv.reader(text.open(), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row, cells in enumerate(reader, 1):
            if any(map(str.strip, cells)):
                # Line breaks within cells make an editor's count differ from a spreadsheet's.
                yield f"{text.name}, line {line}" + (f" (row {row})" if row != line else ""), cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise LongtalkError(f"{text.name}, line {line}: a quote is out of place.") from error


def _aligned(rows: Rows, header: list[str], delimiter: str, repairs: Repairs) -> Rows:
    """The rows, checked for a stray delimiter or quote that has shifted their cells."""
    widths = dict[int, str]()
    for where, cells in rows:
        widths.setdefault(len(cells), where)
        # A delimiter that ends every row is harmless.
        if (widest := max(widths)) > len(header) and (len(widths) > 1 or any(cells[len(header) :])):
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
    lines = ((column, line) for column, cell in enumerate(cells) for line in cell.split("\n")[1:])
    return any(len(re.findall(f"{delimiter}[^ ]", line)) >= max(n, 1) for n, line in lines)


def _sheet_rows(sheet: Any, name: str) -> Rows:
    from openpyxl.utils.escape import unescape  # Excel spells a carriage return as _x000D_.

    sheet.reset_dimensions()  # Some programs state a wrong size, which would cut rows off.
    size = 0
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        # A workbook stores a text once, however many cells hold it.
        size += sum(len(value) + 8 if isinstance(value, str) else 8 for value in values)
        require_size(size, name)
        require_within("lines", number, name)
        cells = [unescape(as_cell(value, "a cell", name)).replace("\r\n", "\n") for value in values]
        if any(cells):
            yield f"{name}, sheet {sheet.title!r}, row {number}", cells


def frame_records(frame: Any, name: str) -> Records:
    """A DataFrame's rows, with None for a missing cell. A named index counts as a column."""
    import pandas as pd  # slow to import

    if not isinstance(frame, pd.DataFrame):
        raise LongtalkError(f"{name} must be a path or a DataFrame, not {frame!r:.80}.")
    if any(level is not None and level not in frame.columns for level in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    if len(twice := frame.columns[frame.columns.duplicated()]):
        raise LongtalkError(f"{name}: several columns are called {twice[0]!r}; keep one.")
    header, cells = list(frame.columns), frame.astype(object).where(frame.notna(), None)
    for label, *row in cells.itertuples(name=None):
        yield f"{name}, row {label}", dict(zip(header, row, strict=True))


def parquet_records(content: bytes, name: str) -> Records:
    """A few bytes can stand for a long run of rows, or one long text in each, so it is measured."""
    import pyarrow.parquet as pq  # slow to import

    with reading_as("Parquet", name):
        file = pq.ParquetFile(io.BytesIO(content))
        groups = [file.metadata.row_group(n) for n in range(file.num_row_groups)]
        require_within("lines", sum(group.num_rows for group in groups), name)
        chunks = (group.column(n) for group in groups for n in range(group.num_columns))
        require_size(sum(max(c.total_uncompressed_size, 8 * c.num_values) for c in chunks), name)
        # Read so, a text that many rows share is held once.
        packed = pq.ParquetFile(io.BytesIO(content), read_dictionary=range(len(file.schema)))
        columns = (c for n in range(len(groups)) for c in packed.read_row_group(n).columns)
        require_size(sum(_unpacked_size(chunk) for c in columns for chunk in c.chunks), name)
        records = (record for batch in file.iter_batches(4096) for record in batch.to_pylist())
        yield from ((f"{name}, row {number}", record) for number, record in enumerate(records, 1))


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
