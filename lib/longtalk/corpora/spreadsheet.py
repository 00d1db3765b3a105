"""A table as a spreadsheet saved it: its delimiter and header found, its cells text."""

import csv
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from longtalk.corpora import limits
from longtalk.corpora.decoding import Text, as_text, read_bytes
from longtalk.corpora.reading import LacksColumns, Records, Repairs, UnknownFormat
from longtalk.errors import LongtalkError

SUFFIXES = (".csv", ".tsv", ".txt")
DELIMITERS = (",", ";", "\t")
HEADER_WITHIN = 30  # rows that are not empty


@dataclass(frozen=True)
class Row:
    where: str
    """The file and line, to begin a message with."""
    cells: dict[str, str]
    """By the names of the columns that were asked for. Nothing is converted."""


@dataclass(frozen=True)
class Table:
    columns: tuple[str, ...]
    """Those asked for that the file has."""
    rows: list[Row]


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
    csv.field_size_limit(max(csv.field_size_limit(), limits.CHARACTERS))
    delimiter, above = _find_header(text, columns)
    rows = _rows(text, delimiter, strict=True)
    for where, _ in islice(rows, above):
        repairs.note("rows above the header, skipped", where)
    _, header = next(rows)
    return header, _body(rows, header, delimiter, repairs)


def folded(heading: Any) -> str:
    """A heading as it is compared: without case, width, spaces or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", str(heading)).casefold())


def _body(
    rows: Iterable[tuple[str, list[str]]], header: list[str], delimiter: str, repairs: Repairs
) -> Records:
    widths, widest = dict[int, str](), 0
    for where, cells in rows:
        if len(cells) not in widths:
            widths[len(cells)], widest = where, max(widest, len(cells))
        # A delimiter that ends every row is harmless. One more in some has shifted their cells.
        if widest > len(header) and (len(widths) > 1 or "".join(cells[len(header) :]).strip()):
            raise LongtalkError(
                f"{widths[widest]}: {widest} cells under {len(header)} headings. A cell that holds "
                f"{delimiter!r} must be in double quotes."
            )
        if "\n" in "".join(cells) and _holds_rows(cells, delimiter):
            repairs.note("cells that may have swallowed rows after an open quote, kept", where)
        if cells == header:
            repairs.note("repeated headers, skipped", where)
        else:
            yield where, dict(zip(header, cells, strict=False))
    if len(widths) > 1:  # with the last cells left out, a stray delimiter shows in no other way
        repairs.note("tables with rows of unequal length, which may be shifted", widths[widest])


def _holds_rows(cells: list[str], delimiter: str) -> bool:
    """Whether a cell's later lines begin as rows do. Prose sets a space after a comma."""
    return any(
        len(re.findall(f"{delimiter}[^ ]", line)) >= max(column, 1)
        for column, cell in enumerate(cells)
        for line in cell.split("\n")[1:]
    )


def _find_header(text: Text, columns: Columns) -> tuple[str, int]:
    """The delimiter, and how many rows that are not empty stand above the header."""
    lacking, nearest, is_table = list(columns.required), text.name, False
    for delimiter in DELIMITERS:
        rows = []
        with suppress(LongtalkError):
            for row in islice(_rows(text, delimiter, strict=False), HEADER_WITHIN):
                rows.append(row)
        for above, (where, cells) in enumerate(rows):
            absent = columns.absent_from(cells)
            if not absent:
                columns.find(cells, where)  # refuses a heading that occurs twice
                return delimiter, above
            if len(absent) < len(lacking):
                lacking, nearest = absent, where
                is_table = len(cells) > 1 and {len(row) for _, row in rows[above:]} == {len(cells)}
    kind = LacksColumns if is_table else UnknownFormat
    raise kind(f"{nearest}: no header with the column(s) {', '.join(lacking)}.")


def _rows(text: Text, delimiter: str, strict: bool) -> Iterator[tuple[str, list[str]]]:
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
            cause = f"a cell is over the limit of {limits.CHARACTERS:,} characters"
        raise LongtalkError(f"{text.name}, line {line}: {cause}.") from error
