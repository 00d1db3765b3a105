"""From a file to its text: unpacked, within the limits, and in the encoding it was saved in."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from longtalk.corpora import limits
from longtalk.errors import LongtalkError

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
GUESSES = ("cp1252", "cp932")
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_CHUNK = 1 << 22
_BOMS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16's, with which it begins
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


@dataclass(frozen=True)
class Text:
    """Decoded as it is read, since one emoji makes a whole string four times as large."""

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
        limits.require_within(limits.BYTES, path.stat().st_size, "bytes", str(path))
        with path.open("rb") as file:
            content = b"".join(_chunks(file, str(path)))
        if content.startswith(b"\x1f\x8b"):
            for _ in _chunks(gzip.GzipFile(fileobj=io.BytesIO(content)), f"{path}, unpacked,"):
                pass  # measured before any of it is kept
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read()
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise LongtalkError(f"{path} cannot be read: {cause}.") from error
    if path.suffix.lower() == ".zip":
        raise LongtalkError(f"{path} is an archive: unpack it.")
    if path.suffix.lower() in WORKBOOKS or content.startswith(_WORKBOOK_STARTS):
        raise LongtalkError(f"{path} is a workbook: save it as CSV UTF-8.")
    return content


def as_text(content: bytes, name: str, encoding: str | None = None) -> Text:
    lines = max(content.count(b"\n"), content.count(b"\r"))
    limits.require_within(limits.LINES, lines, "lines", name)
    place = name
    for candidate in [encoding] if encoding else _encodings(content):
        text = Text(name, content, candidate)
        try:
            stream = text.open()
            while stream.read(_CHUNK):
                pass
        except LookupError as error:
            raise LongtalkError(f"{candidate!r} is no text encoding.") from error
        except UnicodeError:
            place = f"{name}, line {_first_fault(content, candidate)}:"
        else:
            return text
    tried = encoding or "UTF-8, UTF-16, cp1252 or cp932"
    raise LongtalkError(f"{place} cannot be read as {tried}. Save the whole file as UTF-8.")


def decode(content: bytes, name: str, encoding: str | None = None) -> tuple[str, str]:
    """A file's text, and the encoding that it was read in."""
    text = as_text(content, name, encoding)
    return text.open().read(), text.encoding


def _chunks(file: io.BufferedIOBase, name: str) -> Iterator[bytes]:
    size = 0
    while chunk := file.read(_CHUNK):
        size += len(chunk)
        limits.require_within(limits.BYTES, size, "bytes", name)
        yield chunk


def _first_fault(content: bytes, encoding: str) -> int:
    return content.decode(encoding, "replace").partition("\ufffd")[0].count("\n") + 1


def _encodings(content: bytes) -> Iterator[str]:
    if marked := [encoding for bom, encoding in _BOMS.items() if content.startswith(bom)]:
        yield marked[0]
    elif b"\0" in content and content.count(0) * 50 > len(content):
        yield "utf-16-le" if content[1::2].count(0) > content[::2].count(0) else "utf-16-be"
    else:
        yield "utf-8"
        # Where much of it is UTF-8, a code page would garble that part.
        text = content.decode(errors="replace")
        faults = text.count("\ufffd")
        if len(text) - len(text.encode("ascii", "ignore")) - faults < faults:
            yield from reversed(GUESSES) if _is_japanese(content) else GUESSES


def _is_japanese(content: bytes) -> bool:
    """Western text often decodes as cp932 too (`’s` is a kanji), but not into kana or words."""
    text = content.decode("cp932", errors="replace")
    words = (word.encode("cp932") for word in re.findall("[一-鿿]{2,}", text))
    return bool(re.search("[ぁ-ヶ]", text)) or any(sum(b > 127 for b in w) > 2 for w in words)
