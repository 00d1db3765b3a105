"""Where speech and action share an indent, only the lengths of the lines tell them apart."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, auto

from longtalk.corpora.formats.screenplay.lines import Line, ends_sentence

_SLACK = 3  # characters by which a line of speech may exceed the measured width
_PERSONAL = re.compile(r"\b(?:I|[Yy]ou|[Yy]our|[Mm]e|[Mm]y)\b|\?")


class Verdict(Enum):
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
    def measure(cls, openings: Collection[Line], cast: Collection[str]) -> "Wrapping":
        """From the lines straight under cues. The widest few may be action under a title."""
        lengths = sorted(len(line.text) for line in openings)
        return cls(lengths[-1 - len(lengths) // 20], frozenset(name.upper() for name in cast))

    def judge(self, before: str, line: Line, after: Line) -> Verdict:
        """What a line is that stands straight under the speech's line `before`."""
        text, words = line.text, line.text.split()
        room = self.width - len(before) - 1
        if text[0].islower() or text.startswith("(") or before.endswith(")"):
            too_wide = len(text) > self.width + _SLACK and text[0].isupper()
            return Verdict.ACTION if too_wide else Verdict.SPEECH
        # Wrapping would have put the first word on the line before, so a paragraph begins here.
        fresh = len(words[0]) <= room
        if not ends_sentence(before) and not fresh:
            return Verdict.ACTION if len(text) > 1.3 * self.width + _SLACK else Verdict.SPEECH
        if len(text) > self.width + _SLACK:
            return Verdict.ACTION
        if _PERSONAL.search(text) or (not after.spaced and after.text[:1].islower() and not fresh):
            return Verdict.SPEECH
        if fresh:
            return Verdict.ACTION if ends_sentence(before) else Verdict.MAYBE_SPEECH
        acts = words[0].upper() in self.cast and len(words) > 1 and words[1].strip(".,")[-1:] == "s"
        return Verdict.MAYBE_ACTION if acts else Verdict.MAYBE_SPEECH
