"""A selector that learns from PI which memories help, and fills a token budget with them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from longtalk.core.ranking import ranking
from longtalk.dialogue import Item, Memory, Session, Turn, Utterance
from longtalk.errors import require_count, warn
from longtalk.lm.scoring import Scorer
from longtalk.memory.bank import Entry
from longtalk.memory.selectors import Choice
from longtalk.retrieval.dense import Dense
from longtalk.retrieval.hybrid import SIGNALS, signals
from longtalk.retrieval.lexical import BM25
from longtalk.retrieval.likelihood import ShortlistOracle
from longtalk.retrieval.weighted import fit_weights
from longtalk.words import FUNCTION_WORDS

_BM25 = BM25(stop_words=FUNCTION_WORDS)


@dataclass(frozen=True)
class PiSelector:
    """Ranks memories by a weighted sum of `hybrid`'s signals, and takes them to fill `budget`.

    The last one taken may overrun it, so a budget of 1 takes the best alone. `lm` counts the
    tokens. Until it is `fitted`, it goes by the cosine with the last utterance.
    """

    encoder: Dense
    lm: Scorer
    budget: int = 128
    weights: tuple[float, ...] = tuple(float(name == "dense") for name in SIGNALS)

    def __post_init__(self) -> None:
        require_count("budget", self.budget)

    def select(self, choices: Sequence[Choice]) -> list[list[int]]:
        found = zip(choices, self._signals(choices), strict=True)
        return [self._filling(choice.pool, ranking(rows @ self.weights)) for choice, rows in found]

    def fitted(self, choices: Sequence[Choice], gains: Sequence[np.ndarray]) -> Self:
        """With the weights that best put first the memory with the highest gain in each pool.

        A choice counts by how far that gain is above its pool's mean, since most replies gain next
        to nothing from any memory.
        """
        lessons = [
            (rows, (best := own == own.max()) / best.sum() * (own.max() - own.mean()))
            for rows, own in zip(self._signals(choices), gains, strict=True)
            if len(rows) and np.ptp(own)
        ]
        if not lessons:
            warn("No memory gains more PI than another in its pool: the selector is not fitted.")
            return self
        usual = np.mean([target.sum() for _, target in lessons])
        weights = fit_weights(
            [rows for rows, _ in lessons], [target / usual for _, target in lessons]
        )
        return replace(self, weights=tuple(weights.tolist()))

    def _filling(self, pool: Sequence[Memory], order: np.ndarray) -> list[int]:
        taken, used = [], 0
        for place in order.tolist():
            if used >= self.budget:
                break
            taken.append(place)
            used += self.lm.tokens.count(pool[place].text)
        return taken

    def _signals(self, choices: Sequence[Choice]) -> list[np.ndarray]:
        embed = self.encoder.embed
        embed([u.content for choice in choices for u in choice.context[-1:]], query=True)
        embed(list({m.text: 0 for choice in choices for m in choice.pool}), query=False)
        found = []
        for context, _, pool in choices:
            if not (context and pool):
                found.append(np.zeros((0, len(SIGNALS))))
                continue
            query = context[-1].content
            cosines = embed([m.text for m in pool], query=False) @ embed([query], query=True)[0]
            found.append(signals(query, _as_turns(pool), cosines, _BM25))
        return found


def estimated_pi(
    lm: Scorer, items: Sequence[Item], pools: Sequence[Sequence[str]], max_context: int | None
) -> list[np.ndarray]:
    """For each item, the PI of each text in its pool, by the shortlist oracle's one-pass guess."""
    # A speaker's own lines in a row are each a candidate by itself.
    said = (
        tuple(Utterance("", item.utterance.speaker, text) for text in pool)
        for item, pool in zip(items, pools, strict=True)
    )
    posed = [replace(item, past=(Session(1, own),)) for item, own in zip(items, said, strict=True)]
    return ShortlistOracle(lm, max_context=max_context).estimates(posed)


def _as_turns(pool: Sequence[Memory]) -> list[Turn]:
    """Each memory as said by its owner. Those that are no bank's entries share one session."""
    turns: list[Turn] = []
    for memory in pool:
        session, date = (memory.session, memory.date) if isinstance(memory, Entry) else (0, None)
        position = turns[-1].position + 1 if turns and turns[-1].session == session else 0
        said = Utterance("", memory.owner or "", memory.text)
        turns.append(Turn(None, said, session, position, date))
    return turns
