"""What a memory system is, and how one is asked."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple, Protocol, runtime_checkable

from longtalk.core.blinding import bare, bare_session
from longtalk.core.conditions import name_of
from longtalk.core.event_loop import call
from longtalk.dialogue import Session, Utterance
from longtalk.errors import LongtalkError


@runtime_checkable
class MemorySystem(Protocol):
    """One object serves many conversations, so it keeps none of them in itself.

    Its memory of one is any value that can be copied, and starts as None. One that gains from
    batching may also have `remember_many` and `recall_many`, which are then used instead.
    Any of these methods may be async.
    """

    def remember(self, memory: Any, session: Session) -> Any:
        """The memory once this session has ended."""

    def recall(self, memory: Any, context: Sequence[Utterance], speaker: str) -> Sequence[str]:
        """The lines to put before `speaker`'s next reply, which it never sees."""


class Cue(NamedTuple):
    memory: Any
    context: Sequence[Utterance]
    speaker: str


def remember(system: MemorySystem, ended: Sequence[tuple[Any, Session]]) -> list[Any]:
    """Each memory after its session. The system sees no annotation, and changes only a copy."""
    given = [(deepcopy(memory), bare_session(session)) for memory, session in ended]
    if hasattr(system, "remember_many"):
        memories = call(system.remember_many, given)
    else:
        memories = [call(system.remember, *pair) for pair in given]
    if any(memory is None for memory in memories):
        raise LongtalkError(
            f"{name_of(system)}.remember must return the new memory. Kept in the system itself, it "
            "would leak from one conversation into another, and from the future into the past."
        )
    return memories


def recall(system: MemorySystem, cues: Sequence[Cue]) -> list[tuple[str, ...]]:
    """A system's checked lines. It is not asked before it has remembered a session."""
    given = [
        Cue(deepcopy(memory), bare(context), speaker)
        for memory, context, speaker in cues
        if memory is not None
    ]
    if hasattr(system, "recall_many"):
        answers = iter(call(system.recall_many, given))
    else:
        answers = (call(system.recall, *cue) for cue in given)
    method = f"{name_of(system)}.recall"
    return [() if c.memory is None else checked_texts(method, next(answers, None)) for c in cues]


def checked_texts(method: str, answer: Any) -> tuple[str, ...]:
    """The texts that a method gave, less any blank ones."""
    if not isinstance(answer, list | tuple) or not all(isinstance(line, str) for line in answer):
        raise LongtalkError(f"{method} must give a list of texts, but gave {answer!r:.80}.")
    return tuple(line for line in answer if line.strip())
