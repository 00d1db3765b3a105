"""Chat messages: a record to a session, with `messages: [{role, content}]`.

ShareGPT's `conversations: [{from, value}]` is the same under other keys.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

from longtalk.corpora.formats.assistants import cleaned
from longtalk.corpora.formats.table import (
    NOT_SPEAKERS,
    TextRow,
    session_label,
    timed_messages,
    when,
)
from longtalk.corpora.reading import UNREADABLE, Repairs
from longtalk.corpora.sessions import RawSession
from longtalk.corpora.sources import HEADINGS, Options, Source
from longtalk.corpora.spreadsheet import Cells, as_cell, folded, is_list
from longtalk.corpora.times import read_times
from longtalk.dialogue import one_line
from longtalk.errors import LongtalkError

_TIME = {"time": [*HEADINGS["time"], "created", "started_at"], "date": HEADINGS["date"]}
_PEOPLE = ["episode", "episode_id", "user_id", "user", "username", "customer_id"]
_RECORD = {"episode": [*_PEOPLE, *HEADINGS["episode"], "id"], "session": HEADINGS["session"]}
_MESSAGE = {"speaker": ["role", *HEADINGS["speaker"]], "text": [*HEADINGS["text"], "value"]}


def recognises(source: Source) -> bool:
    """By a record's first message, which must have a text and a plain role."""
    wanted = source.options.wanted(_MESSAGE)
    for first, *_ in filter(None, map(_messages, source.samples)):
        keys = {folded(key): key for key in first}.values() if isinstance(first, dict) else ()
        found = wanted.find(keys, "")
        if not wanted.lacking(found) and not isinstance(first[found["speaker"]], dict):
            return True
    return False


def read(source: Source) -> Iterator[RawSession]:
    """A session for each record, in the episode that its user's or conversation's id names.

    Pauses never cut a record, so a messenger's whole history must be saved as a table instead.
    System and tool messages, pictures and messages without text are skipped.
    """
    options, repairs = source.options, source.repairs
    outer = Cells(options.wanted(_RECORD | _TIME, ()), repairs)
    # The user's choices that concern a message: its speaker and text, and what to leave out.
    chosen = {name: key for name, key in options.columns.items() if name in _MESSAGE or not key}
    inner = Cells(Options(columns=chosen).wanted(_MESSAGE | _TIME, ["speaker"]), repairs)
    found, places, groupings = [], dict[str, str](), set[str]()
    for where, record in source.records:
        if (listed := _messages(record)) is None:
            repairs.note(UNREADABLE, f"{where}: no list of messages")
            continue
        if isinstance(record.get("metadata"), dict):
            record = record["metadata"] | {k: v for k, v in record.items() if k != "metadata"}
        cells, rows = outer.take(record, where), list(_rows(listed, inner, where, repairs))
        if not rows:
            repairs.note("empty sessions, dropped", where)
            continue
        for time in filter(None, (when(cells), *(row[2] for row in rows))):
            places.setdefault(time, where)
        found.append((where, cells, rows))
        groupings.add(outer.heading("episode", record) if cells.get("episode") else "")
        if len(groupings) > 1:
            raise LongtalkError(f"{where}: give all records the same field for an episode or user.")
    times = read_times(places, options.date_order, repairs)
    for text in (text for text, time in times.items() if time is None):
        repairs.note("times that are no dates, left empty", f"{text:.40}")
    for where, cells, rows in found:
        messages = timed_messages(rows, times)
        if messages[0].time > messages[-1].time:
            repairs.note("records with the newest message first, turned round", where)
            messages.reverse()
        first = messages[0].time if messages[0].time > datetime.min else None
        date, label = times.get(when(cells)) or first, session_label(cells.get("session", ""))
        yield RawSession(where, cells.get("episode") or source.name, label, date, messages)


def _messages(record: object) -> list[Any] | None:
    fields = record.items() if isinstance(record, dict) else ()
    lists = {folded(key): value for key, value in fields if is_list(value)}
    return next((list(lists[key]) for key in ("messages", "conversations") if key in lists), None)


def _rows(messages: list[Any], reader: Cells, record: str, repairs: Repairs) -> Iterator[TextRow]:
    for number, message in enumerate(messages, 1):
        where = f"{record}, message {number}"
        key = reader.headings(message, where).get("text")
        if is_list(message.get(key)):
            message = message | {key: "\n".join(_texts(message[key], where, repairs))}
        cells = reader.take(message, where)
        if not (speaker := one_line(cells["speaker"])):
            raise LongtalkError(f"{where}: the role is empty.")
        if speaker.lower() in NOT_SPEAKERS:
            repairs.note("system and tool messages, skipped")
        elif text := cleaned(speaker, cells.get("text", ""), repairs):
            yield speaker, text, when(cells), "", ""
        else:
            repairs.note("messages without text, such as tool calls, skipped")


def _texts(parts: Iterable[object], where: str, repairs: Repairs) -> Iterator[str]:
    for part in parts:
        if not isinstance(part, dict):
            yield as_cell(part, "a part", where)
        elif part.get("text") is not None and str(part.get("type") or "text").endswith("text"):
            yield as_cell(part["text"], "a part", where)
        else:
            repairs.note("pictures and other parts of messages that are not text, skipped")
