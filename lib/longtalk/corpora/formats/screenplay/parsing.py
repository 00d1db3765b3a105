"""From a screenplay's text to its scenes and speeches."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import pairwise

from longtalk.corpora.formats.screenplay.cues import with_cues
from longtalk.corpora.formats.screenplay.layout import Layout
from longtalk.corpora.formats.screenplay.lines import END, Line, cues_side_by_side, split_lines
from longtalk.corpora.formats.screenplay.pages import without_page_breaks
from longtalk.corpora.formats.screenplay.wrapping import Verdict
from longtalk.corpora.reading import Repairs
from longtalk.dialogue import one_line

_CONTINUED = re.compile(r"[ (,-]{1,4}CONT(?:INUED|INUING|['’]? ?D)\b", re.I)
_WRAPPING_NOTES = {
    Verdict.ACTION: "lines of action that only their wrapping tells from the speech above",
    Verdict.MAYBE_SPEECH: "lines at one indent that may be action, kept in the speech above",
    Verdict.MAYBE_ACTION: "lines at one indent that may be speech, taken for action",
}


@dataclass(frozen=True, slots=True)
class Speech:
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
class _Draft:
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


def _drafts(lines: list[Line], layout: Layout, repairs: Repairs) -> list[_Draft]:
    drafts = [scene := _Draft("")]
    rows: list[str] | None = None  # of the speech that is under way
    column, cut, aside, heading = None, False, False, ""
    judged = defaultdict[Verdict, list[str]](list)

    def goes_on(rows: list[str], line: Line, after: Line) -> bool:
        if not layout.is_speech(line, column, rows[-1] if rows else ""):
            return False
        if layout.wrapping is None or column is None or aside:
            return True
        verdict = layout.wrapping.judge(rows[-1], line, after)
        judged[verdict].append(line.text[:40])
        return verdict in (Verdict.SPEECH, Verdict.MAYBE_SPEECH)

    for line, after in pairwise([*lines, END]):
        cut |= line.cut
        line = replace(line, spaced=True) if heading else line  # as if a blank followed a heading
        opening = rows is not None and column is None and not line.spaced
        if heading := layout.heading(line):
            # A page may begin by repeating its scene's heading.
            if not (line.paged and _CONTINUED.split(heading)[:-1] == [scene.heading]):
                drafts.append(scene := _Draft(heading))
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
    if not judged[Verdict.ACTION]:
        judged.pop(Verdict.MAYBE_SPEECH, None)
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
