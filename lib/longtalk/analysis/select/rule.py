"""The rule that finds replies which draw on an earlier session, and its mirror image."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from longtalk.analysis.select.cover import Cover
from longtalk.core.placebo import Strangers
from longtalk.core.recalls import item_columns, recall
from longtalk.core.scoring import Scored, score_cases
from longtalk.core.setup import Setup
from longtalk.corpora.sampling import sample_replies
from longtalk.dialogue import Episode, Reply, Utterance
from longtalk.lm.prompts import continuation
from longtalk.lm.scoring import Scorer
from longtalk.words import WORD, split_words

LOWEST_THRESHOLD = 3.0
STEP = 0.25
SELECTED_PER_MIRROR = 5


@dataclass(frozen=True)
class Word:
    text: str
    start: int
    """Where it begins in the reply as it is scored: on one line, without the leading space."""
    tokens: slice


@dataclass(frozen=True)
class Trial:
    """One reply, scored with no past, with its own, and with a stranger's."""

    reply: Reply
    picked: Sequence[Utterance]
    """What was recalled of its own past."""
    words: list[Word]
    """Those that are no speaker's name."""
    scored: Scored | None

    def best(self, mirror: bool = False) -> tuple[float, Word | None]:
        """The largest margin of a word, which is the sum of its tokens' margins, and that word."""
        if self.scored is None or not self.words:
            return np.nan, None
        favoured, other = self.scored.recalled[::-1] if mirror else self.scored.recalled
        margins = favoured - np.maximum(self.scored.alone, other)
        word = max(self.words, key=lambda word: margins[word.tokens].sum())
        # Rounded here, so that the stored margins give the stored labels.
        return round(float(margins[word.tokens].sum()), 4), word

    def row(self) -> dict[str, Any]:
        margins = {"margin": self.best()[0], "mirror_margin": self.best(mirror=True)[0]}
        return item_columns(self.reply) | margins


def run_trials(
    episodes: Sequence[Episode],
    lm: Scorer,
    replies: Sequence[Reply] | None = None,
    *,
    budget: int = 1000,
    language: str = "en",
) -> list[Trial]:
    """Score the replies, by default all. Those of one session share their recalled text."""
    replies = sample_replies(episodes) if replies is None else replies
    cover = Cover(episodes, lm, budget, language)
    found = recall(replies, {"cover": cover}, Setup(strangers=Strangers.of_select(episodes)))
    own, twins = found[::2], found[1::2]
    cases = [(ours.reply, [ours.text, twin.text]) for ours, twin in zip(own, twins, strict=True)]
    trials = []
    for ours, scored in zip(own, score_cases(lm, cases), strict=True):
        pieces = lm.tokens.pieces(continuation(ours.reply.utterance.text))
        words = list(words_of(pieces, cover.names[ours.reply.episode]))
        trials.append(Trial(ours.reply, [u for (u,) in ours.passages], words, scored))
    return trials


def words_of(pieces: Sequence[str], names: Collection[str] = ()) -> Iterator[Word]:
    """The words in a reply's token pieces, each with the tokens that it overlaps."""
    ends = np.cumsum([len(piece) for piece in pieces])
    text = "".join(pieces)
    indent = len(text) - len(text.lstrip())
    for match in WORD.finditer(text):
        if not set(split_words(match[0])) <= set(names):
            first = int(np.searchsorted(ends, match.start(), side="right"))
            while first and not pieces[first - 1]:  # a character's earlier bytes
                first -= 1
            last = int(np.searchsorted(ends, match.end()))
            yield Word(match[0], match.start() - indent, slice(first, last + 1))


def counts_above(table: pd.DataFrame, thresholds: Sequence[float]) -> pd.DataFrame:
    """How many replies the rule and its mirror pick at each threshold."""
    return pd.DataFrame(
        {
            "threshold": thresholds,
            "selected": [int((table["margin"] > t).sum()) for t in thresholds],
            "mirror": [int((table["mirror_margin"] > t).sum()) for t in thresholds],
        }
    )


def find_threshold(table: pd.DataFrame) -> float:
    """The lowest step from 3 nats up at which the mirror picks at most a fifth as many."""
    threshold = LOWEST_THRESHOLD
    while True:
        counts = counts_above(table, [threshold]).iloc[0]
        if counts["mirror"] * SELECTED_PER_MIRROR <= counts["selected"]:
            return threshold
        threshold += STEP
