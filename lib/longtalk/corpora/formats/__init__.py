"""The readers, and which of them a file is for."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from longtalk.corpora import overlaps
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
from longtalk.corpora.reading import LacksColumns, Repairs, UnknownFormat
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


def _having(*fields: str) -> Callable[[Source], bool]:
    """Recognises a file in which some record has all these fields."""
    return lambda source: source.has_fields(*fields)


# The first that recognises a file reads it.
FORMATS = {
    "whatsapp": Format(whatsapp.recognises, whatsapp.read, overlaps.aligned),
    "telegram": Format(telegram.recognises, telegram.read),
    "meta": Format(meta.recognises, meta.read),
    "discord": Format(discord.recognises, discord.read),
    "slack": Format(slack.recognises, slack.read, slack.join),
    "chatgpt": Format(assistants.recognises_chatgpt, assistants.read_chatgpt),
    "claude": Format(_having("chat_messages"), assistants.read_claude),
    "locomo": Format(locomo.recognises, locomo.read),
    "realtalk": Format(locomo.recognises_realtalk, locomo.read_realtalk),
    "gapchat": Format(_having("gap", "sessions"), gapchat.read, gapchat.join),
    "real_persona_chat": Format(
        _having("dialogue_id", "interlocutors"), real_persona_chat.read, real_persona_chat.join
    ),
    "longmemeval": Format(_having("haystack_sessions"), longmemeval.read),
    "share": Format(share.recognises, share.read, share.join),
    "annotated": Format(_having("speakers", "sessions"), annotated.read),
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
            return "whatsapp", source
        if format == "screenplay" or (not format and suffix(source.path) in (".fountain", ".spmd")):
            return "screenplay", source
        if format not in (None, "table", "discord"):
            raise UnknownFormat(f"{source.path} is not JSON, as the format {format} is.")
        try:
            _, records = read_delimited(source.text, source.options.wanted(), source.repairs)
        except LongtalkError as error:
            if not format and screenplay.recognises(source):
                return "screenplay", source
            is_meant = format or suffix(source.path) in (".csv", ".tsv")
            if type(error) is UnknownFormat and not is_meant:
                raise _unknown(source) from error
            refusal = LacksColumns if isinstance(error, UnknownFormat) else LongtalkError
            raise refusal(f"{error} {ADVICE}") from error
        source = source.with_records(records)
    if format and format in (*SERVICES, "screenplay") and not FORMATS[format].recognises(source):
        raise _unknown(source, f"not in the format {format}")
    if format is None and is_table:
        # Whoever names a table's columns means it to be read by them.
        format = "discord" if discord.recognises(source) and not source.options.columns else "table"
    format = format or next((name for name, f in FORMATS.items() if f.recognises(source)), None)
    # YAML reads 007 as 7.
    if format is None or (format in ("chat", "table") and suffix(source.path) in YAML):
        raise _unknown(source)
    return format, source


def _unknown(source: Source, verdict: str = "in none of the known formats") -> UnknownFormat:
    """Rows with two texts to choose from may be a table's, and so are no mere side file."""
    first = source.samples[0] if source.samples else {}
    seen = f"has the fields {list(first)!s:.200}" if first else f"holds {source.document!r:.60}"
    if source.text is not None:
        seen = f"is text that begins {source.text.open().readline(60).strip()!r}"
    is_flat = not any(isinstance(value, dict | list) for value in first.values())
    has_texts = sum(isinstance(value, str) for value in first.values()) > 1
    is_rows = not isinstance(source.document, dict) and suffix(source.path) not in YAML
    refusal = LacksColumns if is_rows and is_flat and has_texts else UnknownFormat
    return refusal(f"{source.path} is {verdict}: it {seen}. {SUPPORTED} {ADVICE}")
