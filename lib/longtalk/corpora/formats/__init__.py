"""The readers, and which of them a file is for."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from longtalk.corpora.chats import SERVICES
from longtalk.corpora.formats import (
    annotated,
    assistants,
    chat,
    discord,
    gapchat,
    locomo,
    longmemeval,
    meta,
    msc,
    real_persona_chat,
    screenplay,
    share,
    slack,
    table,
    telegram,
    whatsapp,
)
from longtalk.corpora.reading import LacksColumns, Repairs, Text, UnknownFormat
from longtalk.corpora.sessions import join
from longtalk.corpora.sources import EXCEL, YAML, Source, suffix
from longtalk.corpora.spreadsheet import ADVICE, read_delimited
from longtalk.errors import LongtalkError


class Format(NamedTuple):
    recognises: Callable[[Source], bool]
    read: Callable[[Source], Iterable[Any]]
    """Gives a file's episodes; or, of an export or for `join`, their parts."""
    join: Callable[[list[Any], Repairs], list[Any]] | None = None
    """For a format that must see what all its files gave, as when an episode spans files."""


# The first that recognises a file reads it.
FORMATS = {
    "whatsapp": Format(whatsapp.recognises, whatsapp.read),
    "telegram": Format(telegram.recognises, telegram.read),
    "meta": Format(meta.recognises, meta.read),
    "discord": Format(discord.recognises, discord.read),
    "slack": Format(slack.recognises, slack.read, slack.join),
    "chatgpt": Format(assistants.recognises_chatgpt, assistants.read_chatgpt),
    "claude": Format(assistants.recognises_claude, assistants.read_claude),
    "locomo": Format(locomo.recognises, locomo.read),
    "realtalk": Format(locomo.recognises_realtalk, locomo.read_realtalk),
    "gapchat": Format(gapchat.recognises, gapchat.read, gapchat.join),
    "real_persona_chat": Format(
        real_persona_chat.recognises, real_persona_chat.read, real_persona_chat.join
    ),
    "longmemeval": Format(longmemeval.recognises, longmemeval.read),
    "share": Format(share.recognises, share.read, share.join),
    "annotated": Format(annotated.recognises, annotated.read),
    "msc": Format(msc.recognises, msc.read, msc.join),
    "chat": Format(chat.recognises, chat.read, join),
    "table": Format(table.recognises, table.read, join),
    "screenplay": Format(screenplay.recognises, screenplay.read, share.join),
}
SUPPORTED = (
    "longtalk reads tables with a speaker and a text, records with a list of messages, WhatsApp's "
    "text export, the JSON exports of Telegram, Messenger, Instagram, Discord, Slack, ChatGPT and "
    "Claude, screenplays, and the corpus formats locomo, realtalk, gapchat, real_persona_chat, "
    "longmemeval, share, annotated and msc."
)


def recognise(source: Source, format: str | None) -> tuple[str, Source]:
    """A file's format, which the user may have named, and the file as that reader takes it."""
    is_table = source.text is not None or suffix(source.path) in EXCEL
    if source.text is not None:
        if format == "whatsapp" or (format is None and whatsapp.recognises(source)):
            format = "whatsapp"
        elif format in (None, "table", "discord", "screenplay"):
            format, source = _table_or_screenplay(source, source.text, format)
        else:
            raise UnknownFormat(f"{source.path} is not JSON, as the format {format} is.")
    if format == "screenplay" and source.text is None:
        raise LongtalkError(f"{source.path} is no screenplay.")
    if format in SERVICES and not FORMATS[format].recognises(source):
        raise UnknownFormat(
            f"{source.path} is no export of {SERVICES[format]}: {_described(source)}."
        )
    if format is None and is_table:
        # Whoever names a table's columns means it to be read by them.
        format = "discord" if discord.recognises(source) and not source.options.columns else "table"
    format = format or next((name for name, f in FORMATS.items() if f.recognises(source)), None)
    has_columns = format in ("chat", "table")
    if format is None or (has_columns and suffix(source.path) in YAML):  # YAML reads 007 as 7
        raise _unknown(source)
    if source.options.columns and not has_columns:
        source.repairs.note(
            "files in a corpus's own format, where columns are not used", source.name
        )
    return format, source


def _table_or_screenplay(
    source: Source, text: Text, format: str | None
) -> tuple[str | None, Source]:
    kind = suffix(source.path)
    if format == "screenplay" or (format is None and kind in (".fountain", ".spmd")):
        return "screenplay", source
    try:
        _, records = read_delimited(text, source.options.wanted(), source.repairs)
    except LongtalkError as error:
        if not format and screenplay.recognises(source):
            return "screenplay", source
        if type(error) is UnknownFormat and not format and kind not in (".csv", ".tsv"):
            raise _unknown(source) from error
        refusal = LacksColumns if isinstance(error, UnknownFormat) else LongtalkError
        raise refusal(f"{error} {ADVICE}") from error
    return format, source.with_records(records)


def _unknown(source: Source) -> UnknownFormat:
    """Naming columns helps only where rows, or a record's messages, have two texts to choose."""
    first = source.samples[0] if source.samples else {}
    rows = first.get("messages", [] if isinstance(source.document, dict) else [first])
    row = rows[0] if isinstance(rows, list) and rows and isinstance(rows[0], dict) else {}
    texts = sum(isinstance(value, str) for value in row.values())
    refusal = f"{source.path} is in none of the known formats: {_described(source)}."
    is_flat = not any(isinstance(value, dict | list) for value in row.values())
    if texts > 1 and is_flat and suffix(source.path) not in YAML:
        return LacksColumns(f"{refusal} A table needs a speaker and a text. {ADVICE}")
    return UnknownFormat(f"{refusal} {SUPPORTED}")


def _described(source: Source) -> str:
    if source.text is not None:
        start = source.text.open().read(1000).strip().partition("\n")[0]
        return f"it is text that begins {start[:60]!r}" if start else "it is empty"
    if not source.samples:
        return f"it holds {source.document!r:.60}"
    seen = f"it has the fields {list(source.samples[0])!s:.200}"
    for key, value in source.samples[0].items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            return f"{seen}, and under {key!r:.40} records with {list(value[0])!s:.200}"
    return seen
