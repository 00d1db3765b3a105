"""DiscordChatExporter's JSON and CSV: a channel to a file, or to several parts.

Only JSON says who is a bot, so in CSV a bot is a speaker like any other.
"""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from pydantic import AliasChoices, AliasPath, Field

from longtalk.corpora.chats import FORWARDED, NOTICE, Part
from longtalk.corpora.reading import Model, readable, validate
from longtalk.corpora.sessions import Message
from longtalk.corpora.sources import Source
from longtalk.corpora.spreadsheet import folded
from longtalk.corpora.times import Time

_HEADINGS = {"author", "date", "content", "attachments"}
_TYPED = ("Default", "Reply", "19")  # Older versions give a reply's type as its number.
# The exporter's own sentences, which are in English whatever the user's language.
_STOCK = re.compile(
    r"(Started a call that lasted [\d,]+ minutes|Started a (call|thread)|Pinned a message"
    r"|Joined the server|Left the group|(Added|Removed) a recipient|Added .+ to the group"
    r"|Removed .+ from the group|Changed the channel (name|icon))\.|Changed the channel name: .+"
)


class _DiscordMessage(Model):
    """By its keys in JSON, or its headings in CSV."""

    id: str = ""
    type: str = ""
    time: Time = Field(validation_alias=AliasChoices("timestamp", "date"))
    timestampEdited: Time | None = None
    text: str = Field(validation_alias="content")
    person: str = Field("", validation_alias=AliasChoices(AliasPath("author", "id"), "authorid"))
    name: str = Field(validation_alias=AliasChoices(AliasPath("author", "name"), "author"))
    nickname: str | None = Field(None, validation_alias=AliasPath("author", "nickname"))
    is_bot: bool = Field(False, validation_alias=AliasPath("author", "isBot"))


class _Channel(Model):
    id: str = Field(validation_alias=AliasPath("channel", "id"))
    title: str = Field(validation_alias=AliasPath("channel", "name"))
    messages: list[Any]


def recognises(source: Source) -> bool:
    keys = set(map(folded, source.samples[0])) if source.samples else set()
    # Whoever has added sessions or episodes has made a table of their own.
    is_csv = keys >= _HEADINGS and not keys & {"session", "episode"}
    return is_csv or source.has_fields("guild", "channel", "messages")


def read(source: Source) -> Iterator[Part]:
    path = source.path
    if source.has_fields("guild", "messages"):
        exports = (validate(_Channel, record, where) for where, record in source.records)
        channels = [(export.id, export.title, export.messages) for export in exports]
    else:
        title = re.sub(r" \[part \d+( of \d+)?\]$", "", path.stem)
        rows = (row if isinstance(row, dict) else {} for _, row in source.records)
        listed = [{folded(key): cell for key, cell in row.items()} for row in rows]
        channels = [(str(path.parent / title), title, listed)]
    for id, title, listed in channels:
        found = readable(_DiscordMessage, listed, path, source.repairs)
        records = sorted(found, key=lambda message: message.time)
        # A bot is a speaker only where it is someone's one partner.
        has_pair = len({m.person for m in records if not m.is_bot}) > 1
        messages = [FORWARDED if m.is_bot and has_pair else _message(m) for m in records]
        yield Part(path, [id], title, messages)


def _message(m: _DiscordMessage) -> Message | str:
    if m.type not in _TYPED if m.type else _STOCK.fullmatch(m.text):
        return NOTICE
    # A spreadsheet rounds the ids, and then only the names tell people apart.
    person, edited = "" if "E+" in m.person else m.person, m.timestampEdited or datetime.min
    return Message(m.nickname or m.name, m.text, m.time, person=person, key=m.id, edited=edited)
