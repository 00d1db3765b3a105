"""Utterance tables: a row to an utterance, in any file that holds rows."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cache, lru_cache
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
from longtalk.dialogue import GAP_HOURS, Episode, one_line
from longtalk.errors import LongtalkError, warn

NOT_SPEAKERS = ("system", "developer", "tool", "function", "function_call", "observation")
_NO_TIME = {"", "NA", "N/A", "NaN", "NaT", "null", "NULL", "None"}
_WHOLE = re.compile(r"(\d{1,18})(?:[.,]0+)?")
_ROUNDED = re.compile(r"\d[.,]\d{1,5}E\+\d\d")  # Excel's spelling of 12 digits or more
_DAY_ZERO = re.compile(r"(?:1899-12-3[01]|1900-01-01)[ T]")  # of a spreadsheet's time of day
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
    gap, repairs = source.options.gap, source.repairs
    groups, places = _grouped(source)
    times = read_times(places, source.options.date_order, repairs)
    has_episodes, has_sessions = (_is_filled(groups, part) for part in (0, 1))
    for text in (text for text, time in times.items() if time is None):
        if not has_sessions:
            raise LongtalkError(
                f"{places[text]}: the time {text!r:.40} is no date, so sessions cannot be cut by "
                "it. Write it as 2024-03-02 10:15, or add a session column."
            )
        repairs.note("times that are no dates, left empty", f"{text:.40}")
    cutting = bool(places) and not has_sessions
    if gap != GAP_HOURS and not cutting:
        repairs.note("files with sessions or without times, where the gap is not used", source.name)
    listed = {key: _messages(runs, times, repairs) for key, (_, runs) in groups.items()}

    @cache
    def runs_backwards() -> bool:
        falling = [_trend(messages) < 0 for messages in listed.values() if len(messages) > 1]
        return 2 * sum(falling) > len(falling)

    for (episode, label), messages in listed.items():
        where = groups[episode, label][0]
        for cell in filter(_ROUNDED.fullmatch, (episode, label)):
            raise LongtalkError(
                f"{where}: a spreadsheet has rounded the id {cell}, so several may now be one. "
                "Import that column as text, and save it again."
            )
        episode = episode if has_episodes else source.name
        name, first = f"{episode} {label}".strip(), messages[0].time
        unsorted = any(a.time > b.time for a, b in pairwise(messages))
        repairs.note("episodes or sessions whose rows are put in time order", name, times=unsorted)
        # Where all rows have one time, only the other sessions show the way.
        level = len(messages) > 1 and datetime.min < first == messages[-1].time
        if _trend(messages) < 0 if unsorted else level and runs_backwards():
            repairs.note("episodes or sessions with the newest first, turned round", name)
            messages = messages[::-1]
        messages = _sorted(messages, repairs) if unsorted else messages
        for number, run in enumerate(split_at_pauses(messages, gap) if cutting else [messages], 1):
            date = run[0].time if first > datetime.min else None
            yield RawSession(where, episode, label or str(number), date, run)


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
        if not speaker:
            repairs.note("rows without speaker and text, skipped", where)
            continue
        if speaker.lower() in NOT_SPEAKERS and reader.heading("speaker", record) == "role":
            repairs.note("system and tool messages, skipped")
            continue
        key = cells.get("episode", ""), session_label(cells.get("session", ""))
        if key not in groups:
            groups[key] = where, [[]]
        elif latest[key[0]] != key[1]:  # as when the column that tells pairs apart is not read
            first = len(groups[key][1]) == 1
            repairs.note(
                "sessions that go on after another of their episode, joined", where, times=first
            )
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


def _is_filled(groups: _Groups, part: int) -> bool:
    """Whether the rows name their episode (`part` 0) or session (1). All or none must."""
    blank = [where for key, (where, _) in groups.items() if not key[part]]
    if 0 < len(blank) < len(groups):
        column = ("episode", "session")[part]
        raise LongtalkError(f"{blank[0]}: the {column} is empty, unlike in other rows. Fill it in.")
    return not blank


def _messages(runs: list[list[TextRow]], times: Times, repairs: Repairs) -> list[Message]:
    """A session's messages. In tables that were joined, its rows may come again further down."""
    if len(runs) > 1:
        talks = [[Message(*row[:2], caption=row[3]) for row in run] for run in runs]
        for place in sorted(find_copies(talks), reverse=True):
            if not is_greeting(talks[place]):
                repairs.note(_COPY, times=len(runs.pop(place)))
    rows = list(chain.from_iterable(runs))
    runs.clear()  # A large table is not held twice.
    messages = timed_messages(rows, times)
    if messages[0].time > datetime.min:
        untimed = sum(not row[2] for row in rows)
        repairs.note("utterances without a time, kept after the row above", times=untimed)
    return messages


def _trend(messages: Iterable[Message]) -> int:
    """How many more steps from row to row go forward in time than back."""
    return sum((a.time < b.time) - (a.time > b.time) for a, b in pairwise(messages))


def _sorted(messages: list[Message], repairs: Repairs) -> list[Message]:
    """By time. Wherever the time steps back, another export may begin that overlaps the last."""
    starts = [n for n, (a, b) in enumerate(pairwise(messages), 1) if a.time > b.time]
    parts = (messages[a:b] for a, b in pairwise([0, *starts, len(messages)]))
    has_twins = len({message[:4] for message in messages}) < len(messages)
    kept = list(chain.from_iterable(without_repeats(parts))) if has_twins else messages
    repairs.note(_COPY, times=len(messages) - len(kept))
    return sorted(kept, key=attrgetter("time"))


def to_json_lines(episodes: Sequence[Episode]) -> Iterator[str]:
    """A line to an utterance, with its session's `date`, `caption` and `utterance_id` if any.

    The lines load back as the same sessions and utterances. A warning counts what has no place in
    them, such as questions and memories.

    >>> Path("talk.jsonl").write_text("".join(to_json_lines(episodes)), "utf-8")
    """
    _warn_of_losses(episodes)
    encode = json.JSONEncoder(ensure_ascii=False).encode
    for episode in episodes:
        said = [(s, n, u) for s in episode.sessions for n, u in enumerate(s.utterances, 1)]
        own_ids = any(u.id != utterance_id(session.number, n) for session, n, u in said)
        for session, _, u in said:
            row = {"episode": episode.id, "session": session.number}
            row |= {"speaker": u.speaker, "text": u.text}
            extras = {
                "date": session.date and session.date.isoformat(),
                "caption": u.caption,
                "utterance_id": u.id if own_ids else "",
            }
            line = encode(row | {key: value for key, value in extras.items() if value})
            yield (line if line.isascii() else line.translate(_BREAKS)) + "\n"


def _warn_of_losses(episodes: Sequence[Episode]) -> None:
    sessions = [session for episode in episodes for session in episode.sessions]
    counts = {
        "questions": sum(len(episode.questions) for episode in episodes),
        "memories": sum(len(session.memories) for session in sessions),
        "summaries": sum(bool(session.summary) for session in sessions),
        "labels": sum(len(u.labels + u.callbacks) for s in sessions for u in s.utterances),
        "film titles": len({episode.film for episode in episodes if episode.film}),
        "splits": len({episode.split for episode in episodes if episode.split}),
        "empty sessions": sum(not session.utterances for session in sessions),
        "empty episodes": sum(not episode.sessions for episode in episodes),
    }
    if lost := [f"{what}: {count}" for what, count in counts.items() if count]:
        warn(f"A table of utterances has no place for {'; '.join(lost)}.")
