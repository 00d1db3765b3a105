"""Screenplays, cut into episodes as SHARE was (Kim et al. 2025).

Fountain and the indented text of script archives are both read. The columns are measured for each
file, so a file must keep one layout. `BOTH`, aliases and misspelt names are speakers of their own.

A cue is the line that names who speaks next. The steps follow in order: lines, cues, page breaks,
the layout, scenes and episodes.

No Fountain library is used: screenplain 0.12 takes a cue such as `McCOY` for action, and needs
quadratic time for an unclosed comment.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

from longtalk.corpora.formats.share import episode_id
from longtalk.corpora.reading import Repairs
from longtalk.corpora.sessions import to_session
from longtalk.corpora.sources import Source, unpacked
from longtalk.dialogue import Episode, one_line

# A comment or an emphasis is given up at the next opening mark, which keeps the time linear.
_COMMENT = re.compile(r"/\*(?:(?!/\*).)*?\*/|\[\[(?:(?!\[\[|\n\n).)*?\]\]", re.S)
_STAMP = re.compile(r"Script provided for educational purposes\. More scripts[ \w]+: ?\S*")
_UNDERLINE = re.compile(r"(?<![\w\\])(_)([^\s_][^_]*)(?<![\s\\])_(?!\w)")
_STARS = re.compile(r"(?<![\w\\*])(\*{1,3})([^\s*][^*]*)(?<![\s\\])\1(?![\w*])")
_NUMBER = r"[A-Z]{0,2}\d{1,4}(?:-?[A-Z]{1,2})?\.?"
_PLACE = r"(?:INT|EXT|I/E|INTERIOR|EXTERIOR|EST(?!\.? \d))"
_HEADING = re.compile(
    rf"(?:(?:SCENE )?({_NUMBER}|\d[\d.-]{{1,8}}(?:pt)?) ?)?"
    r"((?:[A-Z][A-Z ]{0,20}(?::| --?) (?=INT\.|EXT\.))?"  # as in FLASHBACK - INT. SHED
    rf"(?:{_PLACE}[ ./:–—-]|INT,|EXT,).*)"
)
_OMITTED = re.compile(rf"(?:{_NUMBER}[ -]{{0,3}}){{0,2}}\(?(?:SCENES? )?OMIT(?:TED)?\b")
_TRANSITION = re.compile(r"(?:[A-Z]+ ){0,3}(?:TO:|(?:CUT|FADE|DISSOLVE) (?:TO|IN|OUT)\b[A-Z .:]*)")
_EXTENSION = re.compile(
    r"(?:(?: --?)? \[?(?:(?i:CONT(?:['’]?D)?)|V\.?O|O\.?[SC])\.?\]?|['’]S VOICE){1,3}$"
)
_PREFIX = re.compile(r"\b(?:Mc|Mac|De|Di|Du|La|Le)(?=[A-Z])")
_NAME = re.compile(r"[\w\"][\w .,'’\"#&/-]{0,39}(?<![,/-])(?<!\w{4}\.)")
PAGE_MARK = re.compile(
    rf"(?:{_NUMBER} )?(?:\( ?(?i:CONTINUED) ?\)|CONTINUED:?)(?: ?\(\d+\))?(?: {_NUMBER}){{0,2}}"
    r"|={3,}|(?i:page) \d+\.?|- ?\d+ ?-|.{0,50}\b(?i:rev|revised|revisions?|draft)\b.{0,20}"
    rf"\d/\d\d?/\d{{2,4}}\)?(?: {_NUMBER})?"
)


@dataclass(frozen=True, slots=True)
class ScriptLine:
    text: str
    indent: int
    spaced: bool
    """Whether a blank line precedes it."""
    name: str
    """Who speaks next, if it is a cue; its place on the page must decide that."""
    paged: bool = False
    """Whether a page break precedes it."""
    cut: bool = False
    """Whether (MORE) precedes it."""
    doubtful: bool = False
    """Whether it is set apart as action, though it may go on with the speech above."""


END = ScriptLine("", 0, True, "")
"""What follows the last line."""


def split_lines(text: str) -> list[ScriptLine]:
    """The lines that are not blank."""
    text = re.sub(r"\r{1,2}\n|\r", "\n", re.sub("\ufeff|</?b>", "", text))
    rows = _STAMP.sub("\0", _COMMENT.sub("\0", text)).split("\n")
    # In Fountain a line of two spaces holds a speech together; elsewhere all blanks may be so.
    glue = "  " if 4 * rows.count("  ") < rows.count("") else None
    found, blanks = [], 0
    for row in rows:
        if "\f" in row:
            found.append(("===", 1))  # Fountain's page break
        shown = re.sub("[\0\f]", "", row).expandtabs().rstrip()
        lone = shown.count("*") == 1 and not shown.endswith("\\*")
        if shown.endswith("*" if lone else (" *", " **")):  # marks a revised line
            shown = shown.rstrip("* ")
        if shown:
            found.append((shown, blanks))
            blanks = 0
        elif row != glue and "\0" not in row:
            blanks += 1
    # Some archives put a blank line after every line.
    usual = int(25 * sum(blanks == 0 for _, blanks in found[1:]) < len(found))
    return [_line(row, blanks > usual or n == 0) for n, (row, blanks) in enumerate(found)]


def _line(row: str, spaced: bool) -> ScriptLine:
    text = row.lstrip()
    indent = len(row) - len(text)
    for emphasis in (_UNDERLINE, _STARS, _STARS, _UNDERLINE):
        text = emphasis.sub(r"\2", text)
    return ScriptLine(text.replace("\\*", "*").replace("\\_", "_"), indent, spaced, cue_name(text))


def cue_name(text: str) -> str:
    """Who speaks, if the text is a cue in capitals or a forced one."""
    text = one_line(text.removesuffix("^"))
    name, bracket, _ = text.partition("(")
    name = _EXTENSION.sub("", name.strip())
    if name.startswith("@"):
        return name[1:].strip()
    if not _NAME.fullmatch(name) or (bracket and not text.endswith(")")):
        return ""
    other = _HEADING.match(name) or PAGE_MARK.fullmatch(text) or is_direction(text)
    return name if _PREFIX.sub("", name).isupper() and not other else ""


def heading(line: ScriptLine, may_be_forced: bool) -> str:
    """The scene heading that the line is, without its numbers; or nothing."""
    text = re.sub(r" #[\w.-]{1,9}#$", "", one_line(line.text))
    if match := _HEADING.fullmatch(text):
        rest, _, last = match[2].rpartition(" ")
        numbered = match[1] and last.rstrip(".") == match[1].rstrip(".")
        in_margin = line.text.endswith(f"   {last}") and re.fullmatch(_NUMBER, last)
        return rest if numbered or in_margin else match[2]
    if line.spaced and re.match(rf"{_PLACE}[./]", text, re.I) and not text[:5].isalpha():
        return text
    return text[1:] if may_be_forced and line.spaced and re.match(r"\.[^\W_]", text) else ""


def is_direction(text: str) -> bool:
    """A transition, or the place of an omitted scene."""
    return bool(_TRANSITION.fullmatch(text) or _OMITTED.match(one_line(text)))


def cues_side_by_side(line: ScriptLine) -> list[str]:
    """For a line of two columns, the name in each, or "" where it is no cue. Else nothing."""
    columns = re.split(" {4,}", line.text)
    return [cue_name(column) for column in columns] if len(columns) == 2 else []


def ends_sentence(text: str) -> bool:
    return text.endswith((*'.?!")”…—', "--"))


# Cues other than a name in capitals: `ANN:`, `Ann`, and `ANN: What she says.`
_INLINE = re.compile(r"([^:]{1,60}:) +(\S.*)")
# These stand before a colon too, and are nobody.
_LABEL = re.compile(r"(?i)(?:SUPER|TITLE|INSERT|CAPTION|SUBTITLE|NOTE|SFX)\w*\b.*|.* (?:ON|TO|UP)")


def with_cues(lines: list[ScriptLine]) -> list[ScriptLine]:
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


def _stands_over(line: ScriptLine, after: ScriptLine) -> bool:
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


def _inline(line: ScriptLine) -> tuple[str, str]:
    """Who speaks and what is said, if the line holds both."""
    match = _INLINE.fullmatch(line.text)
    return (_loose_name(match[1]), match[2]) if match else ("", "")


def _split(lines: list[ScriptLine]) -> Iterator[ScriptLine]:
    """As Fountain would set them: a blank line, a cue, and its whole speech as one line."""
    paragraphs: list[list[ScriptLine]] = []
    for line in lines:
        if paragraphs and _goes_on(paragraphs[-1][0], line):
            paragraphs[-1].append(line)
        else:
            paragraphs.append([line])
    spoken = False
    for first, *rest in paragraphs:
        name, said = _inline(first)
        if name:
            yield ScriptLine(name, first.indent, True, name)
            yield ScriptLine(
                "\n".join([said, *(line.text for line in rest)]), first.indent, False, ""
            )
        else:
            doubtful = spoken and not first.spaced
            yield replace(first, name="", spaced=True, doubtful=doubtful)
        spoken = bool(name)


def _goes_on(first: ScriptLine, line: ScriptLine) -> bool:
    hangs = line.indent > first.indent or line.text[0].islower()
    return hangs and not line.spaced and bool(_inline(first)[0]) and not _inline(line)[0]


# What a page break leaves in a screenplay: numbers, headers, (MORE) and (CONTINUED).
_PAGE_NUMBER = re.compile(r"\d{1,3}[A-Z]?\.?")
_RUNNING_HEAD = re.compile(r" {8}\d{1,3}[A-Z]?\.$")
_SHORTEST_PAGE = 15  # lines that are not blank


def without_page_breaks(
    lines: list[ScriptLine], speech_column: int, repairs: Repairs
) -> list[ScriptLine]:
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


def _is_more(line: ScriptLine) -> bool:
    return line.text.upper().replace(" ", "") == "(MORE)" or line.text == "-MORE-"


def _marks(lines: list[ScriptLine], speech_column: int) -> Iterator[int]:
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


def _headers(lines: list[ScriptLine], marks: set[int]) -> Iterator[int]:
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


def _stands_alone(line: ScriptLine, after: ScriptLine) -> bool:
    could_be_cue = line.name and "   " not in line.text and " - " not in line.text
    return line.spaced and (after.spaced or "CONTINUED" in after.text) and not could_be_cue


def _numbered(series: list[ScriptLine]) -> bool:
    """Whether each of three or more has another number."""
    return len({tuple(re.findall(r"\d+[A-Z]?", line.text)) for line in series}) == len(series) > 2


# Where speech and action share an indent, only the lengths of the lines tell them apart.
_SLACK = 3  # characters by which a line of speech may exceed the measured width
_PERSONAL = re.compile(r"\b(?:I|[Yy]ou|[Yy]our|[Mm]e|[Mm]y)\b|\?")


class LineKind(Enum):
    SPEECH = auto()
    ACTION = auto()
    MAYBE_SPEECH = auto()
    MAYBE_ACTION = auto()


@dataclass(frozen=True)
class Wrapping:
    width: int
    """At which speech is wrapped: about 35 characters, against about 60 for action."""
    cast: frozenset[str]
    """In capitals."""

    @classmethod
    def measure(cls, openings: Collection[ScriptLine], cast: Collection[str]) -> "Wrapping":
        """From the lines straight under cues. The widest few may be action under a title."""
        lengths = sorted(len(line.text) for line in openings)
        return cls(lengths[-1 - len(lengths) // 20], frozenset(name.upper() for name in cast))

    def judge(self, before: str, line: ScriptLine, after: ScriptLine) -> LineKind:
        """What a line is that stands straight under the speech's line `before`."""
        text, words = line.text, line.text.split()
        room = self.width - len(before) - 1
        if text[0].islower() or text.startswith("(") or before.endswith(")"):
            too_wide = len(text) > self.width + _SLACK and text[0].isupper()
            return LineKind.ACTION if too_wide else LineKind.SPEECH
        # Wrapping would have put the first word on the line before, so a paragraph begins here.
        fresh = len(words[0]) <= room
        if not ends_sentence(before) and not fresh:
            return LineKind.ACTION if len(text) > 1.3 * self.width + _SLACK else LineKind.SPEECH
        if len(text) > self.width + _SLACK:
            return LineKind.ACTION
        if _PERSONAL.search(text) or (not after.spaced and after.text[:1].islower() and not fresh):
            return LineKind.SPEECH
        if fresh:
            return LineKind.ACTION if ends_sentence(before) else LineKind.MAYBE_SPEECH
        acts = words[0].upper() in self.cast and len(words) > 1 and words[1].strip(".,")[-1:] == "s"
        return LineKind.MAYBE_ACTION if acts else LineKind.MAYBE_SPEECH


