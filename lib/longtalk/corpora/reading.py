"""What all readers share: the limits on size, a file's text, records, and the count of repairs."""

import gzip
import io
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from longtalk.dialogue import one_line
from longtalk.errors import LongtalkError, warn

# Each is far above real use.
LIMITS = {
    "bytes": 1_000_000_000,  # of a file or an archive, once unpacked
    "bytes of YAML": 20_000_000,  # the parser is slow
    "lines": 20_000_000,
    "nested levels": 200,  # as in the JSON parser
    "nested archives": 3,
    "characters": 1_000_000,  # of an utterance
}
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
UNREADABLE = "records that cannot be read, skipped"
Schema = TypeVar("Schema", bound=BaseModel)
Records = Iterable[tuple[str, Any]]
"""Rows, lines or list items, each after its file and place, which begin a message about it."""


class UnknownFormat(LongtalkError):
    """A file shows no sign of being data. In a folder, it may be someone's notes."""


class LacksColumns(UnknownFormat):
    """A table whose headings are not the usual ones. Naming its columns may help."""


class Repairs:
    """What a reader mended or left out, to be reported once."""

    def __init__(self) -> None:
        self.counts, self.examples = Counter[str](), defaultdict[str, list[str]](list)

    def note(self, what: str, example: str = "", *, times: int = 1) -> None:
        """Count `times` cases of `what`, a plural such as "empty sessions, dropped"."""
        if times:
            self.counts[what] += times
            self.examples[what] += [example] if example else []

    def include(self, other: "Repairs") -> None:
        self.counts.update(other.counts)
        for what, examples in other.examples.items():
            self.examples[what] += examples

    def __str__(self) -> str:
        parts = []
        for what, count in self.counts.items():
            examples = self.examples[what]
            shown = ", ".join(examples[:3]) + (", ..." if examples[3:] else "")
            parts.append(f"{what}: {count}" + (f" ({shown})" if shown else ""))
        return "; ".join(parts)

    def report(self, corpus: str) -> None:
        """Give the one warning, with each count and up to three examples, if there is any case."""
        if self.counts:
            warn(f"Reading {corpus}: {self}.")


class Model(BaseModel):
    """A record in which a number may stand for a text."""

    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)


def validate(schema: type[Schema], data: object, where: str) -> Schema:
    """`data` as a `schema`, or an error that names `where` and the first wrong field."""
    try:
        return schema.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        parts = where, ".".join(map(str, first["loc"])), first["msg"]
        raise LongtalkError(": ".join(filter(None, parts))) from error


def readable(
    schema: type[Schema], records: Iterable[object], file: Path, repairs: Repairs
) -> Iterator[Schema]:
    """Those records of an export that suit `schema`. Its owner cannot mend the others."""
    for number, record in enumerate(records, 1):
        try:
            yield validate(schema, record, f"{file}, record {number}")
        except LongtalkError as error:
            repairs.note(UNREADABLE, str(error))


@contextmanager
def reading_as(kind: str, where: object) -> Iterator[None]:
    """In a damaged file a parser raises whatever it runs into. This makes it our own error."""
    try:
        yield
    except LongtalkError:
        raise
    except Exception as error:
        raise LongtalkError(f"{where} cannot be read as {kind}: {one_line(str(error))}") from error


def require_within(unit: str, amount: float, where: object) -> None:
    """Refuse an `amount` that is over the limit for this `unit` of `LIMITS`."""
    if amount > LIMITS[unit]:
        raise LongtalkError(f"{where} is over the limit of {LIMITS[unit]:,} {unit}.")


def require_size(size: int, where: object) -> None:
    require_within("bytes", size, f"{where}, unpacked,")


@dataclass(frozen=True)
class Text:
    """Text that is decoded as it is read, since one emoji makes a string four times larger."""

    name: str
    content: bytes = field(repr=False)
    encoding: str

    def open(self) -> io.TextIOWrapper:
        """Without a byte-order mark, and with every line ending as a line feed."""
        stream = io.TextIOWrapper(io.BytesIO(self.content), self.encoding)
        if stream.read(1) != "\ufeff":
            stream.seek(0)
        return stream


def read_bytes(path: Path) -> bytes:
    with reading_as("a file", path):
        require_size(path.stat().st_size, path)
        return gunzipped(path.read_bytes(), path)


def gunzipped(content: bytes, path: Path) -> bytes:
    """The content, unpacked if it is gzipped."""
    if content.startswith(b"\x1f\x8b"):
        with reading_as("gzip", path), gzip.open(io.BytesIO(content)) as stream:
            content = stream.read(LIMITS["bytes"] + 1)
        require_size(len(content), path)
    return content


def as_text(content: bytes, name: str, encoding: str | None = None) -> Text:
    """The content in the `encoding` given, or else in the one that chardet detects."""
    import chardet

    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise LongtalkError(f"{name} is a workbook: save it as CSV UTF-8. Unpack an archive.")
    require_within("lines", max(content.count(b"\n"), content.count(b"\r")), name)
    if not encoding:
        escaped = ["hz", "utf-7"]  # In a chat, "~{" or "+AG-" is no escape into another script.
        guess = chardet.detect(content, max_bytes=len(content) or 1, exclude_encodings=escaped)
        encoding = (guess["encoding"] or "utf-8").lower()
    text = Text(name, content, encoding)
    try:
        stream = text.open()
        while stream.read(1 << 22):
            pass
    except LookupError as error:
        raise LongtalkError(f"{encoding!r} is no text encoding.") from error
    except UnicodeError as error:
        line = content.decode(encoding, "replace").partition("\ufffd")[0].count("\n") + 1
        raise LongtalkError(
            f"{name}, line {line}: cannot be read as {encoding}. Save the whole file as UTF-8, or "
            "name its encoding, as in --encoding gbk or encoding='gbk'."
        ) from error
    return text
