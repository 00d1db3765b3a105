"""Telegram Desktop's result.json: one chat, or a whole account."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from pydantic import AliasChoices, AliasPath, Field

from longtalk.corpora.chats import FORWARDED, NOTICE, Part
from longtalk.corpora.reading import Model, readable, validate
from longtalk.corpora.sessions import Message
from longtalk.corpora.sources import Source
from longtalk.corpora.times import Time


class _Entity(Model):
    text: str


class _TelegramMessage(Model):
    id: str = ""
    type: str
    # Old files have only the local date.
    time: Time = Field(validation_alias=AliasChoices("date_unixtime", "date"))
    edited_unixtime: Time = datetime.min
    sender: str | None = Field(None, alias="from")
    from_id: str | None = None
    text: str | list[str | _Entity] = ""
    relayed_from: Any = Field(None, validation_alias=AliasChoices("forwarded_from", "via_bot"))


class _TelegramChat(Model):
    id: str | None = None
    name: str | None = None
    messages: list[Any] = Field([])


class _Account(Model):
    chats: list[Any] = Field([], validation_alias=AliasPath("chats", "list"))
    left: list[Any] = Field([], validation_alias=AliasPath("left_chats", "list"))


def recognises(source: Source) -> bool:
    match source.document:
        case {"chats": {"list": list()}}:
            return True
        case {"messages": list(messages)}:
            said = (m for m in messages if isinstance(m, dict) and m.get("type") == "message")
            return any("role" not in m and m.keys() & {"date", "date_unixtime"} for m in said)
    return False


def read(source: Source) -> Iterator[Part]:
    path, repairs = source.path, source.repairs
    account = validate(_Account, source.document, str(path))
    chats = account.chats + account.left if source.has_fields("chats") else [source.document]
    for number, chat in enumerate(readable(_TelegramChat, chats, path, repairs)):
        messages = list(map(_message, readable(_TelegramMessage, chat.messages, path, repairs)))
        # A chat may be exported again for other dates. Its id alone is only the other person's.
        people = frozenset(m.person for m in messages if isinstance(m, Message))
        key = (chat.id, people) if chat.id else (path, number)
        yield Part(path, [key], chat.name or "", messages)


def _message(record: _TelegramMessage) -> Message | str:
    if record.type != "message":
        return NOTICE
    if "relayed_from" in record.model_fields_set:  # It is null for a deleted account.
        return FORWARDED
    # Bold words, links and mentions are pieces of their own, even within a word.
    text = "".join(piece if isinstance(piece, str) else piece.text for piece in record.text)
    name, person = record.sender or "Deleted account", record.from_id or ""
    key = f"{record.id} {record.time}" if record.id else ""  # each account has its own numbers
    return Message(name, text, record.time, person=person, key=key, edited=record.edited_unixtime)