# Where a screenplay sets its speech and its action, measured from the file itself.
_CLEAR = 5  # columns; a smaller difference between two indents may be mere wobble
_VOICE = re.compile(r"\((?:V\.?O|O\.?[SC]|CONT)", re.I)


@dataclass(frozen=True)
class Layout:
    """`speech` and `action` are the usual indents of each."""

    indented: bool
    """If not, as in Fountain, only blank lines tell speech from action."""
    speech: int
    action: int
    cast: frozenset[str]
    """The names that stand over a speech more than once."""
    wrapping: Wrapping | None
    """Set if speech and action share an indent, and speech is broken into lines."""

    @classmethod
    def measure(cls, lines: list[ScriptLine]) -> "Layout | None":
        """None if neither indents nor blank lines set speech apart."""
        pairs = list(pairwise(line for line in lines if not line.text.startswith("(")))
        cues = [(a, b) for a, b in pairs if a.name and not heading(b, False)]
        stepped = [(a, b) for a, b in cues if a.indent - b.indent >= 2 and b.indent]
        close = [(a, b) for a, b in cues if not b.spaced]
        level = [(a, b) for a, b in close if abs(a.indent - b.indent) < 2 or not b.indent]
        indented = len(stepped) > len(level)
        cues = stepped if indented else level
        speech = median_low([b.indent for _, b in cues] or [0])
        # What follows a heading, or a blank line, is action unless it is a cue or follows one.
        others = [(a, b) for a, b in pairs if not (b.name or heading(b, False))]
        margins = [b.indent for a, b in others if heading(a, False)]
        margins = margins or [b.indent for a, b in others if b.spaced and not a.name]
        action = median_low([m for m in margins if m < speech + _CLEAR] or [0])
        if not (indented and action < speech) and 20 * sum(b.spaced for _, b in pairs) < len(pairs):
            return None
        names = Counter(a.name for a, _ in cues)
        cast = frozenset(name for name in names if names[name] > 1)
        openings = [b for a, b in pairs if a.name in names and not (b.spaced or b.name)]
        # Fountain is not wrapped, so there a speech may have lines of any length.
        broken = sum(b.text[0].islower() and not b.spaced for a, b in pairs if not a.name)
        level_text = action >= speech if indented else 5 * broken > len(cues)
        wrapping = Wrapping.measure(openings, cast) if level_text and openings else None
        return cls(indented, speech, action, cast, wrapping)

    def is_stray(self, line: ScriptLine) -> bool:
        """Whether a line that was taken for action looks like part of a speech."""
        at_speech = line.indent == self.speech >= self.action + _CLEAR
        return line.doubtful or line.name in self.cast or (self.indented and at_speech)

    def heading(self, line: ScriptLine) -> str:
        at_margin = line.indent <= self.action and line.text.isupper()
        return heading(line, may_be_forced=at_margin or not self.indented)

    def is_cue(self, line: ScriptLine, after: ScriptLine, column: int | None) -> bool:
        """Whether the line names who speaks next. `column` is that of a speech under way."""
        if not line.name or self.heading(after):
            return False
        if not self.indented:
            # With no blank line above it, a new name must not read like part of a shout.
            new = column is not None and not (after.text.isupper() or line.text.endswith("."))
            return not after.spaced and (line.spaced or line.name in self.cast or new)
        if line.indent < (self.speech if column is None else column) + 2:
            # Out of place, but an extension such as (V.O.) may give it away.
            if self.wrapping and not after.spaced:
                known = line.name in self.cast and not after.text[0].islower()
                return known or bool(_VOICE.search(line.text))
            return "(" in line.text and line.indent < after.indent - 2 >= self.speech - 2
        under = after.text.startswith("(") or after.indent < line.indent
        return under and self.is_speech(after, None, "")

    def is_speech(self, line: ScriptLine, column: int | None, before: str) -> bool:
        """Whether the line goes on with a speech at `column`, or with None, begins one."""
        if column is not None and is_direction(line.text):
            return False
        if not self.indented:
            return not line.spaced
        lead, aside = self.speech - self.action, line.text.startswith("(")
        drop = (self.speech if column is None else column) - line.indent
        if drop < -3 * _CLEAR and not aside:
            return False
        if line.spaced and lead <= 0:
            return (aside and drop < 0) or (line.paged and not ends_sentence(before))
        if line.spaced and lead < _CLEAR:
            aligned = drop == 0 or (aside and drop < 0)
            return aligned and (line.paged or column is None)
        if column is None:
            return line.indent > self.action + 2 or drop < min(lead, _CLEAR) or lead < _CLEAR
        if line.spaced:
            return drop <= 1 and (aside or drop >= -1)
        # A slight step to the left starts action only where it starts a sentence.
        fresh = line.text[:1].isupper() and line.indent == self.action
        fresh |= ends_sentence(before)
        return drop < max(lead / 2, 1) or (drop < _CLEAR - 1 and not (fresh and lead > 0))


