"""The readers, and which of them a file is for."""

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
    share,
    table,
)
from longtalk.corpora.options import ADVICE, Options
from longtalk.corpora.reading import Records, Repairs
from longtalk.corpora.sources import Source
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
NAMES = [*DOCUMENTS, *RECORDS]


def read_source(
    source: Source, file: Path, name: str, format: str | None, options: Options, repairs: Repairs
) -> tuple[Any, list[Any]]:
    """A file's reader, and what it makes of the file."""
    if source.text is not None:
        try:
            _, records = read_delimited(source.text, options.wanted(), repairs)
        except LongtalkError as error:
            raise type(error)(f"{error} {ADVICE}") from error
        source, format = Source(records=records), format or "table"
    format = format or _recognise(source, options)
    if format is None:
        raise LongtalkError(f"{file} is in none of the known formats: {', '.join(NAMES)}. {ADVICE}")
    if format in RECORDS:
        return RECORDS[format], RECORDS[format].read(source.records, name, options, repairs)
    if options.columns:
        repairs.note("files in a corpus's own format, where columns are not used", name)
    try:
        return DOCUMENTS[format], DOCUMENTS[format].read(source.document, repairs)
    except LongtalkError as error:
        raise LongtalkError(f"{file}: {error}.") from error


def _recognise(source: Source, options: Options) -> str | None:
    names = [name for name, reader in DOCUMENTS.items() if reader.recognises(source.document)]
    if not names and isinstance(source.first, dict):
        names = [name for name, r in RECORDS.items() if r.recognises(source.first, options)]
    return next(iter(names), None)
