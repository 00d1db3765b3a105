"""What all readers share: the limits on size, a file's text, records, and the count of repairs."""

import codecs
import gzip
import io
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from longtalk.errors import LongtalkError, warn

# Each is far above real use, and is checked before the work.
LIMITS = {
    "bytes": 1_000_000_000,  # of a file or an archive, once unpacked
    "bytes of YAML": 20_000_000,  # the parser is slow
    "lines": 20_000_000,
    "nested levels": 200,  # the JSON parser's own
    "characters": 1_000_000,  # of an utterance, or of a cell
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
        self._counts, self._examples = Counter[str](), defaultdict[str, list[str]](list)

    def note(self, what: str, example: str = "", *, times: int = 1) -> None:
        """Count `times` cases of `what`, a plural such as "empty sessions, dropped"."""
        if times:
            self._counts[what] += times
            self._examples[what] += [example] if example else []

    def include(self, other: "Repairs") -> None:
        self._counts.update(other._counts)
        for what, examples in other._examples.items():
            self._examples[what] += examples

    def hide_examples(self) -> None:
        """For private chats, where an example may name someone."""
        self._examples.clear()

    def __str__(self) -> str:
        parts = []
        for what, count in self._counts.items():
            examples = self._examples[what]
            shown = ", ".join(examples[:3]) + (", ..." if examples[3:] else "")
            parts.append(f"{what}: {count}" + (f" ({shown})" if shown else ""))
        return "; ".join(parts)

    def report(self, corpus: str) -> None:
        """Give the one warning, with each count and up to three examples, if there is any case."""
        if self._counts:
            warn(f"Reading {corpus}: {self}.")


class Model(BaseModel):
    """A record in which a number may stand for a text."""

    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)


def validate(schema: type[Schema], data: object, where: str) -> Schema:
    """`data` as a `schema`, or an error that names `where` and the first wrong field."""
    try:
        return schema.model_validate(data)
    except ValidationError as error:
        raise LongtalkError(_first_fault(error, where)) from error


def _first_fault(error: ValidationError, where: str) -> str:
    first = error.errors()[0]
    return ": ".join(filter(None, [where, ".".join(map(str, first["loc"])), first["msg"]]))


def readable(
    schema: type[Schema], records: Iterable[object], file: Path, repairs: Repairs
) -> Iterator[Schema]:
    """Those records of an export that suit `schema`. Its owner cannot mend the others."""
    for number, record in enumerate(records, 1):
        try:
            yield schema.model_validate(record)
        except ValidationError as error:
            repairs.note(UNREADABLE, _first_fault(error, f"{file}, record {number}"))


def require_within(unit: str, amount: float, where: str) -> None:
    """Refuse an `amount` that is over the limit for this `unit` of `LIMITS`."""
    if amount > LIMITS[unit]:
        raise LongtalkError(f"{where} is over the limit of {LIMITS[unit]:,} {unit}.")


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
    """A file's content, unpacked if it is gzipped."""
    try:
        require_within("bytes", path.stat().st_size, str(path))
        with path.open("rb") as file:
            content = file.read(LIMITS["bytes"] + 1)  # a pipe states no size
        require_within("bytes", len(content), str(path))
        if content.startswith(b"\x1f\x8b"):
            size = gzip.GzipFile(fileobj=io.BytesIO(content)).seek(LIMITS["bytes"] + 1)
            require_within("bytes", size, f"{path}, unpacked,")
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read()
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise LongtalkError(f"{path} cannot be read: {cause}.") from error
    if path.suffix.lower() == ".zip":
        raise LongtalkError(f"{path} is an archive: unpack it.")
    if path.suffix.lower() in WORKBOOKS or content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise LongtalkError(f"{path} is a workbook: save it as CSV UTF-8.")
    return content


def as_text(content: bytes, name: str, encoding: str | None = None) -> Text:
    """The content in the `encoding` given, or else in the one that chardet detects."""
    import chardet

    require_within("lines", max(content.count(b"\n"), content.count(b"\r")), name)
    # In a chat, "~{" or "+AG-" is no escape into another script.
    encoding = (
        encoding
        or chardet.detect(content, max_bytes=len(content) or 1, exclude_encodings=["hz", "utf-7"])[
            "encoding"
        ]
    )
    try:
        text = Text(name, content, codecs.lookup(encoding or "utf-8").name)
        stream = text.open()
        while stream.read(1 << 22):
            pass
    except LookupError as error:
        raise LongtalkError(f"{encoding!r} is no text encoding.") from error
    except UnicodeError as error:
        line = content.decode(text.encoding, "replace").partition("\ufffd")[0].count("\n") + 1
        raise LongtalkError(
            f"{name}, line {line}: cannot be read as {text.encoding}. Save the whole file as "
            "UTF-8, or name its encoding, as in --encoding gbk or encoding='gbk'."
        ) from error
    return text
