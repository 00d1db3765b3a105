"""Memory systems on questions, and the stage at which their gain is lost."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import pandas as pd

from longtalk.analysis.memory.modules import Modules
from longtalk.analysis.memory.pools import first_sessions, with_target
from longtalk.analysis.memory.told import Listener, told
from longtalk.core.blinding import blinded
from longtalk.core.comparison import with_holm
from longtalk.core.experiment import measure
from longtalk.core.placebo import Strangers
from longtalk.core.questions import sample_questions
from longtalk.core.setup import Setup
from longtalk.core.stores import SharedSystem
from longtalk.corpora.splits import Splits
from longtalk.dialogue import Episode, Item
from longtalk.lm.model import LanguageModel
from longtalk.memory.framework import Framework
from longtalk.memory.registry import SYSTEMS

STAGED = "episode_tuned"
"""The system whose stages are taken apart."""


def two_folds(
    splits: Splits, lm: LanguageModel, folder: str | Path, **settings: Any
) -> list[Modules]:
    """`Modules` that between them hold out every episode. The first are the usual ones."""
    held_out = splits.dev + splits.test
    first = replace(splits, dev=[], test=held_out)
    second = Splits(held_out, [], [], [], splits.train)
    return [
        Modules(first, lm, folder, **settings),
        Modules(second, lm, Path(folder) / "second_fold", **settings),
    ]


def answerable(
    episodes: Sequence[Episode], n: int | None, seed: int = 0, first: int | None = None
) -> list[Item]:
    """Up to `n` questions whose evidence is all in each episode's `first` sessions (None: all).

    One with no marked evidence may be about any session, so is asked only of a whole episode.
    """
    kept = first_sessions(episodes, first)
    said = {episode.id: {u.id for u in episode.utterances} for episode in kept}
    whole = {e.id for e in episodes if first is None or len(e.sessions) <= first}

    def is_told(item: Item) -> bool:
        marked = item.question.evidence if item.question else ()
        return said[item.episode].issuperset(marked) if marked else item.episode in whole

    return sample_questions(kept, n, seed=seed, where=is_told)


def ask_systems(
    modules: Modules,
    systems: Iterable[Any],
    retrievers: Iterable[Any],
    questions: Sequence[Item],
    setup: Setup,
) -> pd.DataFrame:
    """`measure` on questions. Whoever answers one has no memories, so `individual` is left out."""
    made = modules.systems(system for system in systems if system != "individual")
    conditions = [*made.values(), *retrievers]
    return measure(
        modules.episodes, setup, conditions, items=questions, strangers=_strangers(modules, setup)
    )


def planned_pairs(pairs: pd.DataFrame, steps: Iterable[Any]) -> pd.DataFrame:
    """Those of `head_to_head`'s pairs that are neighbours in `steps`, corrected among themselves.

    A step that was not measured is passed over.
    """
    measured = {*pairs["condition"], *pairs["against"]}
    names = dict.fromkeys(step for step in steps if isinstance(step, str) and step in measured)
    sides = [set(pair) for pair in zip(pairs["condition"], pairs["against"], strict=True)]
    return with_holm(pairs.iloc[[sides.index(set(pair)) for pair in pairwise(names)]])


def ask_stages(modules: Modules, questions: Sequence[Item], setup: Setup) -> pd.DataFrame:
    """`STAGED` as it is, and with an oracle for its selector, for its extractor, and for both.

    The oracle extractor gives the gold memories, and its placebo a stranger's.
    """
    ours = SYSTEMS[STAGED](modules)
    assert isinstance(ours, Framework)
    real = [ours, Hindsight("selector_oracle", ours)]
    rows = measure(
        modules.episodes, setup, real, items=questions, strangers=_strangers(modules, setup)
    )

    golden = told(modules.splits.dev + modules.splits.test)
    sessions = {episode.id: episode.sessions for episode in golden}
    pasts = {q.episode: sessions.get(q.episode, ())[: len(q.past)] for q in questions}
    retold = [replace(q, past=pasts[q.episode]) for q in questions if pasts[q.episode]]
    if not retold:
        return rows
    gold = replace(ours, extractor=Listener(), name="extractor_oracle")
    strangers = Strangers(golden, setup.seed)
    conditions = [gold, Hindsight("both_oracle", gold)]
    return pd.concat(
        [rows, measure(golden, setup, conditions, items=retold, strangers=strangers)],
        ignore_index=True,
    )


def _strangers(modules: Modules, setup: Setup) -> Strangers:
    """Any held-out episode may lend, since Select chose no question."""
    return Strangers(modules.splits.dev + modules.splits.test, setup.seed)


class Hindsight(SharedSystem):
    """A system that searches its memory with the answer as well as the question.

    Its selector was not fitted to such queries and may still miss, so this is no strict ceiling.
    """

    oracle = True

    def recall_all(self, items: Sequence[Item]) -> Iterator[tuple[int, Sequence[str]]]:
        knowing = [replace(item, context=with_target(item)) for item in items]
        return super().recall_all(blinded(knowing))
