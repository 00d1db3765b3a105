"""The readers, and which of them a file is for."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from longtalk.corpora import (
    annotated,
    chat,
    gapchat,
    locomo,
    msc,
    real_persona_chat,
    realtalk,
    screenplay,
    share,
    table,
)
from longtalk.corpora.decoding import Text
from longtalk.corpora.options import ADVICE, Options
from longtalk.corpora.reading import Records, Repairs, UnknownFormat
from longtalk.corpora.sources import Source, suffix, unpacked
from longtalk.corpora.spreadsheet import read_delimited
from longtalk.dialogue import Episode
from longtalk.errors import LongtalkError


class Reader(Protocol):
    """Of a whole JSON or YAML document."""

    def recognises(self, data: Any) -> bool: ...
    def read(self, data: Any, repairs: Repairs) -> list[Episode]: ...


class RecordReader(Protocol):
    """Of rows, lines or list items. `name` serves an episode that the records do not name."""

    def recognises(self, record: Any, options: Options) -> bool: ...
    def read(
        self, records: Records, name: str, options: Options, repairs: Repairs
    ) -> list[Any]: ...


@runtime_checkable
class Joiner(Protocol):
    """A reader that must see what all its files gave together, as when an episode spans files."""

    def join(self, parts: list[Any], repairs: Repairs) -> list[Episode]: ...


DOCUMENTS: dict[str, Reader] = {
    "locomo": locomo,
    "gapchat": gapchat,
    "real_persona_chat": real_persona_chat,
    "realtalk": realtalk,
    "share": share,
    "annotated": annotated,
}
RECORDS: dict[str, RecordReader] = {"msc": msc, "chat": chat, "table": table}
NAMES = [*DOCUMENTS, *RECORDS, "screenplay"]


def read_source(
    source: Source, file: Path, name: str, format: str | None, options: Options, repairs: Repairs
) -> tuple[Any, list[Any]]:
    """A file's reader, and what it makes of the file."""
    if source.text is not None:
        return _read_text(source.text, file, name, format, options, repairs)
    if format == "screenplay":
        raise LongtalkError(f"{file} is no screenplay.")
    format = format or _recognise(source, options)
    if format is None:
        raise LongtalkError(f"{file} is in none of the known formats: {', '.join(NAMES)}. {ADVICE}")
    if format in RECORDS:
        return RECORDS[format], RECORDS[format].read(source.records, name, options, repairs)
    if options.columns:
        repairs.note("files in a corpus's own format, where columns are not used", name)
    try:
        episodes = DOCUMENTS[format].read(source.document, repairs)
    except LongtalkError as error:
        raise LongtalkError(f"{file}: {error}.") from error
    if format == "share" and unpacked(file).name in share.FILES:
        episodes = [replace(episode, split=unpacked(file).stem) for episode in episodes]
    return DOCUMENTS[format], episodes


def _read_text(
    text: Text, file: Path, name: str, format: str | None, options: Options, repairs: Repairs
) -> tuple[Any, list[Any]]:
    if format not in (None, "table", "screenplay"):
        raise UnknownFormat(f"{file} is not JSON, as the format {format} is.")
    if format == "table" or (format is None and suffix(file) not in (".fountain", ".spmd")):
        try:
            _, records = read_delimited(text, options.wanted(), repairs)
        except LongtalkError as error:
            if format or not screenplay.recognises_text(text.open().read(100_000)):
                raise type(error)(f"{error} {ADVICE}") from error
        else:
            return table, table.read(records, name, options, repairs)
    return screenplay, screenplay.read_text(text.open().read(), unpacked(file).stem, repairs)


def _recognise(source: Source, options: Options) -> str | None:
    names = [name for name, reader in DOCUMENTS.items() if reader.recognises(source.document)]
    if not names and isinstance(source.first, dict):
        names = [name for name, r in RECORDS.items() if r.recognises(source.first, options)]
    return next(iter(names), None)
