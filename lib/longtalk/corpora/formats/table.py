"""Utterance tables: a row to an utterance, in any file that holds rows."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from itertools import chain, pairwise
from operator import attrgetter

from longtalk.corpora.formats.assistants import cleaned
from longtalk.corpora.reading import Repairs
from longtalk.corpora.sessions import (
    Message,
    RawSession,
    find_copies,
    is_greeting,
    split_at_pauses,
    utterance_id,
    without_repeats,
)
from longtalk.corpora.sources import Source
from longtalk.corpora.spreadsheet import ADVICE, Cells, folded
from longtalk.corpora.times import CLOCK, Times, read_times
from longtalk.dialogue import Episode, one_line
from longtalk.errors import LongtalkError, warn

NOT_SPEAKERS = ("system", "developer", "tool", "function", "function_call", "observation")
_NO_TIME = {"", "NA", "N/A", "NaN", "NaT", "null", "NULL", "None"}
_WHOLE = re.compile(r"(\d{1,18})(?:[.,]0+)?")
_ROUNDED = re.compile(r"\d[.,]\d{1,5}E\+\d\d")  # Excel's spelling of 12 digits or more
_DAY_ZERO = re.compile(r"^(?:1899-12-3[01]|1900-01-01)[ T]")  # of a spreadsheet's time of day
_name = lru_cache(maxsize=1000)(one_line)  # which also keeps one copy of each
# JSON lets these stand as they are, but some programs end a line at them.
_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
_COPY = "rows that come twice, kept once"
TextRow = tuple[str, str, str, str, str]
"""The speaker, text, time, caption and id, before all the file's times are read together."""
_Groups = dict[tuple[str, str], tuple[str, list[list[TextRow]]]]
"""By episode and session: where its first row stands, and each unbroken run of its rows."""


def recognises(source: Source) -> bool:
    """A speaker who is an object of several fields belongs to some service's own format."""
    record = source.samples[0] if source.samples else {}
    found = source.options.wanted().find({folded(key): key for key in record}.values(), "")
    return "text" in found and "speaker" in found and not isinstance(record[found["speaker"]], dict)


def read(source: Source) -> Iterator[RawSession]:
    """The table's sessions, which `sessions.join` makes into episodes.

    Without an episode column, the table is one episode. Without a session column, a pause of
    `gap` hours starts a session; with no times either, there is only one. Rows go by time, and
    one without a time follows the row above. A column of turn numbers is not read.
    """
    groups, places = _grouped(source)
    times = read_times(places, source.options.date_order, source.repairs)
    for text in (text for text, time in times.items() if time is None):
        if not any(label for _, label in groups):
            raise LongtalkError(
                f"{places[text]}: the time {text!r:.40} is no date, so sessions cannot be cut by "
                "it. Write it as 2024-03-02 10:15, or add a session column."
            )
        source.repairs.note("times that are no dates, left empty", f"{text:.40}")
    listed = [_messages(runs, times, source.repairs) for _, runs in groups.values()]
    # A table with the newest first is turned round, as sorting leaves rows of one time in place.
    trends = [_trend(messages) for messages in listed if len(messages) > 1]
    is_backwards = 2 * sum(trend < 0 for trend in trends) > len(trends)
    for ((episode, label), (where, _)), messages in zip(groups.items(), listed, strict=True):
        messages = _sorted(messages[::-1] if is_backwards else messages, source.repairs)
        runs = [messages] if label else split_at_pauses(messages, source.options.gap)
        for number, run in enumerate(runs, 1):
            date = run[0].time if run[0].time > datetime.min else None
            yield RawSession(where, episode or source.name, label or str(number), date, run)
    source.repairs.note("tables with the newest first, turned round", times=is_backwards)


def when(cells: Mapping[str, str]) -> str:
    """A row's time, which may be spread over a date and a time of day."""
    time, date = cells.get("time", ""), cells.get("date", "")
    if time in _NO_TIME:
        return "" if date in _NO_TIME else date
    time = _DAY_ZERO.sub("", time) if date else time
    if date and (clock := CLOCK.match(time)) and len(time) - clock.end() <= len("+09:00"):
        return f"{date.removesuffix(' 00:00:00')} {time}"
    return time


@lru_cache(maxsize=1000)
def session_label(cell: str) -> str:
    """01, 1.0 and a full-width 1 are one session."""
    return str(int(whole[1])) if (whole := _WHOLE.fullmatch(cell)) else cell


def timed_messages(rows: Sequence[TextRow], times: Times) -> list[Message]:
    """The rows with their times read. One without a time takes that of the row above."""
    time = next(filter(None, (times.get(row[2]) for row in rows)), datetime.min)
    return [
        Message(speaker, text, time := times.get(spelt) or time, caption, id)
        for speaker, text, spelt, caption, id in rows
    ]


