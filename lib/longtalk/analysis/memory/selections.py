"""What each selector picks from a pool, beside baselines and an oracle."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from longtalk.analysis.memory.pools import Case, with_target
from longtalk.core.comparison import with_holm
from longtalk.core.jackknife import infer
from longtalk.core.tasks import item_columns
from longtalk.memory.pi_selector import PiSelector
from longtalk.memory.selectors import Choice, Selector


@dataclass(frozen=True)
class Picks:
    """A selector's answers for some cases, which stand in for it on those."""

    places: list[list[int]]

    def select(self, choices: Sequence[Choice]) -> list[list[int]]:
        return self.places


def pick(selectors: Mapping[str, Selector], cases: Sequence[Case]) -> dict[str, Picks]:
    choices = [case.choice for case in cases]
    return {name: Picks(selector.select(choices)) for name, selector in selectors.items()}


def pick_by_pi(selector: PiSelector, cases: Sequence[Case]) -> dict[str, Picks]:
    """With its budget filled; its best alone; and its best once it is shown the reply."""
    first = replace(selector, budget=1)
    knowing = [case.choice._replace(context=with_target(case.reply)) for case in cases]
    blind = pick({"pi_selector": selector, "pi_selector_first": first}, cases)
    return blind | {"selector_oracle": Picks(first.select(knowing))}


def pick_rows(picks: Mapping[str, Picks], cases: Sequence[Case]) -> pd.DataFrame:
    """For each reply and selector, the counts behind `score_selection`."""
    return pd.DataFrame(
        item_columns(case.reply)
        | {"condition": name, "pool_size": len(case.choice.pool), "wanted": len(case.right)}
        | {"picked": len(places), "hits": len(case.right.intersection(places))}
        for name, own in picks.items()
        for case, places in zip(cases, own.places, strict=True)
    )


def f1_leads(rows: pd.DataFrame, against: str) -> pd.DataFrame:
    """Each selector's pooled F1 less that of `against`, as `net`, from `pick_rows`' counts.

    The two are measured on the same replies, so this is a paired test, with Holm's correction.
    """

    def lead(name: str, part: pd.DataFrame) -> float:
        sums = part.groupby("condition")[["hits", "picked", "wanted"]].sum()
        f1 = 2 * sums["hits"] / (sums["picked"] + sums["wanted"]).clip(lower=1)
        return f1[name] - f1[against]

    names = [name for name in rows["condition"].unique() if name != against]
    found = {name: infer(rows, partial(lead, name)) for name in names}
    leads = pd.DataFrame(
        {"condition": name, "metric": "f1", "net": own.value, "net_low": own.low}
        | {"net_high": own.high, "p": own.p, "n": (rows["condition"] == name).sum()}
        for name, own in found.items()
    )
    return with_holm(leads)
