"""Utterance tables: a row to an utterance, in any file that holds rows."""

import re
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

from longtalk.corpora.options import ADVICE, Cells, Options
from longtalk.corpora.reading import Records, Repairs
from longtalk.corpora.sittings import Line, Sitting, join
from longtalk.corpora.spreadsheet import folded
from longtalk.corpora.times import CLOCK, read_times
from longtalk.dialogue import GAP_HOURS, one_line
from longtalk.errors import LongtalkError

__all__ = ["join", "read", "recognises"]
NOT_SPEAKERS = ("system", "developer", "tool", "function", "function_call", "observation")
_NO_TIME = {"", "NA", "N/A", "NaN", "NaT", "null", "NULL", "None"}
_WHOLE = re.compile(r"(\d{1,18})(?:[.,]0+)?")
_ROUNDED = re.compile(r"\d[.,]\d{1,5}E\+\d\d")  # Excel's spelling of 12 digits or more
_DAY_ZERO = re.compile(r"(?:1899-12-3[01]|1900-01-01)[ T]")  # of a spreadsheet's time of day
_name = lru_cache(maxsize=1000)(one_line)  # which also keeps one copy of each
Times = Mapping[str, datetime | None]


def recognises(record: Any, options: Options) -> bool:
    """A speaker who is an object of several fields belongs to some service's own format."""
    found = options.wanted().find({folded(key): key for key in record}.values(), "")
    return "text" in found and "speaker" in found and not isinstance(record[found["speaker"]], dict)


def read(
    records: Records, name: str, options: Options, repairs: Repairs, ordered: bool = False
) -> list[Sitting]:
    """The table's sessions, which `join` makes into episodes.

    Without an episode column, the table is the one episode `name`. Without a session column, a
    pause of `options.gap` hours starts a session; with no times either, there is only one.

    Rows go by time, and one without a time follows the row above. A column of turn numbers is not
    read. Rows that are `ordered` stay so, even where their times step back.
    """
    groups, places = _grouped(records, options, repairs)
    times = read_times(places, options.date_order, repairs)
    has_episodes, has_sessions = (_is_filled(groups, part) for part in (0, 1))
    for text in (text for text, time in times.items() if time is None):
        if not has_sessions:
            raise LongtalkError(
                f"{places[text]}: the time {text!r:.40} is no date, so sessions cannot be cut by "
                "it. Write it as 2024-03-02 10:15, or add a session column."
            )
        repairs.note("times that are no dates, left empty", f"{text:.40}")
    cutting = bool(places) and not has_sessions
    if options.gap != GAP_HOURS and not cutting:
        repairs.note("files with sessions or without times, where the gap is not used", name)
    sittings = []
    backwards = cache(lambda: _runs_backwards(groups, times))
    for (episode, label), (where, listed) in groups.items():
        for cell in filter(_ROUNDED.fullmatch, (episode, label)):
            raise LongtalkError(
                f"{where}: a spreadsheet has rounded the id {cell}, so several may now be one. "
                "Import that column as text, and save it again."
            )
        episode = episode if has_episodes else name
        if ordered:
            timed = [(times.get(line.time), line) for line in listed]
        else:
            timed = _in_time_order(listed, times, backwards, f"{episode} {label}".strip(), repairs)
        for number, run in enumerate(_cut(timed, options.gap) if cutting else [timed], 1):
            lines = [line for _, line in run]
            sittings.append(Sitting(where, episode, label or str(number), run[0][0], lines))
    return sittings


def when(cells: Mapping[str, str]) -> str:
    """A row's time, which may be spread over a date and a time of day."""
    time, date = cells.get("time", ""), cells.get("date", "")
    if time in _NO_TIME:
        return "" if date in _NO_TIME else date
    if date and (zero := _DAY_ZERO.match(time)):
        time = time[zero.end() :]
    if date and (clock := CLOCK.match(time)) and len(time) - clock.end() <= len("+09:00"):
        return f"{date.removesuffix(' 00:00:00')} {time}"
    return time


@lru_cache(maxsize=1000)
def session_label(cell: str) -> str:
    """01, 1.0 and a full-width 1 are one session."""
    return str(int(whole[1])) if (whole := _WHOLE.fullmatch(cell)) else cell