def _grouped(source: Source) -> tuple[_Groups, dict[str, str]]:
    """The rows, and where each time first occurs."""
    repairs, reader = source.repairs, Cells(source.options.wanted(), source.repairs)
    groups, places, latest = _Groups(), dict[str, str](), dict[str, str]()
    for where, record in source.records:
        cells = reader.take(record, where)
        speaker, text, time = _name(cells["speaker"]), cells["text"], when(cells)
        if not speaker and text:
            raise LongtalkError(f"{where}: the speaker is empty. Fill it in, or remove the row.")
        is_role = speaker.lower() in NOT_SPEAKERS and reader.heading("speaker", record) == "role"
        if is_role or not speaker:
            repairs.note("system and tool messages, and rows without a speaker, skipped")
            continue
        key = cells.get("episode", ""), session_label(cells.get("session", ""))
        if key not in groups:
            _require_sound(key, next(iter(groups), key), where)
            groups[key] = where, [[]]
        elif latest[key[0]] != key[1]:  # as when the column that tells pairs apart is not read
            repairs.note("sessions that go on after another of their episode, joined", where)
            groups[key][1].append([])
        latest[key[0]] = key[1]
        text = cleaned(speaker, text, repairs)
        row = speaker, text, time, cells.get("caption", ""), cells.get("utterance_id", "")
        groups[key][1][-1].append(row)
        if time:
            places.setdefault(time, where)
    by_user = groups and reader.heading("episode", record) == "userid"
    if by_user and "episode" not in source.options.columns:
        voices = {(key[0], row[0]) for key, (_, runs) in groups.items() for row in chain(*runs)}
        if len(voices) == len(dict(voices)) > 1:
            raise LongtalkError(f"{where}: is user_id the episode, or the speaker? {ADVICE}")
    return groups, places


def _require_sound(key: tuple[str, str], first: tuple[str, str], where: str) -> None:
    """All rows must name their episode, or none, and so for their session."""
    for column, cell, above in zip(("episode", "session"), key, first, strict=True):
        if bool(cell) != bool(above):
            raise LongtalkError(f"{where}: the {column} is empty in some rows only. Fill it in.")
        if _ROUNDED.fullmatch(cell):
            raise LongtalkError(
                f"{where}: a spreadsheet has rounded the id {cell}, so several may now be one. "
                "Import that column as text, and save it again."
            )


def _messages(runs: list[list[TextRow]], times: Times, repairs: Repairs) -> list[Message]:
    """A session's messages. In tables that were joined, its rows may come again further down."""
    if len(runs) > 1:
        talks = [[Message(*row[:2], caption=row[3]) for row in run] for run in runs]
        for place in sorted(find_copies(talks), reverse=True):
            if not is_greeting(talks[place]):
                repairs.note(_COPY, times=len(runs.pop(place)))
    messages = timed_messages(list(chain.from_iterable(runs)), times)
    runs.clear()  # A large table is not held twice.
    return messages


def _trend(messages: list[Message]) -> int:
    """How many more steps from row to row go forward in time than back."""
    return sum((a.time < b.time) - (a.time > b.time) for a, b in pairwise(messages))


def _sorted(messages: list[Message], repairs: Repairs) -> list[Message]:
    """By time. Wherever the time steps back, another export may begin that overlaps the last."""
    starts = [n for n, (a, b) in enumerate(pairwise(messages), 1) if a.time > b.time]
    if not starts:
        return messages
    repairs.note("episodes or sessions whose rows are put in time order")
    parts = (messages[a:b] for a, b in pairwise([0, *starts, len(messages)]))
    has_twins = len({message[:4] for message in messages}) < len(messages)
    kept = list(chain.from_iterable(without_repeats(parts))) if has_twins else messages
    repairs.note(_COPY, times=len(messages) - len(kept))
    return sorted(kept, key=attrgetter("time"))


def to_json_lines(episodes: Sequence[Episode]) -> Iterator[str]:
    """A line to an utterance, with its session's `date`, `caption` and `utterance_id` if any.

    The lines load back as the same sessions and utterances. They have no place for annotations,
    film titles or splits.

    >>> Path("talk.jsonl").write_text("".join(to_json_lines(episodes)), "utf-8")
    """
    if any(e.questions or any(s.memories or s.summary for s in e.sessions) for e in episodes):
        warn("A table of utterances has no place for questions, memories, labels or summaries.")
    encode = json.JSONEncoder(ensure_ascii=False).encode
    for episode in episodes:
        said = [(s, n, u) for s in episode.sessions for n, u in enumerate(s.utterances, 1)]
        own_ids = any(u.id != utterance_id(session.number, n) for session, n, u in said)
        for session, _, u in said:
            extras = {"date": session.date and session.date.isoformat(), "caption": u.caption}
            extras["utterance_id"] = u.id if own_ids else ""
            row = {"episode": episode.id, "session": session.number}
            row |= {"speaker": u.speaker, "text": u.text} | {k: v for k, v in extras.items() if v}
            line = encode(row)
            yield (line if line.isascii() else line.translate(_BREAKS)) + "\n"
