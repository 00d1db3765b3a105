"""What the readers of exports share: from the files' parts to whole chats, and on to episodes."""

import difflib
import hashlib
import heapq
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import chain, islice, pairwise
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from longtalk.corpora.reading import Repairs
from longtalk.corpora.sessions import (
    Message,
    RawSession,
    connected_groups,
    split_at_pauses,
    to_episode,
    without_repeats,
)
from longtalk.dialogue import Episode, one_line
from longtalk.errors import LongtalkError

SERVICES = {
    "whatsapp": "WhatsApp",
    "telegram": "Telegram",
    "meta": "Messenger or Instagram",
    "discord": "Discord",
    "slack": "Slack",
    "chatgpt": "ChatGPT",
    "claude": "Claude",
}
"""The formats whose readers give `Part`s, with their services' names."""
# Why a message is no utterance. A reader gives one of these in its place.
NOTICE = "notices and deleted messages, dropped"
MEDIA = "media and other messages without text, dropped"
FORWARDED = "forwarded and automatic messages, dropped"
HIDDEN = "system messages, tool calls and reasoning, dropped"
BRANCH = "messages that were edited away or regenerated, dropped"
_COPY = "messages that are exported twice, kept once"
_ASSISTANTS = ("chatgpt", "claude")


class Part(NamedTuple):
    """What one file holds of a chat, or one conversation with an assistant."""

    file: Path
    keys: Collection[Hashable]
    """Parts that share any of these are of one chat."""
    title: str
    messages: Sequence[Message | str]
    conversation: str | None = None
    """Its id, which a later export keeps."""
    names: Mapping[str, str] = {}
    """By id, where the messages of other files may need them."""


class ExportedChat(NamedTuple):
    """All the parts of one chat. `dropped` has a reason for each message that is no utterance."""

    id: str
    title: str
    file: Path
    conversations: list[list[Message]]
    """A messenger's chat is one. Each speaker is under one name of their own."""
    dropped: list[str]

    @property
    def messages(self) -> list[Message]:
        return list(chain.from_iterable(self.conversations))

    @property
    def speakers(self) -> int:
        return len({message.speaker for message in self.messages})


def service_of(episode: str) -> str:
    """The service that an episode's id names, or "". So a converted export is still known."""
    match = re.fullmatch(r"(\w+)-[0-9a-f]{8}", episode)
    return SERVICES.get(match[1], "") if match else ""


def whole_chats(format: str, parts: Sequence[Part], repairs: Repairs) -> list[ExportedChat]:
    """The chats that one service's parts make up, by their keys and the messages that they share.

    Two chats that only open alike, as after a change of time zone, are taken for exports of the
    same one too, and the longer is kept.
    """
    typed = [list(_typed(part)) for part in parts]
    runs = (_runs(own if parts[1:] else []) for own in typed)
    marks = [[*part.keys, *own] for part, own in zip(parts, runs, strict=True)]
    chats: dict[str, ExportedChat] = {}
    for group in map(sorted, connected_groups(marks)):
        chat = _chat(format, [parts[n] for n in group], [typed[n] for n in group])
        if not chat.conversations:
            repairs.note("chats in which nothing was typed, skipped")
        elif (other := chats.setdefault(chat.id, chat)) is not chat:
            repairs.note("chats that are exported twice, the longer kept")
            chats[chat.id] = max(other, chat, key=lambda copy: len(copy.messages))
    return list(chats.values())


def _typed(part: Part) -> Iterator[Message]:
    """Without an id, people are told apart by name, however its spaces and accents are stored."""
    for m in part.messages:
        if not isinstance(m, str) and (text := unicodedata.normalize("NFC", m.text).strip()):
            name = one_line(unicodedata.normalize("NFC", m.speaker)) or "Unknown"
            yield m._replace(speaker=name, text=text, person=m.person or name)


def _runs(messages: Sequence[Message]) -> Iterator[int]:
    """Hashes that only the same chat has: an exchange, or a message among the same people.

    One person's messages alone prove nothing, since they may be sent to several chats at once.
    """
    people = frozenset(message.speaker for message in messages)
    for a, b in pairwise(messages):
        if a.speaker != b.speaker:
            yield hash((a[:3], b[:3]))
    yield from (hash((people, message[:3])) for message in messages if len(people) > 1)


