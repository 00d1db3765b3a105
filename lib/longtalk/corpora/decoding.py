"""From a file to its text: unpacked, within the limits, and in the encoding it was saved in."""

import codecs
import gzip
import io
import math
import zlib
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from longtalk.corpora import limits
from longtalk.errors import LongtalkError

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
GUESSES = ("cp1252", "cp932", "cp1251")
"""Western, Japanese and Cyrillic Windows. Offered more, the detector mistakes these for others."""
_UNICODE = ("utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32")
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_CHUNK = 1 << 22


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
        limits.require_within(limits.BYTES, path.stat().st_size, "bytes", str(path))
        with path.open("rb") as file:
            content = file.read(limits.BYTES + 1)  # a pipe states no size
        limits.require_within(limits.BYTES, len(content), "bytes", str(path))
        if content.startswith(b"\x1f\x8b"):
            size = gzip.GzipFile(fileobj=io.BytesIO(content)).seek(limits.BYTES + 1)
            limits.require_within(limits.BYTES, size, "bytes", f"{path}, unpacked,")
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
    """The content in the `encoding` given, or else in the one that is detected.

    What is not Unicode is taken for the best of `GUESSES`, or refused if none fits. The guess can
    be wrong for any other code page, and for a file with few words outside ASCII, such as an
    English chat with Japanese names.
    """
    lines = max(content.count(b"\n"), content.count(b"\r"))
    limits.require_within(limits.LINES, lines, "lines", name)
    plain = Text(name, content, "utf-8")
    if not encoding and not _may_be_utf16(content) and _is_readable(plain):
        return plain
    text = Text(name, content, encoding or _detected(content) or "utf-8")
    if not _is_readable(text):
        line = content.decode(text.encoding, "replace").partition("\ufffd")[0].count("\n") + 1
        raise LongtalkError(
            f"{name}, line {line}: cannot be read as {text.encoding}. Save the whole file as "
            "UTF-8, or name its encoding, as in --encoding gbk or encoding='gbk'."
        )
    return text


def _is_readable(text: Text) -> bool:
    try:
        stream = text.open()
        while stream.read(_CHUNK):
            pass
    except LookupError as error:
        raise LongtalkError(f"{text.encoding!r} is no text encoding.") from error
    except UnicodeError:
        return False
    return True


def _detected(content: bytes) -> str | None:
    """The encoding of what is not plain UTF-8, or None if it cannot be told."""
    from charset_normalizer import from_bytes

    if _may_be_utf16(content):
        sample, choices, most_noise = content, [*_UNICODE], math.inf
    else:
        # The detector reads only a few stretches, which must hold the bytes that tell.
        lines = io.BytesIO(content)
        sample = next(lines) + b"".join(islice((x for x in lines if not x.isascii()), 200))
        if _is_damaged_utf8(sample):
            return None
        choices, most_noise = [*GUESSES], 0.3
    matches = from_bytes(
        sample, threshold=most_noise, cp_isolation=choices, preemptive_behaviour=False
    )
    if (best := matches.best()) is None:
        return None
    # It gives a tie to cp932, which reads a pound sign as a bracket.
    tied = (m for m in matches if m.chaos <= best.chaos and "cp1252" in m.could_be_from_charset)
    return "cp1252" if any(tied) else codecs.lookup(best.encoding).name


def _may_be_utf16(content: bytes) -> bool:
    """It has a NUL in each ASCII character, and so often passes for UTF-8 too."""
    return b"\0" in content[:200] or content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def _is_damaged_utf8(content: bytes) -> bool:
    """Where much of it is UTF-8, a code page would garble that part."""
    text = content.decode(errors="replace")
    faults = text.count("\ufffd")
    sound = len(text) - len(text.encode("ascii", "ignore")) - faults
    return sound >= faults or content.startswith(codecs.BOM_UTF8)
