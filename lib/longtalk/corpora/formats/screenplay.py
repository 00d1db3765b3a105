"""Screenplays, cut into episodes as SHARE was (Kim et al. 2025).

Fountain and the indented text of script archives are both read. A cue is a name in capitals that
stands over a speech, and whatever is neither, nor a scene's heading, is action. The columns are
measured for each file, so a file must keep one layout.

No Fountain library is used: screenplain 0.12 takes a cue such as `McCOY` for action, and needs
quadratic time for an unclosed comment.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

from longtalk.corpora.formats.share import episode_id
from longtalk.corpora.reading import Repairs
from longtalk.corpora.sessions import to_session
from longtalk.corpora.sources import Source, unpacked
from longtalk.dialogue import Episode, one_line

MIN_SCENES = 3
_OPENING = 100_000  # characters; enough to get past any title page
_SLACK = 3  # characters by which a line of speech may exceed the measured width
_SENTENCE_ENDS = (*'.?!"”…—', "--")
# A comment or an emphasis is given up at the next opening mark, which keeps the time linear.
_COMMENT = re.compile(r"/\*(?:(?!/\*).)*?\*/|\[\[(?:(?!\[\[|\n\n).)*?\]\]", re.S)
_EMPHASIS = re.compile(r"(?<![^\W_])(?<![\\*])(\*{1,3}|_)([^\s*_][^*_]*)(?<![\s\\])\1(?![^\W_])")
_PARENTHETICAL = re.compile(r"\((?:(?!\n *\n)[^()])*\)")
_NUMBER = r"[A-Z]{0,2}\d[\d.-]{0,8}[A-Z]{0,2}\.?"
_HEADING = re.compile(
    rf"(?:(?:SCENE )?{_NUMBER} ?|[A-Z ]{{1,20}}(?::| -) )?"  # as in FLASHBACK - INT. SHED
    r"(?P<place>(?:(?:INT|EXT|I/E|INTERIOR|EXTERIOR)[ ./:–—-]|EST\. \D|(?:int|ext|Int|Ext)[./]).*)"
)
_DIRECTION = re.compile(r".*(?:TO:|\bOMITTED\b.*)|(?:\w+ )?(?:CUT|FADE|DISSOLVE) (?:TO|IN|OUT)\W*")
_CONTINUED = re.compile(rf"(?:{_NUMBER} )?\(?CONTINUED\b[^a-z]*")
_PAGE_NUMBER = re.compile(r"(?:^ *| {8})(?:\d{1,3}[A-Z]?\.|- ?\d+ ?-)$|^ *\d{1,3}$")
_EXTENSION = re.compile(r"(?:[ (\[-]{1,3}(?:CONT\b|CONTD|V\.?O\b|O\.?[SC]\b)|['’]S VOICE).*", re.I)
_NAME = re.compile(r"[\w\"][\w .,'’\"#&/-]{0,39}(?<![,/-])(?<!\w{4}\.)")
_PREFIX = re.compile(r"\b(?:Mc|Mac|De|Di|Du|La|Le)(?=[A-Z])")
Scene = list[tuple[str, str]]
"""Each speech's speaker and text."""


class ScriptLine(NamedTuple):
    text: str
    indent: int
    spaced: bool
    """Whether a blank line precedes it."""
    name: str
    """Who speaks next, if it is a cue; its place on the page must decide that."""
    place: str
    """Where the next scene is set, if it is a heading."""


