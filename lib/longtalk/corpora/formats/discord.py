"""DiscordChatExporter's JSON and CSV: a channel to a file, or to several parts.

Only JSON says who is a bot, so in CSV a bot is a speaker like any other.
"""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from longtalk.corpora.chats import FORWARDED, NOTICE, Part
from longtalk.corpora.reading import UNREADABLE, Model, readable, validate
from longtalk.corpora.sessions import Message
from longtalk.corpora.sources import Source
from longtalk.corpora.spreadsheet import Cells, Columns, folded
from longtalk.corpora.times import Time, read_times

_NEEDED = ("author", "date", "content", "attachments")
_HEADINGS = (*_NEEDED, "authorid", "reactions")
_TYPED = ("Default", "Reply", "19")  # Older versions give a reply's type as its number.
# The exporter's own sentences, which are in English whatever the user's language.
_STOCK = re.compile(
    r"(Started a call that lasted [\d,]+ minutes|Started a (call|thread)|Pinned a message"
    r"|Joined the server|Left the group|(Added|Removed) a recipient|Added .+ to the group"
    r"|Removed .+ from the group|Changed the channel (name|icon))\.|Changed the channel name: .+"
)


class _Named(Model):
    id: str
    name: str
    nickname: str | None = None
    isBot: bool = False


class _DiscordMessage(Model):
    id: str = ""
    type: str = "Default"
    timestamp: Time
    timestampEdited: Time | None = None
    content: str
    author: _Named


class _Channel(Model):
    channel: _Named
    messages: list[Any]


def recognises(source: Source) -> bool:
    keys = set(map(folded, source.samples[0])) if source.samples else set()
    # Whoever has added sessions or episodes has made a table of their own.
    is_csv = set(_NEEDED) <= keys and not keys & {"session", "episode"}
    return is_csv or source.has_fields("guild", "channel", "messages")


def read(source: Source) -> Iterator[Part]:
    path = source.path
    if not source.has_fields("guild", "messages"):
        title = re.sub(r" \[part \d+( of \d+)?\]$", "", path.stem)
        yield Part(path, [(path.parent, title)], title, list(_rows(source)))
        return
    for where, record in source.records:
        export = validate(_Channel, record, where)
        found = readable(_DiscordMessage, export.messages, path, source.repairs)
        records = sorted(found, key=lambda message: message.timestamp)
        # A bot is a speaker only where it is someone's one partner.
        has_pair = len({m.author.id for m in records if not m.author.isBot}) > 1
        messages = [FORWARDED if m.author.isBot and has_pair else _message(m) for m in records]
        yield Part(path, [export.channel.id], export.channel.name, messages)


def _message(m: _DiscordMessage) -> Message | str:
    if m.type not in _TYPED:
        return NOTICE
    name, edited = m.author.nickname or m.author.name, m.id and m.timestampEdited
    return Message(
        name, m.content, m.timestamp, person=m.author.id, key=m.id, edited=edited or datetime.min
    )


def _rows(source: Source) -> Iterator[Message | str]:
    cells = Cells(Columns({name: [name] for name in _HEADINGS}, _NEEDED[:3]), source.repairs, "")
    rows = [(where, cells.take(record, where)) for where, record in source.records]
    places = {row["date"]: where for where, row in rows}
    times, messages = read_times(places, source.options.date_order, source.repairs), []
    for where, row in rows:
        if not (time := times[row["date"]]):
            source.repairs.note(UNREADABLE, f"{where}: the time {row['date']!r:.40} is no date")
        elif _STOCK.fullmatch(row["content"]):
            yield NOTICE
        else:
            # A spreadsheet rounds the ids, and then only the names tell people apart.
            person = row["authorid"] if row.get("authorid", "").isdigit() else ""
            messages.append(Message(row["author"], row["content"], time, person=person))
    yield from sorted(messages, key=lambda message: message.time)
