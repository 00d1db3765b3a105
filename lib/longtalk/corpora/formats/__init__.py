"""The readers, and which of them a file is for."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from longtalk.corpora.decoding import Text
from longtalk.corpora.options import ADVICE, Options
from longtalk.corpora.reading import LacksColumns, Repairs, UnknownFormat
from longtalk.corpora.sources import EXCEL, Source, suffix, unpacked
from longtalk.corpora.spreadsheet import read_delimited
from longtalk.errors import LongtalkError

# The first reader that recognises a file reads it.
EXPORTS = {
    "whatsapp": "WhatsApp",
    "telegram": "Telegram",
    "meta": "Messenger or Instagram",
    "discord": "Discord",
    "slack": "Slack",
    "chatgpt": "ChatGPT",
    "claude": "Claude",
}
"""Readers of what a service hands out: `recognises(source)` and
`read(source, path, options, repairs)`, which yields the `Part`s of `corpora/chats.py`.
"""
DOCUMENTS = [
    "locomo",
    "gapchat",
    "real_persona_chat",
    "realtalk",
    "longmemeval",
    "share",
    "annotated",
]
"""Readers of a whole JSON or YAML document: `recognises(data)` and `read(data, repairs)`."""
RECORDS = ["msc", "chat", "table"]
"""Readers of rows, lines or list items: `recognises(record, options)` and
`read(records, name, options, repairs)`, where `name` is for an episode that has no id.
"""
NAMES = [*EXPORTS, *DOCUMENTS, *RECORDS, "screenplay"]
SUPPORTED = (
    "longtalk reads tables with a speaker and a text, records with a list of messages, WhatsApp's "
    "text export, the JSON exports of Telegram, Messenger, Instagram, Discord, Slack, ChatGPT and "
    f"Claude, screenplays, and the corpus formats {', '.join(DOCUMENTS)} and msc."
)


@runtime_checkable
class Joiner(Protocol):
    """A reader that must see what all its files gave together, as when an episode spans files."""

    def join(self, parts: list[Any], repairs: Repairs) -> list[Any]: ...


def reader_of(format: str) -> Any:
    """The module of that name in this folder. A run imports only the readers that it tries."""
    return import_module(f"{__name__}.{format}")


def recognise(
    source: Source, file: Path, format: str | None, options: Options, repairs: Repairs
) -> tuple[str, Source]:
    """A file's format, which the user may have named, and the file as that reader takes it."""
    is_table = source.text is not None or suffix(file) in EXCEL
    if source.text is not None:
        if format in (None, "whatsapp") and reader_of("whatsapp").recognises(source):
            return "whatsapp", source
        if format not in (None, "table", "discord", "screenplay", "whatsapp"):
            raise UnknownFormat(f"{file} is not JSON, as the format {format} is.")
        if format != "whatsapp":
            source = _as_table(source.text, file, format, options, repairs)
            if source.text is not None:
                return "screenplay", source
    if format == "screenplay":
        raise LongtalkError(f"{file} is no screenplay.")
    if format in EXPORTS and not reader_of(format).recognises(source):
        raise UnknownFormat(f"{file} is no export of {EXPORTS[format]}: {_described(source)}.")
    if format:
        return format, source
    # Whoever names a table's columns means it to be read by them.
    for name in () if is_table and options.columns else EXPORTS:
        if reader_of(name).recognises(source):
            return name, source
    if is_table:
        return "table", source
    for name in DOCUMENTS:
        if reader_of(name).recognises(source.document):
            return name, source
    for name in RECORDS if isinstance(source.first, dict) else ():
        if reader_of(name).recognises(source.first, options):
            return name, source
    raise _unknown(source, file)


def read_source(
    source: Source, file: Path, name: str, format: str, options: Options, repairs: Repairs
) -> list[Any]:
    """What the format's reader makes of a file: episodes, or parts of them."""
    reader = reader_of(format)
    if format in RECORDS:
        return reader.read(source.records, name, options, repairs)
    if format == "screenplay" and source.text:
        return reader.read_text(source.text.open().read(), unpacked(file).stem, repairs)
    if options.columns:
        repairs.note("files in a corpus's own format, where columns are not used", name)
    if format in EXPORTS:
        return list(reader.read(source, file, options, repairs))
    try:
        episodes = reader.read(source.document, repairs)
    except LongtalkError as error:
        raise LongtalkError(f"{file}: {error}.") from error
    if format == "share" and unpacked(file).name in reader.FILES:
        episodes = [replace(episode, split=unpacked(file).stem) for episode in episodes]
    return episodes


def _as_table(
    text: Text, file: Path, format: str | None, options: Options, repairs: Repairs
) -> Source:
    """Its rows; or the text itself, if it is a screenplay."""
    if format == "screenplay" or (format is None and suffix(file) in (".fountain", ".spmd")):
        return Source(text)
    try:
        _, records = read_delimited(text, options.wanted(), repairs)
    except LongtalkError as error:
        if not format and reader_of("screenplay").recognises_text(text.open().read(100_000)):
            return Source(text)
        if type(error) is UnknownFormat and not format and suffix(file) not in (".csv", ".tsv"):
            raise _unknown(Source(text), file) from error
        kind = LacksColumns if isinstance(error, UnknownFormat) else LongtalkError
        raise kind(f"{error} {ADVICE}") from error
    return Source.of(records)


def _unknown(source: Source, file: Path) -> UnknownFormat:
    """Naming columns helps only where rows, or a record's messages, have two texts to choose."""
    first = source.first if isinstance(source.first, dict) else {}
    rows = first.get("messages", [] if isinstance(source.document, dict) else [first])
    row = rows[0] if isinstance(rows, list) and rows and isinstance(rows[0], dict) else {}
    texts = sum(isinstance(value, str) for value in row.values())
    refusal = f"{file} is in none of the known formats: {_described(source)}."
    if texts > 1 and not any(isinstance(value, dict | list) for value in row.values()):
        return LacksColumns(f"{refusal} A table needs a speaker and a text. {ADVICE}")
    return UnknownFormat(f"{refusal} {SUPPORTED}")


def _described(source: Source) -> str:
    if source.text is not None:
        start = source.text.open().read(1000).strip().partition("\n")[0]
        return f"it is text that begins {start[:60]!r}" if start else "it is empty"
    data = source.first if source.first is not None else source.document
    if not isinstance(data, dict):
        return f"it holds {data!r:.60}"
    seen = f"it has the fields {list(data)!s:.200}"
    for key, value in data.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            return f"{seen}, and under {key!r:.40} records with {list(value[0])!s:.200}"
    return seen