Groups = dict[tuple[str, str], tuple[str, list[Line]]]
"""By episode and session, where the first line stands, and the lines."""


def _grouped(records: Records, options: Options, repairs: Repairs) -> tuple[Groups, dict[str, str]]:
    """The lines, and where each time first occurs."""
    reader, groups, places = Cells(options.wanted(), repairs), Groups(), dict[str, str]()
    latest, resumed = dict[str, str](), dict[tuple[str, str], str]()
    for where, record in records:
        cells = reader.take(record, where)
        speaker, text, time = _name(cells["speaker"]), cells["text"], when(cells)
        if not speaker and text:
            raise LongtalkError(f"{where}: the speaker is empty. Fill it in, or remove the row.")
        if not speaker:
            repairs.note("rows without speaker and text, skipped", where)
            continue
        if speaker.lower() in NOT_SPEAKERS and reader.heading("speaker", record) == "role":
            repairs.note("system and tool messages, skipped")
            continue
        key = cells.get("episode", ""), session_label(cells.get("session", ""))
        if key not in groups:
            groups[key] = where, []
        elif latest[key[0]] != key[1]:
            resumed.setdefault(key, where)
        latest[key[0]] = key[1]
        line = Line(speaker, text, cells.get("caption", ""), cells.get("utterance_id", ""), time)
        groups[key][1].append(line)
        if time:
            places.setdefault(time, where)
    for place in resumed.values():  # as when the column that tells pairs apart is not read
        repairs.note("sessions that go on after another of their episode, joined", place)
    if (
        groups
        and reader.heading("episode", record) == "userid"
        and "episode" not in options.columns
    ):
        voices = {(key[0], line.speaker) for key, (_, lines) in groups.items() for line in lines}
        if len(voices) == len(dict(voices)) > 1:
            raise LongtalkError(f"{where}: is user_id the episode, or the speaker? {ADVICE}")
    return groups, places


def _is_filled(groups: Groups, part: int) -> bool:
    """Whether the rows name their episode (`part` 0) or session (1). All or none must."""
    blank = [where for key, (where, _) in groups.items() if not key[part]]
    if 0 < len(blank) < len(groups):
        column = ("episode", "session")[part]
        raise LongtalkError(f"{blank[0]}: the {column} is empty, unlike in other rows. Fill it in.")
    return not blank


Timed = list[tuple[Any, Line]]


def _trend(lines: list[Line], times: Times) -> int:
    """How many more steps from row to row go forward in time than back."""
    known = filter(None, (times.get(line.time) for line in lines))
    return sum((a < b) - (a > b) for a, b in pairwise(known))


def _runs_backwards(groups: Groups, times: Times) -> bool:
    falling = [_trend(lines, times) < 0 for _, lines in groups.values() if len(lines) > 1]
    return 2 * sum(falling) > len(falling)


def _in_time_order(
    lines: list[Line], times: Times, backwards: Callable[[], bool], name: str, repairs: Repairs
) -> Timed:
    time = next(filter(None, (times.get(line.time) for line in lines)), None)
    timed: Timed = []
    for line in lines:
        if not line.time and time:
            repairs.note("utterances without a time, kept after the row above")
        time = times.get(line.time) or time
        timed.append((time, line))
    if not time or len(timed) == 1:
        return timed
    if unsorted := any(a[0] > b[0] for a, b in pairwise(timed)):
        repairs.note("episodes or sessions whose rows are put in time order", name)
        if len(set(lines)) < len(lines):  # exports that overlap
            repairs.note("episodes or sessions with copies of a row, kept", name)
    level = not unsorted and timed[0][0] == time  # then only the other sessions show the way
    if (unsorted and _trend(lines, times) < 0) or (level and backwards()):
        repairs.note("episodes or sessions with the newest first, turned round", name)
        timed.reverse()
    return sorted(timed, key=lambda entry: entry[0]) if unsorted else timed


def _cut(timed: Timed, hours: float) -> Iterator[Timed]:
    start = 0
    for end, ((before, _), (after, _)) in enumerate(pairwise(timed), 1):
        if after and (after - before).total_seconds() >= hours * 3600:
            yield timed[start:end]
            start = end
    yield timed[start:]
