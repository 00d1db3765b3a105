"""From the sessions of tables and chat logs, in any order and any file, to episodes."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from longtalk.corpora.placeholders import is_placeholder
from longtalk.corpora.reading import Repairs
from longtalk.dialogue import Episode, Session, Utterance
from longtalk.errors import LongtalkError

_LONG = 10_000  # characters: more than a window of 2,048 tokens holds
_NUMBERED = re.compile(r"(\D*)(\d{1,18}|\d{4}-\d\d-\d\d)(\D*)")
# A spreadsheet takes a text such as "- sure" for a formula, and saves the result.
_CELL_ERRORS = {"#NAME?", "#VALUE!", "#REF!", "#N/A", "#ERROR!"}
# UTF-8 that was opened as cp1252 or Latin-1 and saved again: an accent, a quote, an emoji, kana.
_GARBLED = re.compile("Ã[\xa0-\xbf]|â[€\x80]|ð[Ÿ\x9f]|ã[\x81-\x83]")


class Line(NamedTuple):
    """An utterance as its file gives it. Its `id` may be missing, and its `time` is unread."""

    speaker: str
    text: str
    caption: str = ""
    id: str = ""
    time: str = ""


class Sitting(NamedTuple):
    """A session before it is ordered and numbered. `label` is what the file calls it."""

    where: str
    episode: str
    label: str
    date: datetime | None
    lines: Sequence[Line]


def join(parts: Iterable[Sitting], repairs: Repairs) -> list[Episode]:
    """The episodes that these sessions make up, each in order and without placeholders.

    Two sessions of one episode with the same label are an error. So a table's episode can span
    files only if they have a session column.
    """
    by_episode: dict[str, list[Sitting]] = defaultdict(list)
    places: dict[tuple[str, str], Sitting] = {}
    for part in parts:
        if (
            part.label
            and (first := places.setdefault((part.episode, part.label), part)) is not part
        ):
            raise LongtalkError(
                f"{part.where}: session {part.label!r} of episode {part.episode!r} is also at "
                f"{first.where}. Remove the copy, or give each its own episode or session."
            )
        by_episode[part.episode].append(part)
    spellings: dict[str, str] = {}
    for name in by_episode:
        if spellings.setdefault(unicodedata.normalize("NFKC", name).casefold(), name) != name:
            repairs.note("episodes named like another but for case or width, kept apart", name)
    episodes = [_episode(name, sittings, repairs) for name, sittings in by_episode.items()]
    episodes = [episode for episode in episodes if episode.sessions]
    # A copy would lend an episode its own past as a stranger's, and cross a split.
    originals: dict[int, str] = {}
    for episode in (episode for episode in episodes if len(episode.sessions) > 1):
        content = hash(tuple(u.text for u in episode.utterances))
        if (original := originals.setdefault(content, episode.id)) != episode.id:
            repairs.note("episodes that copy another, kept", f"{episode.id} = {original}")
    return episodes


@lru_cache(maxsize=100_000)  # episodes then share the strings
def utterance_id(session: int, position: int) -> str:
    """For an utterance that brings none. Both count from 1."""
    return f"D{session}:{position}"


def _episode(name: str, listed: list[Sitting], repairs: Repairs) -> Episode:
    sittings = _in_order(listed)
    if any(one is not other for one, other in zip(sittings, listed, strict=True)):
        repairs.note("episodes whose sessions are put in order of number or time", name)
    odd = [sitting for sitting in listed if not sitting.label.isdigit()]
    for sitting in odd if 2 * len(odd) <= len(listed) else ():
        repairs.note("sessions without a number among numbered ones, kept apart", sitting.where)
    ids = [line.id for sitting in sittings for line in sitting.lines]
    own_ids = all(ids) and len(set(ids)) == len(ids)
    if any(ids) and not own_ids:
        repairs.note("episodes whose utterance ids repeat or are missing, numbered anew", name)
    sessions: list[Session] = []
    for number, sitting in enumerate(sittings, 1):
        # Placeholders count in the ids, as they do for someone who cites a row as evidence.
        said = tuple(
            Utterance(u.id if own_ids else utterance_id(number, n), u.speaker, u.text, u.caption)
            for n, u in enumerate(sitting.lines, 1)
            if u.caption or not is_placeholder(u.text)
        )
        dropped = len(sitting.lines) - len(said)
        repairs.note("placeholders for media and deleted messages, dropped", times=dropped)
        if said:
            sessions.append(Session(len(sessions) + 1, said, sitting.date))
    episode = Episode(name, tuple(sessions))
    _note_oddities(episode, repairs)
    return episode


def _in_order(sittings: list[Sitting]) -> list[Sitting]:
    """By number where the labels count, as S1, S2; else by time; else by number; else as listed."""
    keys: list[Any] = list(range(len(sittings)))
    matches = [match for s in sittings if (match := _NUMBERED.fullmatch(s.label))]
    counting = False
    if len(matches) == len(sittings) and len({(m[1].lower(), m[3]) for m in matches}) == 1:
        keys = [int(match[2].replace("-", "")) for match in matches]
        counting = max(keys) <= len(keys)
    if not counting and all(sitting.date for sitting in sittings):
        keys = [(sitting.date, key) for sitting, key in zip(sittings, keys, strict=True)]
    return [sittings[n] for n in sorted(range(len(keys)), key=keys.__getitem__)]


def _note_oddities(episode: Episode, repairs: Repairs) -> None:
    if len(episode.sessions) == 1:
        repairs.note("episodes of one session, which have no reply with a past", episode.id)
    if len(episode.speakers) == 1:
        repairs.note("episodes of one speaker, kept", episode.id)
    for u in episode.utterances:
        if not u.text and not u.caption:
            repairs.note("empty utterances, kept but never scored", f"{episode.id} {u.id}")
        elif len(u.text) > _LONG:
            repairs.note(f"utterances of over {_LONG:,} characters, kept", f"{episode.id} {u.id}")
        elif u.text in _CELL_ERRORS:
            repairs.note("utterances lost to a spreadsheet's error, kept", f"{episode.id} {u.id}")
    text = "".join(u.text for u in episode.utterances)
    if any(letter in text for letter in "Ãâðã") and _GARBLED.search(text):
        repairs.note("episodes with text that was saved in the wrong encoding, kept", episode.id)
    # A log of requests repeats the history in each, which puts a reply into its own past.
    for before, after in pairwise(session.utterances for session in episode.sessions):
        pairs = zip(before, after, strict=False)
        if 1 < len(before) <= len(after) and all(a.text == b.text for a, b in pairs):
            repairs.note("sessions that repeat all of the one before, kept", episode.id)