def _chat(format: str, parts: list[Part], typed: list[list[Message]]) -> ExportedChat:
    dropped = [m for part in parts for m in part.messages if isinstance(m, str)]
    total = sum(map(len, typed))
    dropped += [MEDIA] * (sum(len(part.messages) for part in parts) - len(dropped) - total)
    # Of a conversation that has grown between two exports, the longer copy counts.
    ids = [part.conversation or n for n, part in enumerate(parts)]
    copies = [(id, own) for id, own in zip(ids, typed, strict=True) if own]
    longest = dict(sorted(copies, key=lambda copy: (len(copy[1]), copy[1][-1].time)))
    typed = [own for id, own in copies if longest[id] is own]
    # Times may be in whole minutes. Then a part that begins within another is the later one.
    inner = {message[:3] for own in typed for message in own[1:]} if typed[1:] else set()
    typed.sort(key=lambda own: (own[0].time, own[0][:3] in inner))
    kept = list(filter(None, without_repeats(typed)))
    dropped += [_COPY] * (total - sum(map(len, kept)))
    if kept and format not in _ASSISTANTS:
        kept = [_with_edits(heapq.merge(*kept, key=attrgetter("time")), dropped)]
    names = _names(chain.from_iterable(kept))
    # A digest of the opening names nobody, cannot be guessed from a list of names, and stays the
    # same when the chat is exported again.
    opening = [(names[m.person], one_line(m.text)) for m in islice(chain.from_iterable(kept), 10)]
    id = f"{format}-{hashlib.sha256(ascii(opening).encode()).hexdigest()[:8]}"
    conversations = [[Message(names[m.person], m.text, m.time) for m in own] for own in kept]
    return ExportedChat(id, one_line(parts[0].title), parts[0].file, conversations, dropped)


def _with_edits(messages: Iterable[Message], dropped: list[str]) -> list[Message]:
    """An edit that no key links to its original replaces the sender's last message, if alike."""
    kept, latest = list[Message](), dict[str, int]()
    for message in messages:
        if message.edited > datetime.min and not message.key and message.person in latest:
            before = kept[latest[message.person]]
            texts = before.text[:1000], message.text[:1000]
            if difflib.SequenceMatcher(None, *texts, autojunk=False).ratio() >= 0.7:
                kept[latest[message.person]] = before._replace(text=message.text)
                dropped.append(BRANCH)
                continue
        latest[message.person] = len(kept)
        kept.append(message)
    return kept


def _names(messages: Iterable[Message]) -> dict[str, str]:
    """Each person's latest name, with a number if someone else has it too."""
    latest = {message.person: message.speaker for message in messages}
    names, counts = {}, Counter[str]()
    for person, name in latest.items():
        counts[name] += 1
        names[person] = name if counts[name] == 1 else f"{name} ({counts[name]})"
    return names


def choose(
    chats: list[ExportedChat], wanted: str | Iterable[str] | None, repairs: Repairs
) -> list[ExportedChat]:
    """The chats that `wanted` names, as `chats` does for `load`."""
    if wanted is None:
        # Notes to oneself, channels and messages that nobody answered are no conversations.
        chosen = [chat for chat in chats if chat.speakers > 1] or chats
        repairs.note("chats with one writer only, skipped", times=len(chats) - len(chosen))
        return chosen
    words = [wanted] if isinstance(wanted, str) or not isinstance(wanted, Iterable) else wanted
    ids = {chat.id for word in words for chat in _matching(chats, str(word))}
    if not ids:
        raise LongtalkError("chats is empty, so no chat is chosen.")
    return [chat for chat in chats if chat.id in ids]


def _matching(chats: list[ExportedChat], word: str) -> list[ExportedChat]:
    found = [chat for chat in chats if word.casefold() in (chat.id, chat.title.casefold())]
    if len(found) > 1:
        ids = ", ".join(chat.id for chat in found)
        raise LongtalkError(f"Several chats have the title {word!r}. Choose by id: {ids}.")
    if not found and word in ("pairs", "groups"):
        found = [c for c in chats if (c.speakers == 2 if word == "pairs" else c.speakers > 2)]
    if not found:
        raise LongtalkError(
            f"No chat matches {word!r}. List them with lt.corpora.list_chats, or with longtalk "
            "convert --list."
        )
    return found


def chat_episode(chat: ExportedChat, gap: float, repairs: Repairs) -> Episode:
    """The chat's conversations, cut at each pause of `gap` hours, with the pieces in time order."""
    for reason, count in Counter(chat.dropped).items():
        repairs.note(reason, times=count)
    pieces = [run for said in chat.conversations for run in split_at_pauses(said, gap)]
    if chat.id.startswith(_ASSISTANTS):
        cuts = len(pieces) - len(chat.conversations)
        repairs.note("conversations that are resumed after a pause, cut there", times=cuts)
        pieces.sort(key=lambda run: run[0].time)
    sessions = [RawSession(str(chat.file), chat.id, "", run[0].time, run) for run in pieces]
    return to_episode(chat.id, sessions, repairs)
