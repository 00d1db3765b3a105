"""The one place where recalled text and an item's context become a prompt."""

from collections.abc import Iterable, Sequence

from longtalk.core.tasks import task_named
from longtalk.dialogue import Item, Utterance, one_line
from longtalk.errors import unknown
from longtalk.lm.prompts import Prompt, wording_for
from longtalk.words import require_language

LAYOUTS = ("before_context", "before_reply")


def build_prompt(
    reply: Item,
    recalled: str = "",
    *,
    max_context: int | None = None,
    layout: str = "before_context",
) -> Prompt:
    """The prompt for an item. Those for one item differ in the recalled text alone.

    `max_context` keeps that many of the latest utterances of the current session.
    """
    if layout not in LAYOUTS:
        raise unknown("layout", layout, LAYOUTS)
    require_language(reply.language)
    words = wording_for(reply.language)
    header = words.header.format(words.conjunction.join(sorted(reply.speakers)))
    earlier = f"{words.earlier}\n{recalled}\n\n" if recalled else ""
    return task_named(reply.task).prompt(reply, header, earlier, max_context, layout)


def transcript(passages: Sequence[Sequence[Utterance]]) -> str:
    """Recalled utterances: a line for each, and a blank one between passages."""
    return "\n\n".join("\n".join(u.line for u in passage) for passage in passages)


def as_lines(texts: Iterable[str]) -> str:
    """Other recalled texts: a line for each."""
    return "\n".join(map(one_line, texts))
