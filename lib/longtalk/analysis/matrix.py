"""Every past turn scored for every reply."""

from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter

import numpy as np
import pandas as pd

from longtalk.core.conditions import PLACEBO
from longtalk.core.items import held_out
from longtalk.core.placebo import Strangers
from longtalk.core.ranking import Ranked, candidates_of, ranking
from longtalk.core.recalls import item_columns
from longtalk.core.resolving import Conditions, resolve
from longtalk.core.setup import Setup
from longtalk.dialogue import Episode, Reply
from longtalk.errors import LongtalkError
from longtalk.retrieval.oracles import Likelihood, last_observed, turn_improvements


def turn_matrix(
    episodes: Sequence[Episode], setup: Setup, conditions: Conditions, replies: Sequence[Reply]
) -> pd.DataFrame:
    """A row for each reply, condition or placebo, and past `turn`, with its `score` and `pi`.

    The arguments are as for `measure`. A reply's turns stand in the order that the condition ranks
    them. A store or a memory system ranks no turns, so it has no rows. Where there is no stranger,
    `random` is added to compare with.
    """
    setup = setup.completed(episodes)
    lm, resolved = setup.model(), resolve(conditions, setup)
    episodes, kept = held_out(episodes, replies, resolved.values(), setup)
    kept = [replace(item, language=setup.language or item.language) for item in kept]
    twins = (setup.strangers or Strangers(episodes, setup.seed)).twins(kept).values()
    if not twins and "random" not in resolved:
        resolved |= resolve(["random"], setup)
    rankers = {name: own for name, own in resolved.items() if isinstance(own, Ranked)}
    items, sides = [*kept, *twins], [""] * len(kept) + [PLACEBO] * len(twins)
    cases = list(zip(items, candidates_of(items), strict=True))
    # What `likelihood` scores lies on the same passes, so it is cached here at little cost.
    observed = [(last_observed(item.context, turns, item.language), turns) for item, turns in cases]
    if not any(isinstance(own.ranker, Likelihood) for own in rankers.values()):
        observed = []
    gains = turn_improvements(lm, cases + observed, setup.max_context, setup.layout)[: len(cases)]
    if all(np.isnan(pi).all() for pi in gains):
        raise LongtalkError(f"There is no reply that fits {lm.name}'s window of {lm.window}.")
    return pd.DataFrame(
        item_columns(items[nth])
        | {"condition": name + sides[nth], "oracle": ranker.oracle, "turn": turns[place].id}
        | {"score": scores[place], "pi": gains[nth][place]}
        for name, ranker in rankers.items()
        for nth, turns, scores in sorted(ranker.scored(items), key=itemgetter(0))
        for place in ranking(scores)
        if not np.isnan(gains[nth][place])
    )
