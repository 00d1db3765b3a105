"""Memory systems measured at several budgets in one pass, and ranked by their nets."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from longtalk.core import experiment
from longtalk.core.comparison import compare, direction
from longtalk.core.recalls import Recall
from longtalk.core.resolving import Conditions
from longtalk.core.rows import score
from longtalk.core.setup import Setup
from longtalk.dialogue import Episode, Item


def measure_budgets(
    episodes: Sequence[Episode], setup: Setup, systems: Conditions, items: dict[int, list[Item]]
) -> pd.DataFrame:
    """`measure`'s rows, for `items` that are given by the token budget to score them at.

    A call of `measure` for each budget would feed every store its conversations again.
    """
    wanted = {(budget, item.key): item for budget, own in items.items() for item in own}

    def score_wanted(recalls: Sequence[Recall], setup: Setup) -> pd.DataFrame:
        return score([r for r in recalls if (r.budget, r.reply.key) in wanted], setup)

    asked = {item.key: item for item in wanted.values()}
    setup = replace(setup, budget=tuple(items))
    return experiment.run(score_wanted, list(asked.values()), systems, setup, episodes)


def nets(
    rows: pd.DataFrame, by: str | None = None, metric: str = "pi", *, against: str | None = None
) -> pd.DataFrame:
    """Each condition that has a net, the best first, with that net as `mean`, `low` and `high`.

    The arguments are `compare`'s.
    """
    tested = compare(rows, metric, by, against).dropna(subset="net")
    found = tested.assign(
        metric="net", mean=tested["net"], low=tested["net_low"], high=tested["net_high"]
    )
    overall = (found["mean"] * found["n"]).groupby(found["condition"]).transform("sum")
    order = overall.sort_values(ascending=direction(metric) < 0, kind="stable").index
    unused = ["net", "net_low", "net_high", "p", "clusters", "clustered_by"]
    return found.loc[order].drop(columns=unused).reset_index(drop=True)
