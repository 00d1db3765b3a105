"""What an extractor's scores are set against: copying as briefly, and the check's own errors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from longtalk.analysis.estimates import session_columns
from longtalk.dialogue import Episode, Memory, Session
from longtalk.memory.checked import CheckedExtractor
from longtalk.memory.extract import CopyExtractor, Extractor


@dataclass(frozen=True)
class ShortCopy:
    """Copies each session's longest utterances, to about as many words as `like` writes for it.

    Overlap scores punish length, so an extractor can beat copying everything just by being brief.
    """

    like: Extractor

    def extract(self, sessions: Sequence[Session]) -> list[list[Memory]]:
        copies, written = CopyExtractor().extract(sessions), self.like.extract(sessions)
        return [
            _longest(copied, sum(map(_words, own)))
            for copied, own in zip(copies, written, strict=True)
        ]


def _longest(memories: Sequence[Memory], words: int) -> list[Memory]:
    ranked = sorted(memories, key=_words, reverse=True)
    totals = np.cumsum([0, *map(_words, ranked)])
    kept = ranked[: np.abs(totals - words).argmin()]
    return [memory for memory in memories if memory in kept]


def _words(memory: Memory) -> int:
    return len(memory.text.split())


def rejections(check: CheckedExtractor, episodes: Sequence[Episode]) -> pd.DataFrame:
    """For each session with gold, the share of the `extractor`'s memories that are `rejected`.

    The `gold` memories face the check too. They are true, so theirs is its rate of false alarms.
    """
    annotated = [(e, session) for e in episodes for session in e.sessions if session.memories]
    sessions = [session for _, session in annotated]
    found: Mapping[str, Sequence[Sequence[Memory]]] = {
        "gold": [session.memories for session in sessions],
        "extractor": check.extractor.extract(sessions),
    }
    return pd.DataFrame(
        session_columns(episode.id, session.number)
        | {"condition": name, "rejected": 1 - np.mean(own) if own else np.nan}
        for name, memories in found.items()
        for (episode, session), own in zip(
            annotated, check.entailed(memories, sessions), strict=True
        )
    )
