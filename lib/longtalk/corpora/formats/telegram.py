"""Telegram Desktop's result.json: one chat, or a whole account."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, AliasPath, Field

from longtalk.corpora.chats import FORWARDED, NOTICE, Message, Part, Time
from longtalk.corpora.options import Options
from longtalk.corpora.reading import Model, Repairs, validate
from longtalk.corpora.sources import Source


class _Entity(Model):
    text: str


class _Message(Model):
    # Old files have only the local date.
    time: Time = Field(validation_alias=AliasChoices("date_unixtime", "date"))
    sender: str | None = Field(None, alias="from")
    from_id: str | None = None
    text: str | list[str | _Entity] = ""


class _Chat(Model):
    id: str | None = None
    name: str | None = None
    messages: list[dict[str, Any]] = Field([])


class _Account(Model):
    chats: list[_Chat] = Field([], validation_alias=AliasPath("chats", "list"))
    left: list[_Chat] = Field([], validation_alias=AliasPath("left_chats", "list"))


def recognises(source: Source) -> bool:
    match source.document:
        case {"chats": {"list": list()}}:
            return True
        case {"messages": [{"type": "message" | "service", "text": _} as first, *_]}:
            return bool({"date", "date_unixtime"} & first.keys()) and "role" not in first
    return False


def read(source: Source, path: Path, options: Options, repairs: Repairs) -> Iterator[Part]:
    data = source.document
    account = validate(
        _Account, data if "chats" in data else {"chats": {"list": [data]}}, str(path)
    )
    for number, chat in enumerate(account.chats + account.left, 1):
        places = (f"{path}, chat {number}, message {n + 1}" for n in range(len(chat.messages)))
        messages = list(map(_message, chat.messages, places))
        # A chat may be exported again for other dates. Its id alone is only the other person's.
        people = frozenset(m.person for m in messages if isinstance(m, Message))
        yield Part(
            path, (chat.id, people) if chat.id else (path, number), chat.name or "", messages
        )


def _message(record: dict[str, Any], where: str) -> Message | str:
    if record.get("type") != "message":
        return NOTICE
    if record.keys() & {"forwarded_from", "via_bot"}:
        return FORWARDED
    message = validate(_Message, record, where)
    # Bold words, links and mentions are pieces of their own, even within a word.
    text = "".join(piece if isinstance(piece, str) else piece.text for piece in message.text)
    return Message(message.sender or "Deleted account", text, message.time, message.from_id or "")
