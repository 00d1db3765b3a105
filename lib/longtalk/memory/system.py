"""What a memory system is, and how one is asked."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple, Protocol, runtime_checkable

from longtalk.dialogue import Session, Utterance
from longtalk.errors import LongtalkError
from longtalk.retrieval.base import name_of


@runtime_checkable
class MemorySystem(Protocol):
    """One object serves many conversations, so it keeps none of them in itself.

    Its memory of one is any value that can be copied, and starts as None. One that gains from
    batching may also have the two `_many` methods of `Batched`, which are then used instead.
    """

    def remember(self, memory: Any, session: Session) -> Any:
        """The memory once this session has ended."""

    def recall(self, memory: Any, context: Sequence[Utterance], speaker: str) -> Sequence[str]:
        """The lines to put before `speaker`'s next reply, which it never sees."""


class Cue(NamedTuple):
    memory: Any
    context: Sequence[Utterance]
    speaker: str


class Batched:
    """For systems whose work is in the two `_many` methods."""

    def remember_many(self, ended: Sequence[tuple[Any, Session]]) -> list[Any]:
        raise NotImplementedError

    def recall_many(self, cues: Sequence[Cue]) -> list[list[str]]:
        raise NotImplementedError

    def remember(self, memory: Any, session: Session) -> Any:
        return self.remember_many([(memory, session)])[0]

    def recall(self, memory: Any, context: Sequence[Utterance], speaker: str) -> list[str]:
        return self.recall_many([Cue(memory, context, speaker)])[0]


def remember(system: MemorySystem, ended: Sequence[tuple[Any, Session]]) -> list[Any]:
    """Each memory after its session. The system sees no annotation, and changes only a copy."""
    given = [
        (deepcopy(memory), Session(session.number, bare(session.utterances), session.date))
        for memory, session in ended
    ]
    if hasattr(system, "remember_many"):
        memories = system.remember_many(given)
    else:
        memories = [system.remember(*pair) for pair in given]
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
        answers = iter(system.recall_many(given))
    else:
        answers = (system.recall(*cue) for cue in given)
    return [() if cue.memory is None else _checked(system, next(answers, None)) for cue in cues]


def memories_of(system: MemorySystem, pasts: Sequence[Sequence[Session]]) -> list[Any]:
    """The memory of each past. What pasts begin with alike is remembered once."""
    distinct = {id(past): past for past in pasts}
    reached: dict[int, int] = dict.fromkeys(distinct, 0)
    memories: list[Any] = [None]
    for depth in range(max(map(len, pasts), default=0)):
        steps: dict[tuple[int, Session], int] = {}
        for key, past in distinct.items():
            if depth < len(past):
                step = reached[key], past[depth]
                reached[key] = steps.setdefault(step, len(memories) + len(steps))
        memories += remember(system, [(memories[before], session) for before, session in steps])
    return [memories[reached[id(past)]] for past in pasts]


def bare(utterances: Sequence[Utterance]) -> tuple[Utterance, ...]:
    """Without their annotations."""
    return tuple(Utterance(u.id, u.speaker, u.text, u.caption) for u in utterances)


def _checked(system: MemorySystem, answer: Any) -> tuple[str, ...]:
    if not isinstance(answer, list | tuple) or not all(isinstance(line, str) for line in answer):
        raise LongtalkError(
            f"{name_of(system)}.recall must give a list of texts, but gave {answer!r:.80}."
        )
    return tuple(line for line in answer if line.strip())
