"""Help for memory systems that work on many conversations at once."""

from collections.abc import Sequence
from typing import Any

from longtalk.core.stores import Cue, MemorySystem, remember
from longtalk.dialogue import Session, Utterance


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
