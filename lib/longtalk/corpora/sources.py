"""Which files a folder or a ZIP archive offers, and what kind of content each holds."""

import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from longtalk.corpora import documents, limits
from longtalk.corpora.decoding import GUESSES, WORKBOOKS, Text, as_text, read_bytes
from longtalk.corpora.reading import Records, Repairs
from longtalk.corpora.spreadsheet import Columns
from longtalk.errors import LongtalkError

_JSON, _YAML, EXCEL = (".json", ".jsonl", ".ndjson"), (".yaml", ".yml"), (".xlsx", ".xlsm")
SUFFIXES = (*_JSON, *_YAML, *EXCEL, ".csv", ".tsv", ".parquet", ".txt", ".fountain", ".spmd")
# These may well list the columns, and so pass for a table.
_ABOUT = re.compile(r"(readme|licen[cs]e|copying|notice|changelog)([._-]\w+)?\.txt", re.IGNORECASE)
_JSON_START = re.compile(r'\s*(\[\s*)*\{\s*"')


class File(NamedTuple):
    path: Path
    """For a member of an archive, the archive's path and then its own."""
    unzip: Callable[[], bytes] | None = None


@dataclass(frozen=True)
class Source:
    """A file as its readers see it: as plain text, or as a document, or as records, or both."""

    text: Text | None = None
    document: Any = None
    records: Records = ()
    first: Any = None
    """The first record, by which they are recognised."""

    @classmethod
    def of(cls, records: Records, document: Any = None) -> "Source":
        rest = iter(records)
        head = list(islice(rest, 1))
        return cls(None, document, chain(head, rest), head[0][1] if head else None)


def open_source(
    file: Path | File, encoding: str | None, repairs: Repairs, columns: Columns | None = None
) -> Source:
    """A file's content, parsed if it is JSON, YAML, Parquet or a workbook, and else as text.

    `columns` are those by which a workbook's header is found. Without them a workbook is refused.
    """
    path, unzip = file if isinstance(file, File) else File(file)
    if columns and path.suffix.lower() in EXCEL:
        from longtalk.corpora.workbook import sheet_records  # openpyxl is slow to import

        return Source.of(sheet_records(unzip() if unzip else path, str(path), columns, repairs))
    content = unzip() if unzip else read_bytes(path)
    if content.startswith(b"PAR1"):
        from longtalk.corpora.frames import parquet_records  # pandas is slow to import

        return Source.of(parquet_records(content, str(path)))
    text = as_text(content, str(path), encoding)
    if encoding is None and text.encoding in GUESSES:
        repairs.note(f"files that are not UTF-8, taken for {text.encoding}", path.name)
    if suffix(path) in _YAML:  # never as records: YAML would turn 007 and No into other things
        return Source(document=documents.parse_yaml(text))
    if suffix(path) not in _JSON and not _JSON_START.match(text.open().read(1000)):
        return Source(text)
    if documents.is_json_lines(text):
        return Source.of(documents.json_lines(text, repairs))
    data = documents.parse_json(text.open().read(), text.name, repairs)
    if not isinstance(data, list):
        return Source.of([(text.name, data)], data)
    return Source.of(((f"{path}, record {n}", item) for n, item in enumerate(data, 1)), data)


def is_archive(path: Path) -> bool:
    """Whether it is a ZIP archive and no workbook. A phone may share one without its suffix."""
    unnamed = suffix(path) not in (*SUFFIXES, *WORKBOOKS) and path.is_file()
    return path.suffix.lower() == ".zip" or (unnamed and zipfile.is_zipfile(path))


def files(folder: Path, repairs: Repairs) -> Iterator[File]:
    """A folder's or an archive's data files, by name with 10 after 9, and without hidden ones."""
    on_disk = folder.is_dir()
    found = (File(p) for p in folder.rglob("*") if not p.is_dir()) if on_disk else _members(folder)
    for file in sorted(found, key=lambda file: _natural(file.path)):
        path = file.path
        # Office keeps a lock file beside a workbook that is open.
        if any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts):
            continue
        known = suffix(path) in (*SUFFIXES, ".zip") if on_disk else path.suffix.lower() in SUFFIXES
        if known and not _ABOUT.fullmatch(path.name):
            yield file
        else:
            repairs.note("files of another type, skipped", path.name)


def _members(path: Path) -> Iterator[File]:
    """They are unpacked into memory, one at a time. Media are never read, and so do not count."""
    with _unzipping(path):
        archive = zipfile.ZipFile(path)  # It closes with the last of its members.
    members = {
        path / member.filename.replace("\\", "/").lstrip("/"): member
        for member in archive.infolist()
        if not member.is_dir()
    }
    size = sum(member.file_size for name, member in members.items() if suffix(name) in SUFFIXES)
    limits.require_within(limits.BYTES, size, "bytes", f"{path}, unpacked,")
    return (File(name, partial(_unzip, archive, member, name)) for name, member in members.items())


def _unzip(archive: zipfile.ZipFile, member: zipfile.ZipInfo, path: Path) -> bytes:
    # zipfile can stop at the stated size only with these two methods, which all services use.
    if member.flag_bits & 1 or member.compress_type not in (
        zipfile.ZIP_STORED,
        zipfile.ZIP_DEFLATED,
    ):
        raise LongtalkError(f"{path} has a password or an unusual compression: unpack it first.")
    with _unzipping(path), archive.open(member) as stream:
        return stream.read(member.file_size)


@contextmanager
def _unzipping(path: Path) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, OSError, EOFError, ValueError, RuntimeError) as error:
        raise LongtalkError(f"{path} cannot be unpacked: {error}.") from error


def unpacked(path: Path) -> Path:
    """The path without its `.gz`, if it has one."""
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def suffix(path: Path) -> str:
    """In lower case, and before any `.gz`."""
    return unpacked(path).suffix.lower()


def _natural(path: Path) -> list[str]:
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), part) for part in path.parts]
