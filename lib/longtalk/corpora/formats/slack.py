"""A Slack workspace's export: users.json, and for each channel a folder with a file to a day.

A channel is one chat, in which the messages of its threads stand in time order.
"""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from pydantic import AliasPath, Field

from longtalk.corpora.chats import FORWARDED, NOTICE, Part
from longtalk.corpora.reading import Model, Repairs, readable
from longtalk.corpora.sessions import Message
from longtalk.corpora.sources import Source
from longtalk.corpora.times import Time

_TYPED = (None, "thread_broadcast", "me_message")
_MARKUP = re.compile(r"<([@#!]?)([^<>|]+)(?:\|([^<>]*))?>")


class _User(Model):
    id: str
    name: str
    profile: dict[str, Any]


class _SlackMessage(Model):
    ts: Time
    subtype: str | None = None
    user: str | None = None
    bot_id: str | None = None
    text: str | None = None
    user_profile: dict[str, Any] | None = None
    edited: Time = Field(datetime.min, validation_alias=AliasPath("edited", "ts"))


def recognises(source: Source) -> bool:
    said = (r for r in source.samples if r.get("type") == "message" and "ts" in r)
    has_author = any(record.keys() & {"user", "subtype", "bot_id"} for record in said)
    return has_author or source.has_fields("id", "name", "profile")


def read(source: Source) -> Iterator[Part]:
    path, listed = source.path, (record for _, record in source.records)
    if source.has_fields("id", "name", "profile"):
        users = readable(_User, listed, path, source.repairs)
        yield Part(path, [], "", [], names={u.id: _name(u.profile) or u.name for u in users})
        return
    records = sorted(readable(_SlackMessage, listed, path, source.repairs), key=lambda m: m.ts)
    names = {m.user: _name(m.user_profile) for m in records if m.user and m.user_profile}
    channel = path.resolve().parent if re.fullmatch(r"\d{4}-\d\d-\d\d", path.stem) else path
    title, messages = channel.name.removesuffix(".json"), list(map(_message, records))
    # Another export has the channel in another folder. Another workspace has other people.
    keys = [channel, *{(title, m.person) for m in messages if isinstance(m, Message)}]
    yield Part(path, keys, title, messages, names=names)


def join(parts: list[Part], repairs: Repairs) -> list[Part]:
    """A name may stand in any file, so ids are resolved once all are read."""
    names = {id: name for part in parts for id, name in part.names.items() if name}

    def named(m: Message | str) -> Message | str:
        if isinstance(m, str):
            return m
        return m._replace(speaker=names.get(m.person, m.person), text=_plain(m.text, names))

    return [p._replace(messages=list(map(named, p.messages))) for p in parts if p.messages]


def _name(profile: dict[str, Any]) -> str:
    return str(profile.get("real_name") or profile.get("display_name") or profile.get("name") or "")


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