# From a screenplay's text to its scenes and speeches.
_CONTINUED = re.compile(r"[ (,-]{1,4}CONT(?:INUED|INUING|['’]? ?D)\b", re.I)
_WRAPPING_NOTES = {
    LineKind.ACTION: "lines of action that only their wrapping tells from the speech above",
    LineKind.MAYBE_SPEECH: "lines at one indent that may be action, kept in the speech above",
    LineKind.MAYBE_ACTION: "lines at one indent that may be speech, taken for action",
}


class Speech(NamedTuple):
    speaker: str
    text: str


@dataclass(frozen=True, slots=True)
class Scene:
    heading: str
    speeches: tuple[Speech, ...] = field(repr=False)
    complete: bool = True
    """False if it also holds two speeches side by side, which are not read."""

    @property
    def speakers(self) -> tuple[str, ...]:
        return tuple(sorted({speech.speaker for speech in self.speeches}))


@dataclass
class _OpenScene:
    heading: str
    speeches: list[tuple[str, list[str]]] = field(default_factory=list)
    complete: bool = True


def scenes(text: str, repairs: Repairs | None = None) -> list[Scene]:
    """Every scene, silent ones too, of Fountain or of an archive's indented text.

    Only a heading such as INT. or EXT., or a forced one, starts a scene. A speech that (MORE) or a
    page break cuts is one speech, but action between two keeps them apart. Parentheticals are
    dropped. There are no scenes if neither indents nor blank lines set speech apart.
    """
    repairs = Repairs() if repairs is None else repairs
    lines = with_cues(split_lines(text))
    if (layout := Layout.measure(lines)) is None:
        return []
    front, *drafts = _drafts(without_page_breaks(lines, layout.speech, repairs), layout, repairs)
    for name, _ in front.speeches:
        if name in layout.cast:  # any other is part of the title page
            repairs.note("speeches before the first scene heading, skipped", name)
    found, spellings = [], dict[str, str]()
    for draft in drafts:
        speeches = [
            Speech(spellings.setdefault(_person(name), name), said)
            for name, rows in draft.speeches
            if (said := _spoken(rows))
        ]
        found.append(Scene(draft.heading, tuple(speeches), draft.complete))
    return found


