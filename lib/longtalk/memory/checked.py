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
        found = [
            [(memory, source(memory, session)) for memory in memories]
            for session, memories in zip(sessions, self.extractor.extract(sessions), strict=True)
        ]
        verdicts = iter(self.infer([(u.line, m.text) for own in found for m, u in own]))
        checked = [
            [m if next(verdicts)[0] > 0.5 else _quoted(m, u) for m, u in own] for own in found
        ]
        return [list({m.text: m for m in own}.values()) for own in checked]


def source(memory: Memory, session: Session) -> Utterance:
    """Of its evidence, or else of all the session, the utterance with most of its words."""
    cited = [u for u in session.utterances if u.id in memory.evidence] or session.utterances
    words = set(content_words(memory.text))
    return max(cited, key=lambda u: len(words.intersection(content_words(u.line))))


def _quoted(memory: Memory, said: Utterance) -> Memory:
    return replace(memory, text=said.line, owner=memory.owner and said.speaker, evidence=(said.id,))