def _lines(text: str) -> Iterator[ScriptLine]:
    """The lines that are not blank, without markup and without what a page break leaves."""
    if 25 * len(re.findall(r"\S *\n *\S", text)) < text.count("\n\n"):
        text = text.replace("\n\n", "\n")  # Some archives put a blank line after every line.
    text = _COMMENT.sub("\0", re.sub("[\ufeff\f]|</?b>", "", text))
    text = _PARENTHETICAL.sub(lambda match: one_line(match[0]), text)
    rows, spaced = text.expandtabs().split("\n"), True
    # In Fountain a line of two spaces holds a speech together; elsewhere all blanks may be so.
    glue = "  " if 4 * rows.count("  ") < rows.count("") else None
    for row in rows:
        shown = row.replace("\0", "").rstrip().removesuffix(" *").rstrip()  # * marks a revision
        words, indent = one_line(shown), len(shown) - len(shown.lstrip())
        # A number that stands straight under a cue or a speech is spoken.
        is_page = (spaced or len(shown) > 50) and _PAGE_NUMBER.search(shown)
        if not words or is_page or _CONTINUED.fullmatch(words):
            spaced |= row != glue and "\0" not in row  # A comment leaves no blank line.
            continue
        words = re.sub(r"\\([*_])", r"\1", _EMPHASIS.sub(r"\2", _EMPHASIS.sub(r"\2", words)))
        heading = _HEADING.fullmatch(words) if spaced or not words[:3].islower() else None
        forced = spaced and not indent and re.match(r"\.[^\W_]", words)
        place = heading["place"] if heading else words if forced else ""
        yield ScriptLine(words.removeprefix("~"), indent, spaced, _name(words), place)
        spaced = bool(place)


def _name(text: str) -> str:
    """Who speaks, if the text is a name in capitals or one that Fountain's @ forces."""
    name, bracket, rest = text.rstrip("^* ").partition("(")
    name = _EXTENSION.sub("", name).strip()
    if name.startswith("@"):
        return name[1:]
    if not _NAME.fullmatch(name) or (bracket and not rest.endswith(")")):
        return ""
    is_other = _HEADING.match(name) or _DIRECTION.fullmatch(name)
    return name if _PREFIX.sub("", name).isupper() and not is_other else ""


