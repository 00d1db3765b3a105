"""Messenger's and Instagram's message_N.json, and Messenger's files of encrypted chats.

Notices of reactions, nicknames and themes are known in English only. In another language they
pass for messages.
"""

import re
import unicodedata
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Any

from pydantic import AfterValidator, AliasChoices, Field

from longtalk.corpora.chats import MEDIA, NOTICE, Part
from longtalk.corpora.reading import Model, readable, validate
from longtalk.corpora.sessions import Message
from longtalk.corpora.sources import Source
from longtalk.corpora.times import Time

_SENDER = ("sender_name", "senderName")
_EVENTS = ("Call", "Subscribe", "Unsubscribe", "placeholder")
# No field marks these notices, so they are known by their wording.
_STOCK = re.compile(
    r"Liked a message|(.+ r|R)eacted \S+ to your message|.+ sent an attachment\."
    r"|(You are now connected on Messenger|You can now (message and call|call) each other.*)\.?"
    r"|This poll is no longer available\.|.+'s poll has multiple updates\."
    r"|The (video chat|video call|call) ended\.|(Audio|Video) (call|chat) ended"
    r"|.+ (set (the|your|his own|her own|their own) nickname( for .+)? to .+"
    r"|set the (emoji|quick reaction) to \S+|changed the (chat theme|theme to .+|group photo))\."
)
_DEED = re.compile(
    r" (sent (a|\d+) (photo|video|link|sticker|GIF|voice message|(live )?location)s?"
    r"|unsent a message|pinned a message|shared a story|named the group .+|created a poll: .+"
    r"|(started|joined|missed) (an?|the|your) (audio |video )?(call|chat)( from .+)?)\."
)


def _repaired(text: str) -> str:
    """Each byte of UTF-8 is written as a character, except in the files of encrypted chats."""
    try:
        return unicodedata.normalize("NFC", text).encode("latin-1").decode()
    except UnicodeError:
        return text


_Text = Annotated[str, AfterValidator(_repaired)]


class _MetaMessage(Model):
    sender: _Text = Field("", validation_alias=AliasChoices(*_SENDER))
    time: Time = Field(validation_alias=AliasChoices("timestamp_ms", "timestamp"))
    text: _Text | None = Field(None, validation_alias=AliasChoices("content", "text"))
    unsent: bool = Field(False, validation_alias=AliasChoices("is_unsent", "isUnsent"))
    type: str = ""
    call_duration: Any = None
    users: Any = None
    share: Any = None


class _Thread(Model):
    title: _Text = Field("", validation_alias=AliasChoices("title", "threadName"))
    thread_path: str = ""
    messages: list[Any]


def recognises(source: Source) -> bool:
    match source.document:
        case {"participants": _, "messages": list(messages)}:
            return any(isinstance(m, dict) and m.keys() & _SENDER for m in messages)
    return False


def read(source: Source) -> Iterator[Part]:
    path = source.path
    thread = validate(_Thread, source.document, str(path))
    records = list(readable(_MetaMessage, thread.messages, path, source.repairs))
    if not source.has_fields("threadName"):
        records.reverse()  # The newest come first, even among those of one instant.
    messages = [_message(record) for record in sorted(records, key=lambda record: record.time)]
    is_numbered = re.fullmatch(r"message_\d+", path.stem)
    key = thread.thread_path or ((path.parent, thread.title) if is_numbered else path)
    yield Part(path, [key], thread.title, messages)


def _message(record: _MetaMessage) -> Message | str:
    text = (record.text or "").strip()
    if record.type in _EVENTS or record.unsent or record.users or record.call_duration is not None:
        return NOTICE
    subjects = ("You", record.sender, record.sender.partition(" ")[0])
    deeds = [text.removeprefix(subject) for subject in subjects if text.startswith(subject)]
    if len(text) < 200 and (_STOCK.fullmatch(text) or any(map(_DEED.fullmatch, deeds))):
        return NOTICE
    # In any language, the sentence on a share begins with who shared it.
    if record.share and subjects[2] and text.startswith(subjects[2]) and text.endswith("."):
        return MEDIA
    # An edit comes as a further message, with nothing but this mark to tell.
    edited = record.time if text.endswith(" (edited)") else datetime.min
    return Message(record.sender, text.removesuffix(" (edited)"), record.time, edited=edited)
