"""A table as a spreadsheet saved it: its encoding, delimiter and header found, its cells text."""

import codecs
import csv
import io
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from longtalk.errors import LongtalkError

SUFFIXES = (".csv", ".tsv", ".txt")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
DELIMITERS = (",", ";", "\t")
_HEADER_WITHIN = 30  # rows that are not empty
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_BOMS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16's, with which it begins
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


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
    encoding: str
    """cp1252 and cp932 are guesses, which a reader that keeps the text should report."""


def read_table(
    path: str | Path,
    required: Collection[str],
    optional: Collection[str] = (),
    *,
    aliases: Mapping[str, str] | None = None,
    encoding: str | None = None,
) -> Table:
    """The rows below the first one that names every `required` column, without the empty ones.

    Headings match whatever their case, spaces and punctuation. `aliases` maps other headings to
    the names asked for, and counts only for a name that no heading spells out.
    """
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise LongtalkError(f"{path} cannot be read: {error.strerror}.") from error
    if Path(path).suffix.lower() in WORKBOOKS or content.startswith(_WORKBOOK_STARTS):
        raise LongtalkError(f"{path} is a workbook: save it as CSV UTF-8.")
    text, encoding = decode(content, str(path), encoding)
    names = _Names([*required, *optional], aliases or {})
    delimiter, above = _find_header(text, names, required, str(path))

    records = islice(_records(text, delimiter, str(path), strict=True), above, None)
    where, header = next(records)
    places = names.places(header)
    for name, found in places.items():
        if len(found) > 1:
            raise LongtalkError(f"{where}: {len(found)} columns stand for {name!r}; keep one.")
    body = list(records)
    # A delimiter that ends every row is harmless. One more in some rows has shifted their cells.
    even = len({len(cells) for _, cells in body}) == 1
    rows = []
    for where, cells in body:
        if len(cells) > len(header) and (not even or "".join(cells[len(header) :]).strip()):
            raise LongtalkError(
                f"{where}: {len(cells)} cells under {len(header)} headings. A cell that holds "
                f"{delimiter!r} must be in double quotes."
            )
        cells += [""] * (len(header) - len(cells))
        rows.append(Row(where, {name: cells[found[0]] for name, found in places.items()}))
    return Table(tuple(places), rows, encoding)


def decode(content: bytes, name: str, encoding: str | None = None) -> tuple[str, str]:
    """A file's text, and the encoding that it was read in."""
    for candidate in [encoding] if encoding else _encodings(content):
        with suppress(UnicodeError, LookupError):
            return content.decode(candidate).lstrip("\ufeff"), candidate
    tried = encoding or "UTF-8, UTF-16, cp1252 or cp932"
    raise LongtalkError(f"{name} cannot be read as {tried}: save it as CSV UTF-8.")


def _encodings(content: bytes) -> list[str]:
    for bom, encoding in _BOMS.items():
        if content.startswith(bom):
            return [encoding]
    if b"\0" in content and content.count(0) * 50 > len(content):
        return ["utf-16-le" if content[1::2].count(0) > content[::2].count(0) else "utf-16-be"]
    legacy = ["cp932", "cp1252"] if _is_japanese(content) else ["cp1252", "cp932"]
    return ["utf-8", *legacy]


def _is_japanese(content: bytes) -> bool:
    """Western text often decodes as cp932 too (`’s` is a kanji), but not into kana or words."""
    text = content.decode("cp932", errors="replace")
    words = (word.encode("cp932") for word in re.findall("[一-鿿]{2,}", text))
    return bool(re.search("[ぁ-ヶ]", text)) or any(sum(b > 127 for b in w) > 2 for w in words)


class _Names:
    def __init__(self, names: Collection[str], aliases: Mapping[str, str]) -> None:
        self._own = {_folded(name): name for name in names}
        self._others = {_folded(other): name for other, name in aliases.items() if name in names}

    def places(self, header: list[str]) -> dict[str, list[int]]:
        own: dict[str, list[int]] = {}
        others: dict[str, list[int]] = {}
        for place, heading in enumerate(map(_folded, header)):
            if heading in self._own:
                own.setdefault(self._own[heading], []).append(place)
            elif heading in self._others:
                others.setdefault(self._others[heading], []).append(place)
        return others | own


def _folded(heading: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading).casefold())


def _find_header(text: str, names: _Names, required: Collection[str], file: str) -> tuple[str, int]:
    """The delimiter, and how many rows that are not empty stand above the header."""
    lacking, nearest = list(required), file
    for delimiter in DELIMITERS:
        with suppress(LongtalkError):
            records = islice(_records(text, delimiter, file, strict=False), _HEADER_WITHIN)
            for above, (where, cells) in enumerate(records):
                found = names.places(cells)
                absent = [name for name in required if name not in found]
                if not absent:
                    return delimiter, above
                if len(absent) < len(lacking):
                    lacking, nearest = absent, where
    raise LongtalkError(f"{nearest}: no header with the column(s) {', '.join(lacking)}.")


def _records(text: str, delimiter: str, file: str, strict: bool) -> Iterator[tuple[str, list[str]]]:
    lines = io.StringIO(text, newline=None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for row, cells in enumerate(reader, 1):
            if "".join(cells).strip():
                # Line breaks within cells make an editor's count differ from a spreadsheet's.
                yield f"{file}, line {line}" + (f" (row {row})" if row != line else ""), cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise LongtalkError(f"{file}, line {line}: a quote is out of place ({error}).") from error
