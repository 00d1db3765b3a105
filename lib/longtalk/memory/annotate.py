"""Giving a corpus SHARE's annotations: memories of one fact each, and labelled utterances."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

import pandas as pd

from longtalk.core.blinding import bare
from longtalk.dialogue import Episode, Memory, Session
from longtalk.lm.decoding import Decoding, Generator
from longtalk.memory.extract import Extractor, PromptedExtractor
from longtalk.memory.prompted import (
    FULL_STOP,
    SENTENCE_ENDS,
    Prompted,
    Task,
    listed,
    sentence,
    unreadable,
    warn_unless_english,
)
from longtalk.memory.selectors import Choice, PromptedSelector, Selector

_SPLIT = Task(
    "Rewrite this memory as separate facts.",
    "Put each on a line that begins with a dash, as a whole sentence with names and a full stop. "
    "Keep together what makes no sense apart, and add nothing. One fact stays one line.",
    "Facts:",
    Decoding(max_tokens=192, stop=("\nend",)),
)


class Splitter(Protocol):
    def split(self, memories: Sequence[Memory]) -> list[list[str]]: ...


class ClauseSplitter:
    """Cuts only where the owner's name begins a new sentence or clause, so it cuts too little."""

    def split(self, memories: Sequence[Memory]) -> list[list[str]]:
        return [self._clauses(memory) if memory.owner else [memory.text] for memory in memories]

    def _clauses(self, memory: Memory) -> list[str]:
        cut = rf"(?i)(?:{FULL_STOP}|;|, and|, but) (?={re.escape(str(memory.owner))}\b)"
        return [sentence(part) for part in re.split(cut, memory.text) if part.strip()]


class PromptedSplitter(Prompted):
    """After an unreadable answer the memory stays whole."""

    def split(self, memories: Sequence[Memory]) -> list[list[str]]:
        texts, found = [memory.text for memory in memories], []
        answers = self._ask(_SPLIT, texts, [listed(["- "])] * len(texts))
        for text, answer in zip(texts, answers, strict=True):
            lines = [line.strip() for line in answer.splitlines() if line.strip()]
            facts = [m[1] for line in lines if (m := re.fullmatch(r"[-*•] *(\w.*)", line))]
            whole = 0 < len(facts) == len(lines) and facts[-1].endswith(SENTENCE_ENDS)
            if not whole:
                self._count_unreadable(text)
            found.append(facts if whole else [text])
        return found


class PromptedLabeller(PromptedSelector):
    """A selector whose context ends with the utterance to label."""

    task = replace(
        PromptedSelector.task,
        title="Choose the memories that the last line tells or uses.",
        explanation="Answer with their numbers, separated by commas, or with none.",
    )
    role = "Last to speak"

    def select(self, choices: Sequence[Choice]) -> list[list[int]]:
        asked = [choice for choice in choices if choice.pool]
        patterns = [_numbers(len(choice.pool)) for choice in asked]
        # Each question is put once, so the selector reads these answers.
        self._ask(self.task, [self.material(choice) for choice in asked], patterns)
        return super().select(choices)


def _numbers(highest: int) -> str:
    """A pattern for none, or for up to six numbers, which is what the answer has room for."""
    number = f"(?:{'|'.join(str(n) for n in range(1, highest + 1))})"
    return f"[Nn]one|{number}(?:, {number}){{0,{min(highest, 6) - 1}}}"


@dataclass(frozen=True)
class Annotator:
    """Its models' answers are cached as they come, so an interrupted run loses little."""

    extractor: Extractor
    splitter: Splitter
    labeller: Selector

    @classmethod
    def prompted(cls, model: Generator) -> Self:
        return cls(PromptedExtractor(model), PromptedSplitter(model), PromptedLabeller(model))

    def annotate(self, episodes: Sequence[Episode]) -> list[Episode]:
        """With new memories and labels in place of any that they had."""
        warn_unless_english(episodes)
        sessions = [
            Session(s.number, bare(s.utterances), s.date) for e in episodes for s in e.sessions
        ]
        extracted = self.extractor.extract(sessions)
        parts = iter(self.splitter.split([memory for own in extracted for memory in own]))
        pools = [
            list(
                {text: Memory(text, m.kind, m.owner) for m in own for text in next(parts)}.values()
            )
            for own in extracted
        ]
        choices = [
            Choice(session.utterances[:end], utterance.speaker, pool)
            for session, pool in zip(sessions, pools, strict=True)
            for end, utterance in enumerate(session.utterances, 1)
        ]
        picks = iter(self.labeller.select(choices))
        labelled = (
            _labelled(session, pool, [next(picks) for _ in session.utterances])
            for session, pool in zip(sessions, pools, strict=True)
        )
        return [replace(e, sessions=tuple(next(labelled) for _ in e.sessions)) for e in episodes]

    def unreadable(self) -> pd.DataFrame:
        return unreadable(vars(self))


def _labelled(session: Session, pool: list[Memory], picks: list[list[int]]) -> Session:
    said = list(zip(session.utterances, picks, strict=True))
    return replace(
        session,
        utterances=tuple(replace(u, labels=tuple(pool[i].text for i in own)) for u, own in said),
        memories=tuple(
            replace(memory, evidence=tuple(u.id for u, own in said if place in own))
            for place, memory in enumerate(pool)
        ),
    )
