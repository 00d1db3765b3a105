"""After extraction: add each new memory, link it, revise with it, or drop it as a duplicate."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple, Protocol, cast

import numpy as np

from longtalk.core.ranking import ranking
from longtalk.dialogue import Episode, Memory, one_line
from longtalk.lm.decoding import Decoding, Generator
from longtalk.lm.prompts import Prompt
from longtalk.memory.bank import Bank, Decision, Entry, Operation
from longtalk.memory.prompted import SENTENCE_ENDS, Prompted, Task, numbered
from longtalk.retrieval.dense import Dense

_TASK = Task(
    "Decide what to do with the new memory.",
    "Answer with one line, in which N is the number of an old memory.\n"
    "If it has no bearing on any of them, write: add\n"
    "If N says it already, write: duplicate N\n"
    "If it follows from N, in time or as an effect, write: link N: SENTENCE\n"
    "If it conflicts with N, write: revise N: SENTENCE\n"
    "SENTENCE tells what both say, or what has changed, and ends in a full stop.",
    "Decision:",
    Decoding(max_tokens=96),
)
_PRUNING = replace(
    _TASK, explanation=f"{_TASK.explanation}\nIf it is trivial or incomplete, write: prune"
)
_REMARK = r"(?:\.|(?::| \(| -) ?.*)?"
_ANSWER = re.compile(
    rf"(add|prune){_REMARK}|(duplicate) (\d{{1,9}}){_REMARK}|(link|revise) (\d{{1,9}}): *(\S.*)",
    re.IGNORECASE,
)
_SHORTLIST = 8  # entries that a prompted updater is shown


class Case(NamedTuple):
    """A new memory, and the entries in use that are about the same person, or about both."""

    memory: Memory
    entries: Sequence[Entry]


class Updater(Protocol):
    def decide(self, cases: Sequence[Case]) -> list[Decision]: ...


class Step(NamedTuple):
    bank: Bank
    session: int
    memories: Sequence[Memory]
    date: datetime | None = None


def update(steps: Sequence[Step], updater: Updater | None) -> list[Bank]:
    """Each bank after its session's memories. Without an updater they just accumulate.

    A memory is set against the bank as it stood before the session. Mutual events are past by now,
    and so are kept as shared memories.
    """
    if updater is None:
        return [
            step.bank.after(step.session, [(m, Decision("add")) for m in step.memories], step.date)
            for step in steps
        ]
    cases = [_cases(step) for step in steps]
    decisions = iter(updater.decide([case for own in cases for case in own]))
    return [
        step.bank.after(step.session, [(case.memory, next(decisions)) for case in own], step.date)
        for step, own in zip(steps, cases, strict=True)
    ]


def _cases(step: Step) -> list[Case]:
    different = {(memory.owner, memory.text): memory for memory in step.memories}
    return [
        Case(
            replace(memory, kind="shared_memory") if memory.kind == "mutual_event" else memory,
            [entry for entry in step.bank.active if entry.owner == memory.owner],
        )
        for memory in different.values()
    ]


def nearest(encoder: Dense, cases: Sequence[Case], k: int) -> list[list[tuple[Entry, float]]]:
    """For each new memory, the `k` entries most like it, with their cosines."""
    texts = [[_topic(memory) for memory in (case.memory, *case.entries)] for case in cases]
    encoder.embed(list({text: 0 for own in texts for text in own}), query=False)  # in batches
    found = []
    for case, own in zip(cases, texts, strict=True):
        vectors = encoder.embed(own, query=False)
        cosines: np.ndarray = vectors[1:] @ vectors[0]
        found.append([(case.entries[i], float(cosines[i])) for i in ranking(cosines)[:k]])
    return found


def _topic(memory: Memory) -> str:
    """Without the subject's name, which would make all of one person's memories alike."""
    if memory.owner:
        return re.sub(rf"(?i)(?<!\w){re.escape(memory.owner)}(?!\w)", "someone", memory.text)
    return re.sub(r"^\w+ and \w+", "they", memory.text)


class PromptedUpdater(Prompted):
    """Is shown the entries most like the new memory. After an unreadable answer nothing changes.

    prune: let it turn away a trivial or incomplete memory, which the bank's log then keeps.
    """

    def __init__(
        self,
        generator: Generator,
        trained: bool | None = None,
        *,
        encoder: Dense | None = None,
        prune: bool = False,
    ) -> None:
        super().__init__(generator, trained)
        self.encoder, self.prune = encoder or Dense(), prune
        self._task = _PRUNING if prune else _TASK

    def decide(self, cases: Sequence[Case]) -> list[Decision]:
        shown = [[entry for entry, _ in own] for own in nearest(self.encoder, cases, _SHORTLIST)]
        materials = {
            index: f"Old memories:\n{numbered(old)}\n\nNew memory: {one_line(case.memory.text)}"
            for index, (case, old) in enumerate(zip(cases, shown, strict=True))
            if old or self.prune
        }
        decisions = [Decision("add")] * len(cases)
        answers = self._ask(self._task, list(materials.values()))
        for (index, material), answer in zip(materials.items(), answers, strict=True):
            decisions[index] = self._read(answer, shown[index])
            if decisions[index].operation == "unreadable":
                self._count_unreadable(material)
        return decisions

    def teach(self, episodes: Sequence[Episode]) -> Iterator[tuple[Prompt, str]]:
        """Work through the gold memories, and give the readable answers for a student to learn."""
        banks = {episode.id: Bank() for episode in episodes}
        for index in range(max((len(episode.sessions) for episode in episodes), default=0)):
            sessions = {e.id: e.sessions[index] for e in episodes if index < len(e.sessions)}
            steps = [Step(banks[id], s.number, s.memories) for id, s in sessions.items()]
            done = len(self._answers)
            banks |= dict(zip(sessions, update(steps, self), strict=True))
            for (task, material), answer in list(self._answers.items())[done:]:
                if material not in self._unreadable:
                    yield task.example(material, answer)

    def _read(self, answer: str, shown: list[Entry]) -> Decision:
        match = _ANSWER.fullmatch(answer.strip(" *`"))
        word, *rest = filter(None, match.groups()) if match else ["unreadable"]
        operation = cast(Operation, word.lower())
        if not rest:
            return Decision("unreadable" if operation == "prune" and not self.prune else operation)
        number, text = int(rest[0]), "".join(rest[1:])
        if not 1 <= number <= len(shown) or (text and not text.endswith(SENTENCE_ENDS)):
            return Decision("unreadable")
        return Decision(operation, shown[number - 1].id, text)
