"""What an extractor's scores are set against: copying briefly, and the check's own errors."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from longtalk.analysis.estimates import session_columns
from longtalk.dialogue import Episode, Memory, Session, Utterance
from longtalk.memory.checked import CheckedExtractor

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])")


class ShortCopy:
    """Copies the longest sentence of each utterance, under its speaker's name.

    Overlap scores punish length, so an extractor can beat copying everything just by being brief.
    """

    def extract(self, sessions: Sequence[Session]) -> list[list[Memory]]:
        return [[_longest_sentence(u) for u in session.utterances] for session in sessions]


def _longest_sentence(said: Utterance) -> Memory:
    longest = max(_SENTENCE_END.split(said.text), key=len)
    return Memory(f"{said.speaker}: {longest}", "personal_event", said.speaker, (said.id,))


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
