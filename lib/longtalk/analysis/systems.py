"""A dialogue system: a response model, and whatever picks the past turn that it is shown."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from longtalk.analysis.generated import generate_replies
from longtalk.analysis.pi import score_recalls
from longtalk.analysis.recall import Recall, best_turns, with_placebos
from longtalk.corpora import Strangers
from longtalk.dialogue import Reply
from longtalk.lm import Decoding, LanguageModel
from longtalk.retrieval import Ranker


@dataclass(frozen=True)
class System:
    name: str
    lm: LanguageModel
    ranker: Ranker | None = None
    """None recalls nothing."""

    def recalls(self, replies: Sequence[Reply]) -> list[Recall]:
        if self.ranker is None:
            return [Recall(reply, self.name) for reply in replies]
        return list(best_turns({self.name: self.ranker})(replies))


def score_systems(
    systems: Sequence[System],
    replies: Sequence[Reply],
    baseline: LanguageModel | None = None,
    strangers: Strangers | None = None,
    *,
    max_context: int | None = None,
) -> pd.DataFrame:
    """`score_recalls` under each system's own model; with `strangers`, for its placebo too."""
    tables = []
    for system in systems:
        if strangers and system.ranker:
            recalls = with_placebos(system.recalls, replies, strangers)
        else:
            recalls = system.recalls(replies)
        tables.append(score_recalls(system.lm, recalls, max_context=max_context, baseline=baseline))
        system.lm.unload()  # each holds a whole copy of the base model
    return pd.concat(tables, ignore_index=True)


def generate_systems(
    systems: Sequence[System],
    replies: Sequence[Reply],
    decoding: Decoding | None = None,
    *,
    max_context: int | None = None,
) -> pd.DataFrame:
    """`generate_replies` by each system's own model."""
    tables = []
    for system in systems:
        recalls = system.recalls(replies)
        tables.append(generate_replies(system.lm, recalls, decoding, max_context=max_context))
        system.lm.unload()
    return pd.concat(tables, ignore_index=True)
