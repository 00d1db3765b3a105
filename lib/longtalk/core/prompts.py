"""The one place where recalled text and an item's context become a prompt."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from longtalk.dialogue import Item, Turn, Utterance, one_line
from longtalk.errors import unknown
from longtalk.lm.prompts import Prompt, wording_for
from longtalk.words import require_language

LAYOUTS = ("before_context", "before_reply")
# The labels of the question and its answer, and the instruction that only a chat model is given.
_QUESTION_WORDS = {
    "en": (
        "Question:",
        "Answer:",
        "Answer the question in a few words. If the conversation does not tell, say: Not mentioned",
    ),
    "ja": (
        "質問:",
        "答え:",
        "質問に短く答えてください。会話から分からなければ Not mentioned と答えてください。",
    ),
}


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
    if reply.task == "questions":
        question, answer, instruction = _QUESTION_WORDS.get(reply.language, _QUESTION_WORDS["en"])
        when = stamp(reply.question.date if reply.question else None)
        asked = f"{question} {when}{one_line(reply.context[-1].text)}\n"
        words = words._replace(task=instruction, named_task=instruction)
        return Prompt(header, earlier + asked, answer, words)
    now = "".join([f"{words.now}\n", *(f"{u.line}\n" for u in shown_context(reply, max_context))])
    if layout == "before_context" or not earlier:
        body = earlier + now
    else:
        body = f"{now}\n{earlier}{words.now}\n"
    return Prompt(header, body, f"{reply.utterance.speaker}:", words)


def shown_context(item: Item, max_context: int | None) -> tuple[Utterance, ...]:
    """The latest `max_context` utterances of an item's context; None is all."""
    return tuple(item.context[0 if max_context is None else max(0, item.position - max_context) :])


def transcript(passages: Sequence[Sequence[Utterance]]) -> str:
    """Recalled utterances: a line for each, and a blank one between passages."""
    return "\n\n".join("\n".join(u.line for u in passage) for passage in passages)


def as_lines(texts: Iterable[str]) -> str:
    """Other recalled texts: a line for each."""
    return "\n".join(map(one_line, texts))


def dated(turn: Turn) -> str:
    """A turn after its session's date, without which "last week" answers no question."""
    return stamp(turn.date) + turn.text


def stamp(date: datetime | None) -> str:
    """A date as it stands before a recalled text; nothing if there is none."""
    return f"[{date.day} {date:%B %Y}] " if date else ""
