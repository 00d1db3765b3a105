"""What the readers of exports share: from a file's messages to whole chats, and on to the table."""

import difflib
import hashlib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

from pydantic import AfterValidator

from longtalk.corpora.formats import EXPORTS, table
from longtalk.corpora.options import Options
from longtalk.corpora.reading import Repairs
from longtalk.dialogue import Episode, one_line
from longtalk.errors import LongtalkError

if TYPE_CHECKING:
    import pandas as pd

# Why a message is no utterance. A reader gives one of these in its place.
NOTICE = "notices and deleted messages, dropped"
MEDIA = "media and other messages without text, dropped"
FORWARDED = "forwarded and automatic messages, dropped"
HIDDEN = "system messages, tool calls and reasoning, dropped"
BRANCH = "messages that were edited away or regenerated, dropped"
_COPY = "messages that are exported twice, kept once"

_ASSISTANTS = ("chatgpt", "claude")
_ID = re.compile(rf"({'|'.join(EXPORTS)})-[0-9a-f]{{8}}")
_HOW_TO_LIST = "List them with lt.corpora.list_chats, or with longtalk convert --list"


def _in_utc(time: datetime) -> datetime:
    if not 1 < time.year < 9999:
        raise ValueError("the year is out of range")
    return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time


Time = Annotated[datetime, AfterValidator(_in_utc)]
"""From ISO 8601, or from Unix time in seconds or milliseconds."""


class Message(NamedTuple):
    speaker: str
    text: str
    time: datetime
    person: str = ""
    """The service's id for the speaker, whose name may change or be someone else's too."""


class Part(NamedTuple):
    """What one file holds of a chat. An assistant's conversation is a part, and so a session."""

    file: Path
    key: Hashable
    """Alike for all the parts of a chat."""
    title: str
    messages: Sequence[Message | str]
    names: Mapping[str, str] = {}
    """By id, where the messages of other files may need them."""


class Chat(NamedTuple):
    """All the parts of one chat. `dropped` has a reason for each message that is no utterance."""

    id: str
    title: str
    file: Path
    parts: list[list[Message]]
    """Oldest first, and each speaker under one name of their own."""
    dropped: list[str]

    @property
    def messages(self) -> list[Message]:
        return [message for part in self.parts for message in part]

    @property
    def speakers(self) -> int:
        return len({message.speaker for message in self.messages})


def service_of(episode: str) -> str:
    """The service that an episode's id names, or "". So a converted export is still known."""
    return EXPORTS[match[1]] if (match := _ID.fullmatch(episode)) else ""


def branch(
    parents: Mapping[str, str | None], times: Mapping[str, datetime], leaf: str | None = None
) -> list[str]:
    """The nodes of a tree from its root down to `leaf`, or else to the newest leaf."""
    if leaf not in parents:
        inner = set(parents.values())
        leaves = [node for node in reversed(list(times)) if node not in inner]
        leaf = max(leaves, key=times.__getitem__, default=None)
    nodes: dict[str, None] = {}
    while leaf is not None and leaf in parents and leaf not in nodes:
        nodes[leaf], leaf = None, parents[leaf]
    return list(reversed(nodes))


def whole_chats(by_format: Mapping[str, Sequence[Part]], repairs: Repairs) -> list[Chat]:
    """The chats that these parts make up, by their keys.

    A message that several parts hold is kept once. Two chats that open alike are taken for
    exports of the same one, and the longer is kept.
    """
    by_key = defaultdict[tuple[str, Hashable], list[Part]](list)
    for format, parts in by_format.items():
        for part in parts:
            by_key[format, part.key].append(part)
    chats: dict[str, Chat] = {}
    for (format, _), parts in by_key.items():
        chat = _chat_from_parts(format, parts)
        if not chat.parts:
            repairs.note("chats in which nothing was typed, skipped")
        elif (other := chats.setdefault(chat.id, chat)) is not chat:
            repairs.note("chats that are exported twice, the longer kept")
            chats[chat.id] = max(other, chat, key=lambda copy: len(copy.messages))
    return list(chats.values())


def _chat_from_parts(format: str, parts: list[Part]) -> Chat:
    dropped = [m for part in parts for m in part.messages if isinstance(m, str)]
    typed = [[m for m in part.messages if not isinstance(m, str)] for part in parts]
    dropped += [MEDIA for part in typed for m in part if not m.text.strip()]
    typed = [[_tidied(m) for m in part if m.text.strip()] for part in typed]
    kept, seen = [], set[tuple[str, str, datetime]]()
    for part in sorted(filter(None, typed), key=lambda part: part[0].time):
        marks = [(m.person, m.text, m.time) for m in part]
        new = [m for m, mark in zip(part, marks, strict=True) if mark not in seen]
        dropped += [_COPY] * (len(part) - len(new))
        seen.update(marks)
        kept.append(new)
    names = _names(m for part in kept for m in part)
    kept = [[m._replace(speaker=names[m.person]) for m in p] for p in kept if p]
    # Ids are published with the figures. A digest of the opening names nobody, cannot be guessed
    # from a list of names, and stays the same when the chat is exported again.
    opening = [(m.speaker, one_line(m.text)) for part in kept[:10] for m in part[:10]][:10]
    id = f"{format}-{hashlib.sha256(ascii(opening).encode()).hexdigest()[:8]}"
    return Chat(id, one_line(parts[0].title), parts[0].file, kept, dropped)


