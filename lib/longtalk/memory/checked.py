"""Checking each extracted memory against the utterances that it was drawn from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from longtalk.dialogue import Memory, Session, Utterance
from longtalk.memory.extract import Extractor
from longtalk.words import content_words


@dataclass(frozen=True)
class CheckedExtractor:
    """Keeps the memories that their source entails, and quotes the source in place of the others.

    infer: for each (premise, hypothesis), probabilities of which the first is of entailment.
    """

    extractor: Extractor
    infer: Callable[[Sequence[tuple[str, str]]], list[np.ndarray]]

    def extract(self, sessions: Sequence[Session]) -> list[list[Memory]]:
        found = self.extractor.extract(sessions)
        verdicts = self.entailed(found, sessions)
        checked = [
            [m if holds else _quoted(m, session) for m, holds in zip(own, held, strict=True)]
            for session, own, held in zip(sessions, found, verdicts, strict=True)
        ]
        return [list({m.text: m for m in own}.values()) for own in checked]

    def entailed(
        self, memories: Sequence[Sequence[Memory]], sessions: Sequence[Session]
    ) -> list[list[bool]]:
        """For each session, whether each of its `memories` follows from its source."""
        pairs = [
            (source(memory, session).line, memory.text)
            for session, own in zip(sessions, memories, strict=True)
            for memory in own
        ]
        chances = iter(self.infer(pairs))
        return [[bool(next(chances)[0] > 0.5) for _ in own] for own in memories]


def source(memory: Memory, session: Session) -> Utterance:
    """Of its evidence, or else of all the session, the utterance with most of its words."""
    cited = [u for u in session.utterances if u.id in memory.evidence] or session.utterances
    words = set(content_words(memory.text))
    return max(cited, key=lambda u: len(words.intersection(content_words(u.line))))


def _quoted(memory: Memory, session: Session) -> Memory:
    said = source(memory, session)
    return replace(memory, text=said.line, owner=memory.owner and said.speaker, evidence=(said.id,))
