"""What each selector picks from a pool, beside baselines and an oracle."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from longtalk.analysis.memory.pools import Case, with_target
from longtalk.core.comparison import with_holm
from longtalk.core.jackknife import estimate
from longtalk.core.recalls import item_columns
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


def f1_leads(rows: pd.DataFrame) -> pd.DataFrame:
    """Each selector's pooled F1 less that of chance, as `net`, from `pick_rows`' counts.

    Chance is the hits to be expected of as many random picks for each reply. One random draw would
    not do: in a large pool it often has no hit at all. The tests have Holm's correction.
    """

    def lead(part: pd.DataFrame) -> float:
        by_chance = part["picked"] * part["wanted"] / part["pool_size"].clip(lower=1)
        return 2 * (part["hits"] - by_chance).sum() / max(sum(part["picked"] + part["wanted"]), 1)

    found = {name: estimate(own, lead) for name, own in rows.groupby("condition", sort=False)}
    leads = pd.DataFrame(
        {"condition": name, "metric": "f1", "net": own.mean, "net_low": own.low}
        | {"net_high": own.high, "p": own.p, "n": (rows["condition"] == name).sum()}
        for name, own in found.items()
    )
    # Resampling cannot draw a hit where there was none, so it would call bad luck a sure loss.
    no_hit = leads["condition"].map(rows.groupby("condition")["hits"].sum()) == 0
    leads.loc[no_hit, ["net_low", "net_high", "p"]] = float("nan")
    return with_holm(leads)