def _drafts(lines: list[ScriptLine], layout: Layout, repairs: Repairs) -> list[_OpenScene]:
    drafts = [scene := _OpenScene("")]
    rows: list[str] | None = None  # of the speech that is under way
    column, cut, aside, heading = None, False, False, ""
    judged = defaultdict[LineKind, list[str]](list)

    def goes_on(rows: list[str], line: ScriptLine, after: ScriptLine) -> bool:
        if not layout.is_speech(line, column, rows[-1] if rows else ""):
            return False
        if layout.wrapping is None or column is None or aside:
            return True
        verdict = layout.wrapping.judge(rows[-1], line, after)
        judged[verdict].append(line.text[:40])
        return verdict in (LineKind.SPEECH, LineKind.MAYBE_SPEECH)

    for line, after in pairwise([*lines, END]):
        cut |= line.cut
        line = replace(line, spaced=True) if heading else line  # as if a blank followed a heading
        opening = rows is not None and column is None and not line.spaced
        if heading := layout.heading(line):
            # A page may begin by repeating its scene's heading.
            if not (line.paged and _CONTINUED.split(heading)[:-1] == [scene.heading]):
                drafts.append(scene := _OpenScene(heading))
                rows, column, cut = None, None, False
        elif len(names := cues_side_by_side(line)) == 2 and _two_cues(names, layout):
            scene.complete, rows, column = False, None, None
        elif layout.is_cue(line, after, column) and (layout.indented or not opening):
            resumed = cut or (rows is not None and line.paged and _CONTINUED.search(line.text))
            if not (
                resumed and [_person(n) for n, _ in scene.speeches[-1:]] == [_person(line.name)]
            ):
                scene.speeches.append((line.name, []))
            rows, column, cut, aside = scene.speeches[-1][1], None, False, False
        elif rows is not None and goes_on(rows, line, after):
            rows.append(line.text.removeprefix("~"))
            # The lines of a parenthetical do not show where the speech stands.
            aside |= line.text.startswith("(")
            if column is None and not aside:
                column = line.indent
            aside &= ")" not in line.text
        else:
            rows = column = None
            if scene.heading and layout.is_stray(line):
                repairs.note("lines that may be a cue or speech, taken for action", line.text[:40])
            elif re.search(r"\b(?:INT|EXT)\.", line.text):
                repairs.note("lines that may be a scene heading, taken for action", line.text[:40])
    # Where blank lines set all the other action apart, a line under a speech is hardly in doubt.
    if not judged[LineKind.ACTION]:
        judged.pop(LineKind.MAYBE_SPEECH, None)
    for verdict, note in _WRAPPING_NOTES.items():
        for text in judged[verdict]:
            repairs.note(note, text)
    return drafts


