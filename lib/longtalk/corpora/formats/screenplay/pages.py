"""What a page break leaves in a screenplay: numbers, headers, (MORE) and (CONTINUED)."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from longtalk.corpora.formats.screenplay.lines import END, PAGE_MARK, Line, heading, is_direction
from longtalk.corpora.reading import Repairs
from longtalk.dialogue import one_line

_PAGE_NUMBER = re.compile(r"\d{1,3}[A-Z]?\.?")
_RUNNING_HEAD = re.compile(r" {8}\d{1,3}[A-Z]?\.$")
_SHORTEST_PAGE = 15  # lines that are not blank


def without_page_breaks(lines: list[Line], speech_column: int, repairs: Repairs) -> list[Line]:
    """The other lines, each of which says whether a page break precedes it."""
    marks = set(_marks(lines, speech_column))
    headers = set(_headers(lines, marks))
    kept, paged, cut = [], False, False
    for place, line in enumerate(lines):
        if place in marks:
            paged, cut = True, cut or _is_more(line)
        elif place in headers:
            repairs.note("lines that recur as page headers do, dropped", one_line(line.text)[:40])
            paged = True
        else:
            kept.append(replace(line, paged=True, cut=cut) if paged else line)
            paged = cut = False
    return kept


def _is_more(line: Line) -> bool:
    return line.text.upper().replace(" ", "") == "(MORE)" or line.text == "-MORE-"


def _marks(lines: list[Line], speech_column: int) -> Iterator[int]:
    """The places of the lines that belong to a page break by their wording."""
    paged = False
    for place, (before, line) in enumerate(pairwise(lines), start=1):
        text = one_line(line.text)
        # A bare number is speech where speech would stand.
        in_speech = abs(line.indent - speech_column) <= 5 and (before.name or not line.spaced)
        number = _PAGE_NUMBER.fullmatch(text) and (paged or not in_speech)
        worded = PAGE_MARK.fullmatch(text) or _RUNNING_HEAD.search(line.text)
        if paged := bool(_is_more(line) or number or worded):
            yield place


def _headers(lines: list[Line], marks: set[int]) -> Iterator[int]:
    """The places of lines that come again and again, with a page's number in them or beside."""
    alike = defaultdict[str, list[int]](list)
    for place, line in enumerate(lines):
        known = heading(line, True) or is_direction(line.text) or line.text.startswith("#")
        if not known and place not in marks:
            alike[re.sub(r"\d+[A-Z]?", "0", line.name or one_line(line.text))].append(place)
    padded = [END, *lines, END]
    for places in (places for places in alike.values() if len(places) > 2):
        spoken = {p for p in places if padded[p].name}  # straight under a cue
        alone = [p for p in places if p not in spoken and _stands_alone(lines[p], padded[p + 2])]
        beside = [p for p in places if not marks.isdisjoint((p - 1, p + 1))]
        a_page_apart = all(b - a >= _SHORTEST_PAGE for a, b in pairwise(places))
        free = 2 * len(spoken) < len(places)
        if _numbered([lines[p] for p in alone]):
            yield from alone
        elif free and len(beside) > max(2, 0.7 * len(places)):
            yield from beside
        elif free and a_page_apart and _numbered([lines[p] for p in places]):
            # COP 1, COP 2 and COP 3 are numbered too, but each has a speech under it.
            yield from (p for p in places if not lines[p].name or padded[p + 2].spaced)


def _stands_alone(line: Line, after: Line) -> bool:
    could_be_cue = line.name and "   " not in line.text and " - " not in line.text
    return line.spaced and (after.spaced or "CONTINUED" in after.text) and not could_be_cue


def _numbered(series: list[Line]) -> bool:
    """Whether each of three or more has another number."""
    return len({tuple(re.findall(r"\d+[A-Z]?", line.text)) for line in series}) == len(series) > 2
