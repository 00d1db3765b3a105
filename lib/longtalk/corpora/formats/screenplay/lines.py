"""A screenplay's lines without their markup, and what each may be by its wording alone.

A cue is the line that names who speaks next.
"""

import re
from dataclasses import dataclass

from longtalk.dialogue import one_line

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
class Line:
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


END = Line("", 0, True, "")
"""What follows the last line."""


def split_lines(text: str) -> list[Line]:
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


def _line(row: str, spaced: bool) -> Line:
    text = row.lstrip()
    indent = len(row) - len(text)
    for emphasis in (_UNDERLINE, _STARS, _STARS, _UNDERLINE):
        text = emphasis.sub(r"\2", text)
    return Line(text.replace("\\*", "*").replace("\\_", "_"), indent, spaced, cue_name(text))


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


def heading(line: Line, may_be_forced: bool) -> str:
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


def cues_side_by_side(line: Line) -> list[str]:
    """For a line of two columns, the name in each, or "" where it is no cue. Else nothing."""
    columns = re.split(" {4,}", line.text)
    return [cue_name(column) for column in columns] if len(columns) == 2 else []


def ends_sentence(text: str) -> bool:
    return text.endswith((*'.?!")”…—', "--"))
