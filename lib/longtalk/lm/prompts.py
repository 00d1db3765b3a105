"""The one place where recalled text, context and reply become a prompt."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from longtalk.dialogue import Reply, Utterance, one_line
from longtalk.errors import unknown

LAYOUTS = ("before_context", "before_reply")


class Wording(NamedTuple):
    header: str
    conjunction: str
    earlier: str
    now: str
    task: str
    """For a chat model whose answer is begun with the speaker's tag."""
    named_task: str
    """For one whose answer cannot be."""


_WORDING = {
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


@dataclass(frozen=True)
class Prompt:
    """A transcript to be continued. Chat models get its parts as system, user and assistant."""

    header: str
    body: str
    cue: str = ""
    """How the reply's line begins: its speaker's tag, which is never scored."""
    wording: Wording = field(default=_WORDING["en"], repr=False)

    @property
    def text(self) -> str:
        return f"{self.header}\n\n{self.body}{self.cue}"


def build_prompt(
    reply: Reply,
    recalled: str = "",
    *,
    max_context: int | None = None,
    layout: str = "before_context",
) -> Prompt:
    """Prompts for one reply differ in the recalled text alone.

    `max_context` keeps that many of the latest utterances of the current session.
    """
    if layout not in LAYOUTS:
        raise unknown("layout", layout, LAYOUTS)
    if reply.language not in _WORDING:
        raise unknown("language", reply.language, _WORDING)
    words = _WORDING[reply.language]
    first = 0 if max_context is None else max(0, reply.position - max_context)
    context = "".join(f"{utterance.line}\n" for utterance in reply.context[first:])
    earlier = f"{words.earlier}\n{recalled}\n\n" if recalled else ""
    if layout == "before_context":
        body = f"{earlier}{words.now}\n{context}"
    else:
        body = f"{words.now}\n{context}" + (f"\n{earlier}{words.now}\n" if recalled else "")
    header = words.header.format(words.conjunction.join(sorted(reply.speakers)))
    return Prompt(header, body, f"{reply.utterance.speaker}:", words)


def task_prompt(instruction: str, material: str, cue: str) -> Prompt:
    """For work other than the next reply, such as extracting or judging."""
    alone = "Give the answer alone."
    wording = _WORDING["en"]._replace(task=alone, named_task=alone)
    return Prompt(instruction, f"{material}\n\n", cue, wording)


def continuation(text: str) -> str:
    """A reply as it follows its speaker's tag."""
    return f" {one_line(text)}"


def transcript(passages: Sequence[Sequence[Utterance]]) -> str:
    """Recalled text: a line for each utterance, and a blank one between passages."""
    return "\n\n".join("\n".join(u.line for u in passage) for passage in passages)