def _two_cues(names: list[str], layout: Layout) -> bool:
    return all(names) and not layout.cast.isdisjoint(names)


def _person(name: str) -> str:
    return name.upper().replace("’", "'")


def _spoken(rows: list[str]) -> str:
    text = re.sub(r"(?<=\w-)\n(?=[a-z])", "", "\n".join(rows))  # a word broken at its hyphen
    for _ in range(2):  # a parenthetical may hold another
        text = re.sub(r"\([^()]*\)", "\0", text)
    text = re.sub(r"(?m)^\(.*", "", text)  # one that was never closed
    return one_line(re.sub(r" ?\0(?=[,.?!](?!\.))", "", text).replace("\0", " "))


# From scenes to episodes.
MIN_SCENES = 3
_OPENING = 100_000  # characters; enough to get past any title page
# A table's header or a code fence: such a file only quotes a screenplay.
_QUOTING = re.compile(r'\A\W?"?\w+"?[,;\t]"?[^\W\d]|^```', re.M)


def recognises(source: Source) -> bool:
    return source.text is not None and recognises_text(source.text.open().read(_OPENING))


def read(source: Source) -> list[Episode]:
    assert source.text
    return read_text(source.text.open().read(), unpacked(source.path).stem, source.repairs)


def recognises_text(text: str) -> bool:
    """A scene heading, and after it a fair share of lines that could be cues."""
    text = text[:_OPENING]
    lines = with_cues(split_lines(text))
    start = next(
        (n for n, line in enumerate(lines) if heading(line, line.text.isupper())), len(lines)
    )
    names = [line.name for line in lines[start:] if line.name]
    return len(set(names)) >= 2 and 20 * len(names) > len(lines) and not _QUOTING.search(text)


def read_text(text: str, name: str, repairs: Repairs) -> list[Episode]:
    """An episode of the film `name` for each pair who have three or more scenes to themselves."""
    found = scenes(text, repairs)
    if not any(scene.speeches for scene in found):
        repairs.note("screenplays in which no speech can be told from action, skipped", name)
        return []
    by_pair, episodes = defaultdict[tuple[str, ...], list[Scene]](list), []
    for scene in found:
        if not scene.complete:
            repairs.note("scenes with speeches side by side, skipped", scene.heading)
        elif len(scene.speakers) != 2:
            repairs.note("scenes without exactly two speakers, skipped")
        else:
            by_pair[scene.speakers].append(scene)
    for pair, shared in by_pair.items():
        if len(shared) < MIN_SCENES:
            repairs.note(f"pairs with fewer than {MIN_SCENES} scenes, skipped", " & ".join(pair))
            continue
        sessions = tuple(to_session(n, scene.speeches) for n, scene in enumerate(shared, 1))
        episodes.append(Episode(episode_id(name, pair), sessions, film=name))
    return episodes
