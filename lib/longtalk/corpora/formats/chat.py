"""Chat messages: a record to a session, with `messages: [{role, content}]`.

ShareGPT's `conversations: [{from, value}]` is the same under other keys.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from longtalk.corpora.formats.table import NOT_SPEAKERS, Times, session_label, when
from longtalk.corpora.options import HEADINGS, Cells, Options, as_cell
from longtalk.corpora.reading import Records, Repairs
from longtalk.corpora.sittings import Line, Sitting, join
from longtalk.corpora.spreadsheet import folded
from longtalk.corpora.times import read_times
from longtalk.dialogue import GAP_HOURS, one_line
from longtalk.errors import LongtalkError

__all__ = ["join", "read", "recognises"]
_TIME = {"time": [*HEADINGS["time"], "created", "started_at"], "date": HEADINGS["date"]}
_PEOPLE = ["episode", "episode_id", "user_id", "user", "username", "customer_id"]
_RECORD = {"episode": [*_PEOPLE, *HEADINGS["episode"], "id"], "session": HEADINGS["session"]}
_MESSAGE = {"speaker": ["role", *HEADINGS["speaker"]], "text": [*HEADINGS["text"], "value"]}
_LISTS = ("messages", "conversations")


def recognises(record: Any, options: Options) -> bool:
    """By the first message, whose role must be plain text."""
    if (messages := _messages(record)) is None or not len(messages):
        return messages is not None
    if not isinstance(first := messages[0], dict):
        return False
    found = options.wanted(_MESSAGE).find({folded(key): key for key in first}.values(), "")
    # A list of `conversations` may as well be an index of them, each with a name.
    said = "text" in found or any(folded(key) == "messages" for key in record)
    return said and "speaker" in found and not isinstance(first[found["speaker"]], dict)


def read(records: Records, name: str, options: Options, repairs: Repairs) -> list[Sitting]:
    """A session for each record, in the episode that its user's or conversation's id names.

    Pauses never cut a record, so a messenger's whole history must be saved as a table instead.
    System and tool messages, pictures and messages without text are skipped.
    """
    outer = Cells(options.wanted(_RECORD | _TIME, ()), repairs)
    of_messages = Options(columns=_of_messages(options))
    inner = Cells(of_messages.wanted(_MESSAGE | _TIME, ["speaker"]), repairs)
    found, places, groupings = [], dict[str, str](), dict[str, str]()
    for where, record in records:
        if (messages := _messages(record)) is None:
            raise LongtalkError(f"{where}: no list of messages.")
        if isinstance(record.get("metadata"), dict):
            record = record["metadata"] | {k: v for k, v in record.items() if k != "metadata"}
        cells, lines = outer.take(record, where), list(_lines(messages, inner, where, repairs))
        if not lines:
            repairs.note("empty sessions, dropped", where)
            continue
        for time in filter(None, (when(cells), lines[0].time, lines[-1].time)):
            places.setdefault(time, where)
        episode, label = cells.get("episode", ""), session_label(cells.get("session", ""))
        found.append((when(cells), Sitting(where, episode, label, None, lines)))
        if episode:
            groupings.setdefault(outer.heading("episode", record), where)

    if options.gap != GAP_HOURS:
        repairs.note("files of chat records, where the gap is not used", name)
    times = read_times(places, options.date_order, repairs)
    for text in (text for text, time in times.items() if time is None):
        repairs.note("times that are no dates, left empty", f"{text:.40}")
    if nameless := [sitting.where for _, sitting in found if not sitting.episode]:
        if len(nameless) < len(found):
            raise LongtalkError(f"{nameless[0]}: no episode or user id, unlike in other records.")
        repairs.note("files without an episode or user id, each taken for one episode", name)
    if len(groupings) > 1:
        first, second, *_ = groupings
        raise LongtalkError(
            f"{groupings[second]}: the episode would be its {second}, but that of "
            f"{groupings[first]} its {first}. Give all records the same field."
        )
    return [_dated(s._replace(episode=s.episode or name), t, times, repairs) for t, s in found]


def _dated(sitting: Sitting, time: str, times: Times, repairs: Repairs) -> Sitting:
    lines = sitting.lines
    first, last = times.get(lines[0].time), times.get(lines[-1].time)
    if first and last and first > last:
        repairs.note("records with the newest message first, turned round", sitting.where)
        lines = lines[::-1]
    return sitting._replace(lines=lines, date=times.get(time or lines[0].time))


def _of_messages(options: Options) -> dict[str, str | None]:
    """The user's choices that concern a message: its speaker and text, and what to leave out."""
    return {name: key for name, key in options.columns.items() if name in _MESSAGE or not key}


def _messages(record: Any) -> Any:
    fields = record.items() if isinstance(record, dict) else ()
    lists = {folded(key): value for key, value in fields if isinstance(value, list | np.ndarray)}
    return next((lists[key] for key in _LISTS if key in lists), None)


def _lines(messages: Any, reader: Cells, record: str, repairs: Repairs) -> Iterator[Line]:
    for number, message in enumerate(messages, 1):
        where = f"{record}, message {number}"
        key = reader.headings(message, where).get("text")
        if isinstance(message.get(key), list | np.ndarray):
            message = message | {key: "\n".join(_texts(message[key], where, repairs))}
        cells = reader.take(message, where)
        speaker = one_line(cells["speaker"])
        if not speaker:
            raise LongtalkError(f"{where}: the role is empty.")
        if speaker.lower() in NOT_SPEAKERS:
            repairs.note("system and tool messages, skipped")
        elif not cells.get("text"):
            repairs.note("messages without text, such as tool calls, skipped")
        else:
            yield Line(speaker, cells["text"], time=when(cells))


def _texts(parts: Any, where: str, repairs: Repairs) -> Iterator[str]:
    for part in parts:
        if not isinstance(part, dict):
            yield as_cell(part, "a part", where)
        elif part.get("text") is not None and str(part.get("type") or "text").endswith("text"):
            yield as_cell(part["text"], "a part", where)
        else:
            repairs.note("pictures and other parts of messages that are not text, skipped")
