"""The updater on real banks. A stranger's memories seldom bear on one, so are the placebo."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from longtalk.analysis.memory.told import Listener, told
from longtalk.core.conditions import PLACEBO
from longtalk.core.placebo import Strangers, stand_ins
from longtalk.dialogue import Episode
from longtalk.memory.bank import Bank
from longtalk.memory.entailment import EntailmentUpdater
from longtalk.memory.update import Case, Step, Updater, nearest, update

CHANGES = {"linked": "link", "revising": "revise", "dropped": "duplicate"}
"""The measures, each with the operation that it counts."""
_THRESHOLDS = np.arange(0.3, 0.9, 0.025).round(3)


class Arrival(NamedTuple):
    """A gold memory and a stranger's, each set against the gold of our earlier sessions."""

    columns: dict[str, Any]
    own: Case
    placebo: Case


def arrivals(
    episodes: Sequence[Episode], lenders: Sequence[Episode], seed: int = 0
) -> list[Arrival]:
    """One for each gold memory that meets a bank. `lenders` include the episodes themselves."""
    strangers, found = Strangers(told(lenders), seed), []
    for episode in told(episodes):
        bank, borrowed = Bank(), stand_ins(episode, strangers.lenders(episode.id))
        for session, stand_in in zip(episode.sessions, borrowed, strict=True):
            ours, theirs = Listener().extract([session, stand_in])
            where = {"episode": episode.id, "session": session.number}
            for u, *pair in zip(session.utterances, ours, theirs, strict=True):
                cases = [Case(m, [e for e in bank.active if e.owner == m.owner]) for m in pair]
                if all(case.entries for case in cases):
                    found.append(Arrival(where | {"reply": u.id}, *cases))
            [bank] = update([Step(bank, session.number, ours)], None)
    return found


def tuned_on_banks(updater: EntailmentUpdater, met: Sequence[Arrival]) -> EntailmentUpdater:
    """With the least cosine for a link that best tells our own memories from a stranger's.

    The least for a revision stays as far above it as it was.
    """
    if not met:
        return updater
    own, placebo = (
        np.array([cosine for [(_, cosine)] in nearest(updater.encoder, cases, 1)])
        for cases in ([a.own for a in met], [a.placebo for a in met])
    )
    related = float(max(_THRESHOLDS, key=lambda t: (own >= t).mean() - (placebo >= t).mean()))
    return updater.with_thresholds(related, related + updater.alike - updater.related)


def decide_arrivals(updaters: Mapping[str, Updater], met: Sequence[Arrival]) -> pd.DataFrame:
    """A row for each memory and updater, and for its placebo, with 1 for any of `CHANGES`."""
    sides = {"": [a.own for a in met], PLACEBO: [a.placebo for a in met]}
    return pd.DataFrame(
        arrival.columns
        | {"condition": name + side}
        | {measure: float(decision.operation == change) for measure, change in CHANGES.items()}
        for name, updater in updaters.items()
        for side, cases in sides.items()
        for arrival, decision in zip(met, updater.decide(cases), strict=True)
    )