class Layout(NamedTuple):
    """The usual indents of cues, speech and action."""

    cue: int
    speech: int
    action: int
    width: int
    """At which speech is wrapped, if it shares the action's indent. Otherwise 0."""

    @classmethod
    def measure(cls, lines: list[ScriptLine]) -> "Layout | None":
        """None if neither indents nor blank lines set the cues apart."""
        pairs = list(pairwise(line for line in lines if not line.text.startswith("(")))
        named = [(a, b) for a, b in pairs if a.name and not b.place]
        stepped = [(a, b) for a, b in named if a.indent - 2 >= b.indent > 0]
        cues = max(stepped, [(a, b) for a, b in named if a.spaced and not b.spaced], key=len)
        if 4 * len(cues) <= len(named):
            return None
        cue, speech = (median_low(line.indent for line in own) for own in zip(*cues, strict=True))
        action = median_low([b.indent for a, b in pairs if a.place and not b.name] or [0])
        # Fountain is not wrapped, so few of its lines begin in the middle of a sentence.
        is_wrapped = cue > 0 or 5 * sum(line.text[:1].islower() for line in lines) > len(cues)
        # The widest few may be action under a title.
        width = sorted(len(b.text) for _, b in cues)[-1 - len(cues) // 20]
        return cls(cue, speech, action, width if is_wrapped and action >= speech else 0)

    def is_cue(self, line: ScriptLine) -> bool:
        """Whether the line may name who speaks next. An extension shows a cue out of place."""
        if not line.name or _EXTENSION.search(line.text):
            return bool(line.name)
        if self.cue > self.speech:
            return 2 * line.indent > self.cue + self.speech
        return line.spaced or not line.text.endswith(".")

    def is_speech(self, before: ScriptLine, line: ScriptLine) -> bool:
        """Whether the line goes on with the cue or the speech in the line `before`."""
        if line.text.startswith("("):
            return not line.spaced or line.indent > self.action
        if line.place or _DIRECTION.fullmatch(line.text) or line.indent >= self.cue > self.speech:
            return False
        if self.action < self.speech:
            is_nearer = 2 * line.indent > self.speech + self.action or line.text[:1].islower()
            return line.indent == self.speech if line.spaced else is_nearer or bool(before.name)
        if not self.width or before.name or before.text.endswith(")"):
            return not line.spaced
        # Only the wrapping tells them apart: speech is near 35 characters wide, action near 60.
        if not before.text.endswith(_SENTENCE_ENDS):
            fits = len(line.text) <= 1.3 * self.width + _SLACK
            return fits and (not line.spaced or line.text[:1].islower())
        had_room = len(before.text) + 1 + len(line.text.partition(" ")[0]) <= self.width
        is_new = line.text[:1].isupper() and (had_room or len(line.text) > self.width + _SLACK)
        return not line.spaced and not is_new


def scenes(text: str, repairs: Repairs) -> list[Scene]:
    """Every scene, silent ones too. There are none if speech cannot be told from action.

    A speech that (MORE) cuts is one speech, but action between two keeps them apart.
    Parentheticals are dropped, as is all before the first heading.
    """
    lines = list(_lines(text))
    if (layout := Layout.measure(lines)) is None:
        return []
    found, place = list[list[tuple[str, list[str]]]](), ""
    cues = Counter(line.name for line in lines if layout.is_cue(line))
    before: ScriptLine | None = None  # the last line of the speech that is under way
    for line, after in pairwise([*lines, ScriptLine("", -1, True, "", "")]):
        if line.place:
            # A page may begin by repeating its scene's heading.
            start, *continued = re.split(r"[ (,-]{1,4}CONT(?:INUED|['’]?D)\b", line.place)
            if not (continued and place.startswith(start)):
                found.append([])
            place, before = start, None
        elif not found:
            repairs.note("speeches before the first heading, skipped", times=cues[line.name] > 1)
        elif layout.is_cue(line) and layout.is_speech(line, after) and not (before and before.name):
            speaker, rows = found[-1][-1] if found[-1] else ("", [])
            if speaker != line.name or "(MORE)" not in map(str.upper, rows[-1:]):
                found[-1].append((line.name, []))
            before = line
        else:
            if layout.width and before and before.text.endswith(_SENTENCE_ENDS) and not line.spaced:
                repairs.note("lines that only their wrapping tells as speech or action", line.text)
            if before and layout.is_speech(before, line):
                found[-1][-1][1].append(line.text)
                before = line._replace(name="")
                continue
            at_speech, before = line.indent == layout.speech > layout.action, None
            if at_speech or cues[line.name] > 1 or re.search(r"\b(?:INT|EXT)\.", line.text):
                repairs.note("lines that may be no action, taken for it", line.text[:40])
    return [[(name, said) for name, rows in scene if (said := _spoken(rows))] for scene in found]


def _spoken(rows: list[str]) -> str:
    text = re.sub(r"(?<=\w-)\n(?=[a-z])", "", "\n".join(rows))  # a word broken at its hyphen
    text = _PARENTHETICAL.sub("\0", _PARENTHETICAL.sub("\0", text))  # One may hold another.
    text = re.sub(r"(?m)^\(.*", "", text)  # one that was never closed
    return one_line(re.sub(r" ?\0(?=[,.?!](?!\.))", "", text).replace("\0", " "))


def recognises(source: Source) -> bool:
    """Whether two people speak in the scenes of its opening."""
    opening = source.text.open().read(_OPENING) if source.text else ""
    return len({name for scene in scenes(opening, Repairs()) for name, _ in scene}) > 1


def read(source: Source) -> Iterator[Episode]:
    """An episode for each pair who have three or more scenes to themselves."""
    assert source.text
    film, repairs = unpacked(source.path).stem, source.repairs
    found = scenes(source.text.open().read(), repairs)
    if not any(found):
        repairs.note("screenplays in which no speech can be told from action, skipped", film)
    by_speakers = defaultdict[frozenset[str], list[Scene]](list)
    for scene in found:
        by_speakers[frozenset(name for name, _ in scene)].append(scene)
    for speakers, shared in by_speakers.items():
        if len(speakers) != 2:
            repairs.note("scenes without exactly two speakers, skipped", times=len(shared))
        elif len(shared) < MIN_SCENES:
            repairs.note(f"pairs with fewer than {MIN_SCENES} scenes, skipped")
        else:
            sessions = tuple(to_session(n, scene) for n, scene in enumerate(shared, 1))
            yield Episode(episode_id(film, speakers), sessions, film=film)
