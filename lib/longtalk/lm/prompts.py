"""The one place where recalled text, context and reply become a prompt."""

from collections.abc import Sequence
from dataclasses import dataclass

from longtalk.dialogue import Reply, Utterance, one_line
from longtalk.errors import unknown

LAYOUTS = ("before_context", "before_reply")


@dataclass(frozen=True)
class Prompt:
    """A transcript to be continued. Chat models get its parts as system, user and assistant."""

    header: str
    body: str
    cue: str = ""
    """How the reply's line begins: its speaker's tag, which is never scored."""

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
    first = 0 if max_context is None else max(0, reply.position - max_context)
    context = "".join(f"{utterance.line}\n" for utterance in reply.context[first:])
    earlier = f"Earlier:\n{recalled}\n\n" if recalled else ""
    if layout == "before_context":
        body = f"{earlier}Now:\n{context}"
    else:
        body = f"Now:\n{context}" + (f"\n{earlier}Now:\n" if recalled else "")
    header = f"A conversation between {' and '.join(sorted(reply.speakers))}."
    return Prompt(header, body, f"{reply.utterance.speaker}:")


def continuation(text: str) -> str:
    """A reply as it follows its speaker's tag."""
    return f" {one_line(text)}"


def transcript(passages: Sequence[Sequence[Utterance]]) -> str:
    """Recalled text: a line for each utterance, and a blank one between passages."""
    return "\n\n".join("\n".join(u.line for u in passage) for passage in passages)
