"""A Slack workspace's export: users.json, and for each channel a folder with a file to a day.

A channel is one chat, in which the messages of its threads stand in time order.
"""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime

from pydantic import AliasPath, Field

from longtalk.corpora.chats import FORWARDED, NOTICE, Part
from longtalk.corpora.reading import Model, Repairs, readable
from longtalk.corpora.sessions import Message
from longtalk.corpora.sources import Source
from longtalk.corpora.times import Time

_TYPED = (None, "thread_broadcast", "me_message")
_AUTHORS = {"user", "subtype", "bot_id"}
_MARKUP = re.compile(r"<([@#!]?)([^<>|]+)(?:\|([^<>]*))?>")


class _Profile(Model):
    real_name: str | None = None
    display_name: str | None = None
    name: str | None = None

    @property
    def best(self) -> str:
        return self.real_name or self.display_name or self.name or ""


class _User(_Profile):
    id: str
    profile: _Profile


class _SlackMessage(Model):
    ts: Time
    subtype: str | None = None
    user: str | None = None
    bot_id: str | None = None
    text: str | None = None
    user_profile: _Profile | None = None
    edited: Time = Field(datetime.min, validation_alias=AliasPath("edited", "ts"))


def recognises(source: Source) -> bool:
    return _lists_users(source) or any(
        record.get("type") == "message" and "ts" in record and record.keys() & _AUTHORS
        for record in source.samples
    )


def _lists_users(source: Source) -> bool:
    return any(
        {"id", "name"} <= r.keys() and isinstance(r.get("profile"), dict) for r in source.samples
    )


def read(source: Source) -> Iterator[Part]:
    path, listed = source.path, (record for _, record in source.records)
    if _lists_users(source):
        users = readable(_User, listed, path, source.repairs)
        yield Part(path, [], "", [], {user.id: user.profile.best or user.best for user in users})
        return
    records = sorted(readable(_SlackMessage, listed, path, source.repairs), key=lambda m: m.ts)
    names = {m.user: m.user_profile.best for m in records if m.user and m.user_profile}
    channel = path.resolve().parent if re.fullmatch(r"\d{4}-\d\d-\d\d", path.stem) else path
    title, messages = channel.name.removesuffix(".json"), list(map(_message, records))
    # Another export has the channel in another folder. Another workspace has other people.
    keys = [channel, *{(title, m.person) for m in messages if isinstance(m, Message)}]
    yield Part(path, keys, title, messages, names)


def join(parts: list[Part], repairs: Repairs) -> list[Part]:
    """A name may stand in any file, so ids are resolved once all are read."""
    names = {id: name for part in parts for id, name in part.names.items() if name}
    people = {m.person for part in parts for m in part.messages if isinstance(m, Message)}
    unnamed = len(people - names.keys())
    repairs.note("speakers kept under their id, as no users.json names them", times=unnamed)

    def named(m: Message) -> Message:
        return m._replace(speaker=names.get(m.person, m.person), text=_plain(m.text, names))

    return [
        part._replace(messages=[m if isinstance(m, str) else named(m) for m in part.messages])
        for part in parts
        if part.messages
    ]


def _message(record: _SlackMessage) -> Message | str:
    if record.bot_id or not record.user or record.user == "USLACKBOT":
        return FORWARDED
    if record.subtype not in _TYPED:
        return NOTICE
    text, time = record.text or "", record.ts
    return Message("", text, time, person=record.user, key=str(time), edited=record.edited)


def _plain(text: str, names: Mapping[str, str]) -> str:
    def shown(match: re.Match[str]) -> str:
        sign, target, label = match.groups("")
        if sign == "!":  # as in <!here>, or a team's or a date's label
            return label or f"@{target}"
        return sign + (names.get(target) or label or target)

    # Slack escapes only these three, and html.unescape would also read the &copy in an address.
    text = _MARKUP.sub(shown, text)
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
