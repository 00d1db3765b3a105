"""A prompt in its parts, and the fixed words around a transcript in each language."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from longtalk.dialogue import one_line


class Wording(NamedTuple):
    header: str
    conjunction: str
    earlier: str
    now: str
    task: str
    """For a chat model whose answer is begun with the speaker's tag."""
    named_task: str
    """For one whose answer cannot be."""


WORDING = {
    "en": Wording(
        "A conversation between {}.",
        " and ",
        "Earlier:",
        "Now:",
        "Write the next line of the conversation.",
        "Write {}'s next line, and nothing else.",
    ),
    "ja": Wording(
        "{}の会話。",
        "と",
        "以前:",
        "現在:",
        "会話の次の発言を書いてください。",
        "{}の次の発言だけを書いてください。",
    ),
}


def wording_for(language: str) -> Wording:
    """A language with no wording of its own gets the English one, which every model knows."""
    return WORDING.get(language, WORDING["en"])


@dataclass(frozen=True)
class Prompt:
    """A transcript to be continued. Chat models get its parts as system, user and assistant."""

    header: str
    body: str
    cue: str = ""
    """How the reply's line begins: its speaker's tag, which is never scored."""
    wording: Wording = field(default=WORDING["en"], repr=False)
    pattern: str = field(default="", repr=False, compare=False)
    """A regular expression that a local model's reply is held to. A server is not told of it.

    It is in the syntax of Rust's `regex`, which has no look-around. It covers the text as it is
    written, so it should allow the space after the cue, and any stop string.
    """

    @property
    def text(self) -> str:
        return f"{self.header}\n\n{self.body}{self.cue}"

    def without_oldest(self, n: int) -> "Prompt":
        """Without `n` lines of its body: the current session's first, and then the others.

        The session's lines are those under the first "Now:", up to a blank one. Of the others, the
        last always stays, since it holds the question if there is one.
        """
        lines = self.body.splitlines(keepends=True)
        label = f"{self.wording.now}\n"
        first = lines.index(label) + 1 if label in lines else len(lines)
        session = range(first, [*lines, "\n"].index("\n", first))
        others = [i for i, line in enumerate(lines) if i not in session and line.strip()]
        dropped = set([*session, *others[:-1]][:n])
        return replace(self, body="".join(x for i, x in enumerate(lines) if i not in dropped))


def task_prompt(instruction: str, material: str, cue: str) -> Prompt:
    """For work other than the next reply, such as extracting or judging."""
    alone = "Give the answer alone."
    wording = WORDING["en"]._replace(task=alone, named_task=alone)
    return Prompt(instruction, f"{material}\n\n", cue, wording)


def continuation(text: str) -> str:
    """A reply as it follows its speaker's tag."""
    return f" {one_line(text)}"
