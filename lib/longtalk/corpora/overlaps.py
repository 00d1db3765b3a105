"""Overlapping exports of one chat without ids, whose names and clock are the phone's own."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta

from longtalk.corpora.chats import Part
from longtalk.corpora.reading import Repairs
from longtalk.corpora.sessions import Message, connected_groups

_RUN = 5  # messages
_OWN_WORDS = 40  # characters of a run, from each of two speakers
_WIDEST_SHIFT = timedelta(hours=26)  # between any two time zones
_Runs = Mapping[int, Sequence[Message]]


def aligned(parts: list[Part], repairs: Repairs) -> list[Part]:
    """The parts, each with the names and the clock of an earlier one with which it shares a run.

    The messages that they share are then equal, so `whole_chats` reads them once.
    """
    if len(parts) < 2:
        return parts
    parts, typed = list(parts), [_typed(part) for part in parts]
    order = sorted(filter(typed.__getitem__, range(len(parts))), key=lambda n: typed[n][0].time)
    for group in connected_groups([[mark for _, mark in _marks(typed[n])] for n in order]):
        places, known = [order[n] for n in group], dict[int, Sequence[Message]]()
        # An iPhone gives seconds, and Android none.
        seconds = all(any(m.time.second for m in typed[n]) for n in places)
        for n in places if places[1:] else ():
            own = typed[n] if seconds else [m._replace(time=_minute(m)) for m in typed[n]]
            said = _like(known, own)
            repairs.note("exports with other names or another clock, matched", times=said != own)
            known |= {mark: said[start : start + _RUN] for start, mark in _marks(said)}
            dropped = [m for m in parts[n].messages if isinstance(m, str) or not m.text]
            parts[n] = parts[n]._replace(messages=[*said, *dropped])
    return parts


def _typed(part: Part) -> list[Message]:
    return [m for m in part.messages if not isinstance(m, str) and m.text]


def _minute(message: Message) -> datetime:
    return message.time.replace(second=0)


def _marks(messages: Sequence[Message]) -> Iterator[tuple[int, int]]:
    """Where each telling run starts, with a hash of its texts and of the pauses between them.

    One person's words prove nothing, since they may be sent to several chats at once.
    """
    minutes = list(map(_minute, messages))
    for start in range(len(messages) - _RUN + 1):
        run, lengths = messages[start : start + _RUN], Counter[str]()
        for message in run:
            lengths[message.speaker] += len(message.text)
        if sum(length >= _OWN_WORDS for length in lengths.values()) > 1:
            pauses = (minute - minutes[start] for minute in minutes[start : start + _RUN])
            yield start, hash((*(message.text for message in run), *pauses))


def _like(known: _Runs, messages: list[Message]) -> list[Message]:
    """The messages with the names and on the clock of the `known` runs that they hold."""
    names, shifts = dict[str, str](), dict[int, timedelta]()
    for start, mark in _marks(messages):
        for n, theirs in enumerate(known.get(mark, ()), start):
            if abs(shift := _minute(theirs) - _minute(messages[n])) <= _WIDEST_SHIFT:
                names[messages[n].speaker], shifts[n] = theirs.speaker, shift
    # Summer time begins on different days in different zones, so the latest shift holds.
    shift, said = next(iter(shifts.values()), timedelta()), []
    for n, m in enumerate(messages):
        shift = shifts.get(n, shift)
        said.append(m._replace(speaker=names.get(m.speaker, m.speaker), time=m.time + shift))
    return said