def _tidied(message: Message) -> Message:
    """Without an id, people are told apart by name, however its spaces and accents are stored."""
    name = one_line(unicodedata.normalize("NFC", message.speaker)) or "Unknown"
    return message._replace(speaker=name, person=message.person or name)


def _names(messages: Iterable[Message]) -> dict[str, str]:
    """Each person's latest name, with a number if someone else has it too."""
    latest = {message.person: message.speaker for message in messages}
    names, counts = {}, Counter[str]()
    for person, name in latest.items():
        counts[name] += 1
        names[person] = name if counts[name] == 1 else f"{name} ({counts[name]})"
    return names


def choose(chats: list[Chat], wanted: str | Iterable[str] | None, repairs: Repairs) -> list[Chat]:
    """The chats that `wanted` names, as `chats` does for `load`."""
    if wanted is None:
        # Notes to oneself, channels and messages that nobody answered are no conversations.
        chosen = [chat for chat in chats if chat.speakers > 1] or chats
        repairs.note(
            "chats in which only one person writes, skipped", times=len(chats) - len(chosen)
        )
        if len(chosen) > 1:
            hint = "chats read, of which chats= or longtalk convert --chat can choose some"
            repairs.note(hint, times=len(chosen))
        return chosen
    words = (
        list(wanted) if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]
    )
    if not words:
        raise LongtalkError(f"chats is empty, so no chat is chosen. {_HOW_TO_LIST}.")
    ids = {chat.id for word in words for chat in _matching(chats, str(word))}
    return [chat for chat in chats if chat.id in ids]


def _matching(chats: list[Chat], word: str) -> list[Chat]:
    found = [chat for chat in chats if word.casefold() in (chat.id, chat.title.casefold())]
    if len(found) > 1:
        ids = ", ".join(chat.id for chat in found)
        raise LongtalkError(f"Several chats have the title {word!r}. Choose by id: {ids}.")
    if not found and word in ("pairs", "groups"):
        found = [c for c in chats if (c.speakers == 2 if word == "pairs" else c.speakers > 2)]
    if not found:
        nearest = difflib.get_close_matches(word, [chat.title for chat in chats], n=1, cutoff=0.4)
        hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
        raise LongtalkError(f"No chat matches {word!r}.{hint} {_HOW_TO_LIST}.")
    return found


def listing(chats: list[Chat]) -> "pd.DataFrame":
    """The table that `list_chats` returns."""
    import pandas as pd  # slow to import

    times = ([message.time.date() for message in chat.messages] for chat in chats)
    rows = [
        (chat.id, chat.title, chat.speakers, len(days), min(days), max(days))
        for chat, days in zip(chats, times, strict=True)
    ]
    frame = pd.DataFrame(rows, columns=["id", "title", "speakers", "messages", "first", "last"])
    return frame.sort_values("messages", ascending=False, kind="stable", ignore_index=True)


def to_episodes(chats: list[Chat], options: Options, repairs: Repairs) -> list[Episode]:
    """An episode for each chat, made by the reader of tables.

    A messenger's chat is cut into sessions at its pauses. An assistant's conversations are the
    sessions, in order of their start. One that was resumed later stays whole, so its end may be
    newer than the next session.
    """
    options, sittings = replace(options, columns={}), []
    for chat in chats:
        for reason in chat.dropped:
            repairs.note(reason)
        sittings += table.read(_rows(chat, repairs), chat.id, options, repairs, ordered=True)
    return table.join(sittings, repairs)


def _rows(chat: Chat, repairs: Repairs) -> Iterator[tuple[str, dict[str, str]]]:
    has_sessions = chat.id.startswith(_ASSISTANTS)
    for number, part in enumerate(chat.parts, 1):
        if has_sessions and number < len(chat.parts) and part[-1].time > chat.parts[number][0].time:
            repairs.note("conversations that go on after the next one began, kept whole before it")
        for speaker, text, time, _ in part:
            row = {"speaker": speaker, "text": text, "time": time.isoformat()}
            row["session"] = str(number) if has_sessions else ""
            yield f"{chat.file}, message of {row['time']}", row
