"""Cues other than a name in capitals: `ANN:`, `Ann`, and `ANN: What she says.`"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from statistics import median_low

from longtalk.corpora.formats.screenplay.lines import END, Line, cue_name, is_direction

_INLINE = re.compile(r"([^:]{1,60}:) +(\S.*)")
# These stand before a colon too, and are nobody.
_LABEL = re.compile(r"(?i)(?:SUPER|TITLE|INSERT|CAPTION|SUBTITLE|NOTE|SFX)\w*\b.*|.* (?:ON|TO|UP)")


def with_cues(lines: list[Line]) -> list[Line]:
    """The lines, with the names of such cues, and each cue on a line of its own.

    Much else looks like them. So they count where most of the file's cues are written that way,
    or else only for a known speaker, or in the column of the other cues.
    """
    pairs = list(pairwise([*lines, END]))
    usual = [line for line, after in pairs if line.name and _stands_over(line, after)]
    loose = [
        _loose_name(line.text) if not line.name and _stands_over(line, after) else ""
        for line, after in pairs
    ]
    cast, others = _recurring(line.name for line in usual), _recurring(loose)
    inline = _recurring(_inline(line)[0] for line in lines)
    if inline.total() > max(cast.total(), others.total()):
        return list(_split(lines))
    column = median_low([line.indent for line in usual] or [0])
    all_count = others.total() > cast.total()
    found = []
    for (line, after), name in zip(pairs, loose, strict=True):
        in_column = abs(line.indent - column) <= 2 <= line.indent - after.indent
        counts = all_count or name.upper() in cast or (in_column and not after.spaced)
        found.append(replace(line, name=name) if name and counts else line)
    return found


def _stands_over(line: Line, after: Line) -> bool:
    if line.indent - after.indent >= 2:
        return True
    return not after.spaced and (line.spaced or line.text.endswith(":"))


def _loose_name(text: str) -> str:
    """The name, if the text would be a cue but for its colon or its small letters."""
    cue = re.sub(r" ?:(?= ?\(|$)", "", text, count=1)
    words = cue.partition("(")[0].split()
    capitalised = words and len(words) <= 4 and words[0][0].isupper() and not words[-1].islower()
    if not capitalised or cue.endswith(".") or is_direction(text.upper()):
        return ""
    name = cue_name(cue.upper())
    return "" if _LABEL.fullmatch(name) else " ".join(words[: len(name.split())])[: len(name)]


def _recurring(names: Iterable[str]) -> Counter[str]:
    counts = Counter(name.upper() for name in names if name)
    return Counter({name: count for name, count in counts.items() if count > 1})


def _inline(line: Line) -> tuple[str, str]:
    """Who speaks and what is said, if the line holds both."""
    match = _INLINE.fullmatch(line.text)
    return (_loose_name(match[1]), match[2]) if match else ("", "")


def _split(lines: list[Line]) -> Iterator[Line]:
    """As Fountain would set them: a blank line, a cue, and its whole speech as one line."""
    paragraphs: list[list[Line]] = []
    for line in lines:
        if paragraphs and _goes_on(paragraphs[-1][0], line):
            paragraphs[-1].append(line)
        else:
            paragraphs.append([line])
    spoken = False
    for first, *rest in paragraphs:
        name, said = _inline(first)
        if name:
            yield Line(name, first.indent, True, name)
            yield Line("\n".join([said, *(line.text for line in rest)]), first.indent, False, "")
        else:
            doubtful = spoken and not first.spaced
            yield replace(first, name="", spaced=True, doubtful=doubtful)
        spoken = bool(name)


def _goes_on(first: Line, line: Line) -> bool:
    hangs = line.indent > first.indent or line.text[0].islower()
    return hangs and not line.spaced and bool(_inline(first)[0]) and not _inline(line)[0]
