"""DiscordChatExporter's JSON and CSV: a channel to a file, or to several parts.

Only JSON says who is a bot, so in CSV a bot is a speaker like any other.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from longtalk.corpora.chats import FORWARDED, NOTICE, Message, Part, Time
from longtalk.corpora.options import Cells, Options
from longtalk.corpora.reading import Model, Records, Repairs, validate
from longtalk.corpora.sources import Source
from longtalk.corpora.spreadsheet import Columns, folded
from longtalk.corpora.times import read_times
from longtalk.errors import LongtalkError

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


class _Message(Model):
    type: str = "Default"
    timestamp: Time
    content: str
    author: _Named


class _Channel(Model):
    channel: _Named
    messages: list[_Message]


def recognises(source: Source) -> bool:
    if not isinstance(source.first, dict):
        return False
    keys = set(map(folded, source.first))
    # Whoever has added sessions or episodes has made a table of their own.
    is_csv = set(_NEEDED) <= keys and not keys & {"session", "episode"}
    return is_csv or {"guild", "channel", "messages"} <= keys


def read(source: Source, path: Path, options: Options, repairs: Repairs) -> Iterator[Part]:
    if "guild" not in source.first or "messages" not in source.first:
        title = re.sub(r" \[part \d+( of \d+)?\]$", "", path.stem)
        yield Part(path, (path.parent, title), title, list(_rows(source.records, options, repairs)))
        return
    for where, record in source.records:
        export = validate(_Channel, record, where)
        records = sorted(export.messages, key=lambda message: message.timestamp)
        # A bot is a speaker only where it is someone's one partner.
        has_pair = len({m.author.id for m in records if not m.author.isBot}) > 1
        messages = [FORWARDED if m.author.isBot and has_pair else _message(m) for m in records]
        yield Part(path, export.channel.id, export.channel.name, messages)


def _message(record: _Message) -> Message | str:
    if record.type not in _TYPED:
        return NOTICE
    author = record.author
    return Message(author.nickname or author.name, record.content, record.timestamp, author.id)


def _rows(records: Records, options: Options, repairs: Repairs) -> Iterator[Message | str]:
    cells = Cells(Columns({name: [name] for name in _HEADINGS}, _NEEDED[:3]), repairs, "")
    rows = [(where, cells.take(record, where)) for where, record in records]
    times = read_times({row["date"]: where for where, row in rows}, options.date_order, repairs)
    messages = []
    for where, row in rows:
        if not (time := times[row["date"]]):
            raise LongtalkError(f"{where}: the time {row['date']!r:.40} is no date.")
        if _STOCK.fullmatch(row["content"]):
            yield NOTICE
        else:
            # A spreadsheet rounds the ids, and then only the names tell people apart.
            person = f"{row.get('authorid')} {row['author']}"
            messages.append(Message(row["author"], row["content"], time, person))
    yield from sorted(messages, key=lambda message: message.time)
