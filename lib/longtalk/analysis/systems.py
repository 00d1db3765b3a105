"""A dialogue system: a response model, and whatever picks the past turn that it is shown."""

from collections.abc import Sequence
from dataclasses import dataclass

from longtalk.analysis.recall import Recall, best_turns
from longtalk.dialogue import Reply
from longtalk.lm import LanguageModel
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
