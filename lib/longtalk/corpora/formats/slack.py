"""A Slack workspace's export: users.json, and for each channel a folder with a file to a day.

A channel is one chat, in which the messages of its threads stand in time order.
"""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from longtalk.corpora.chats import FORWARDED, NOTICE, Message, Part, Time
from longtalk.corpora.options import Options
from longtalk.corpora.reading import Model, Repairs, validate
from longtalk.corpora.sources import Source

_TYPED = (None, "thread_broadcast", "me_message")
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


class _Message(Model):
    ts: Time
    subtype: str | None = None
    user: str | None = None
    bot_id: str | None = None
    text: str | None = None
    user_profile: _Profile = _Profile()


def recognises(source: Source) -> bool:
    match source.first:
        case {"type": "message", "ts": _} as first:
            return bool({"user", "subtype", "bot_id"} & first.keys())
        case {"id": _, "name": _, "profile": dict()}:
            return True
    return False


def read(source: Source, path: Path, options: Options, repairs: Repairs) -> Iterator[Part]:
    if "profile" in source.first:
        users = (validate(_User, record, where) for where, record in source.records)
        yield Part(path, path, "", [], {user.id: user.profile.best or user.best for user in users})
        return
    records = [validate(_Message, record, where) for where, record in source.records]
    messages = [_message(record) for record in sorted(records, key=lambda record: record.ts)]
    names = {m.user: m.user_profile.best for m in records if m.user and m.user_profile.best}
    channel = path.resolve().parent if re.fullmatch(r"\d{4}-\d\d-\d\d", path.stem) else path
    yield Part(path, channel, channel.name.removesuffix(".json"), messages, names)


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


def _message(record: _Message) -> Message | str:
    if record.bot_id or record.user in (None, "", "USLACKBOT"):
        return FORWARDED
    if record.subtype not in _TYPED:
        return NOTICE
    return Message("", record.text or "", record.ts, record.user)


def _plain(text: str, names: Mapping[str, str]) -> str:
    def shown(match: re.Match[str]) -> str:
        sign, target, label = match.groups("")
        if sign == "!":  # as in <!here>, or a team's or a date's label
            return label or f"@{target}"
        return sign + (names.get(target) or label or target)

    # Slack escapes only these three, and html.unescape would also read the &copy in an address.
    text = _MARKUP.sub(shown, text)
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
