"""Where a screenplay sets its speech and its action, measured from the file itself."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_low

from longtalk.corpora.formats.screenplay.lines import Line, ends_sentence, heading, is_direction
from longtalk.corpora.formats.screenplay.wrapping import Wrapping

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
    def measure(cls, lines: list[Line]) -> "Layout | None":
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

    def is_stray(self, line: Line) -> bool:
        """Whether a line that was taken for action looks like part of a speech."""
        at_speech = line.indent == self.speech >= self.action + _CLEAR
        return line.doubtful or line.name in self.cast or (self.indented and at_speech)

    def heading(self, line: Line) -> str:
        at_margin = line.indent <= self.action and line.text.isupper()
        return heading(line, may_be_forced=at_margin or not self.indented)

    def is_cue(self, line: Line, after: Line, column: int | None) -> bool:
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

    def is_speech(self, line: Line, column: int | None, before: str) -> bool:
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
