"""The test that a judge or a measure must pass: telling real sessions from foils."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from longtalk.analysis.estimates import session_columns
from longtalk.analysis.memory.chats import GENERATED, GIVEN
from longtalk.core.jackknife import Estimate, estimate
from longtalk.dialogue import Episode, Utterance
from longtalk.errors import LongtalkError, require_count

LEAST_AUC, LEAST_READABLE = 0.7, 0.8
MEANINGLESS = "The judge cannot tell real dialogue from scrambled: its scores mean nothing."


class Passage(NamedTuple):
    """Some lines of one session, real or not."""

    episode: Episode
    session: int
    said: Sequence[Utterance]


@dataclass(frozen=True)
class Trial:
    """The scores of real sessions, and of a foil for each."""

    scores: pd.DataFrame
    auc: Estimate
    """How often a real one outscores a foil, its own or any other; ties count half."""

    @classmethod
    def of(cls, passages: Sequence[Passage], real: np.ndarray, foil: np.ndarray, name: str) -> Self:
        """`name` heads the foils' scores."""

        def auc(scores: pd.DataFrame) -> float:
            margins = np.subtract.outer(scores["real"].to_numpy(), scores[name].to_numpy())
            return float(np.sign(margins).mean() + 1) / 2

        places = [session_columns(p.episode.id, p.session) for p in passages]
        scores = pd.DataFrame(places, columns=["episode", "session", "reply"])
        scores = scores.assign(real=real, **{name: foil})
        found = estimate(scores.dropna(), auc)
        low, high = np.clip([found.low, found.high], 0, 1)
        return cls(scores, found._replace(low=low, high=high))

    @property
    def passed(self) -> bool:
        readable = self.auc.n >= LEAST_READABLE * len(self.scores)
        return bool(self.auc.mean >= LEAST_AUC and self.auc.low > 0.5 and readable)

    @property
    def caveat(self) -> str:
        """What must be said wherever this judge's scores are given."""
        return "" if self.passed else MEANINGLESS


def openings(episodes: Sequence[Episode]) -> list[Passage]:
    """Each real session, cut to the length of a generated one."""
    return [
        Passage(episode, session.number, session.utterances[: GIVEN + GENERATED])
        for episode in episodes
        for session in episode.sessions
    ]


def draw(passages: Sequence[Passage], n: int, rng: random.Random) -> list[Passage]:
    """Up to `n` that have four different lines."""
    require_count("n_trials", n)
    fit = [passage for passage in passages if len({u.content for u in passage.said}) >= 4]
    return rng.sample(fit, min(n, len(fit)))


def try_on_scrambled(
    score: Callable[[list[Passage]], np.ndarray], episodes: Sequence[Episode], n: int, seed: int
) -> Trial:
    """On `n` real sessions, each against itself with no line after its true predecessor."""
    rng = random.Random(seed)
    if not (drawn := draw(openings(episodes), n, rng)):
        raise LongtalkError("No session has four different lines, so the judge cannot be tested.")
    both = [own for p in drawn for own in (p, p._replace(said=_scrambled(p.said, rng)))]
    real, scrambled = score(both).reshape(-1, 2).T
    return Trial.of(drawn, real, scrambled, "scrambled")


def _scrambled(said: Sequence[Utterance], rng: random.Random) -> list[Utterance]:
    """The speakers keep their turns, so that only the sense gives it away."""
    while True:
        order = rng.sample(range(len(said)), len(said))
        if not (np.diff(order) == 1).any():
            return [replace(said[i], speaker=u.speaker) for i, u in zip(order, said, strict=True)]


def verdicts(trials: Mapping[str, Trial]) -> pd.DataFrame:
    """A row for each trial, with its AUC and whether it `passed`."""
    return pd.DataFrame(
        {"condition": name, "metric": "auc", **trial.auc._asdict(), "passed": trial.passed}
        for name, trial in trials.items()
    )


def trial_scores(trials: Mapping[str, Trial]) -> pd.DataFrame:
    """The rows behind `verdicts`."""
    scores = (trial.scores.assign(condition=name) for name, trial in trials.items())
    return pd.concat(scores, ignore_index=True)
