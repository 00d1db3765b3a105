"""What tokens are worth: each further stretch of history, and retrieved ones beside the window."""

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from longtalk.analysis.estimates import by_item, nets_by_item, ratio
from longtalk.core.comparison import compare
from longtalk.core.conditions import PLACEBO
from longtalk.core.jackknife import Estimate, estimate, unit_of


def gain_by_step(rows: pd.DataFrame) -> pd.DataFrame:
    """What each rise of the budget adds, item by item: `compare`, with `start` and `budget`.

    `net_per_1k` is the net gain for each thousand further tokens that were recalled.
    """
    rows = rows.sort_values("budget", kind="stable")
    harms = rows.groupby(["budget", "condition"])["pi"].transform("mean") < 0
    rows = rows.assign(pi=rows["pi"].mask(harms & rows["condition"].str.endswith(PLACEBO), 0))
    by_budget = rows.groupby(["episode", unit_of(rows), "condition"], sort=False)
    steps = rows.assign(
        step=by_budget["pi"].diff(),
        start=by_budget["budget"].shift(),
        added=by_budget["recalled_tokens"].diff(),
    ).dropna(subset="start")
    steps = steps.astype({"start": int})
    table = compare(steps, "step", by=["start", "budget"], bounds=(-np.inf, np.inf))
    table = table.dropna(subset="net").assign(metric="pi")
    added = steps.groupby(["budget", "condition"])["added"].mean().replace(0, np.nan)
    table = table.join(added, on=["budget", "condition"])
    return table.assign(net_per_1k=1000 * table["net"] / table["added"]).reset_index(drop=True)


def window_shares(rows: pd.DataFrame, whole: str = "history") -> pd.DataFrame:
    """Each retriever's gain at each budget, as a share of what `whole` has at its largest."""
    return pd.DataFrame(
        {"condition": name, "budget": budget, "gain": gain, "metric": "share_of_window"}
        | _share(own[budget], window)
        for name, gain, own, window, _ in _beside_the_window(rows, whole)
        for budget in own
        if budget
    )


def matching_interval(rows: pd.DataFrame, whole: str) -> pd.DataFrame:
    """The most tokens with which a retriever is shown below the window, and the least above it.

    Both ends are amounts that were tried, since the curve between two budgets is not known.
    `high` is infinite if it is never shown to be above.
    """
    found = []
    for name, gain, own, window, tokens in _beside_the_window(rows, whole):
        gaps = [_gap(own[budget], window) for budget in own]
        below = np.logical_and.accumulate([gap.high < 0 for gap in gaps])
        above = np.array([gap.low > 0 for gap in gaps])
        row = {"condition": name, "gain": gain, "low": np.nan, "high": np.nan}
        # A window that is not shown to gain anything leaves nothing to match.
        if below[0]:
            row |= {"low": tokens[below][-1], "high": min(tokens[above], default=np.inf)}
        found.append(row)
    return pd.DataFrame(found, columns=["condition", "gain", "low", "high"])


def _gap(gain: pd.Series, other: pd.Series) -> Estimate:
    return estimate((gain - other).reset_index(name="gap"), lambda rows: rows["gap"].mean())


def _share(gain: pd.Series, window: pd.Series) -> dict[str, float]:
    """`ratio`, with Fieller's interval: every share of the window that `gain` may be level with.

    So it leaves out 100% just when `matching_interval` finds the two apart. The usual interval need
    not, as the window's gain is often barely above 0.
    """
    found = ratio(gain, window, quiet=True)
    if found["low"] < found["high"]:
        mean, far = found["mean"], 1e12
        found["low"] = brentq(lambda share: _gap(gain, share * window).low, -far, mean)
        found["high"] = brentq(lambda share: _gap(gain, share * window).high, mean, far)
    return found


def _beside_the_window(
    rows: pd.DataFrame, whole: str
) -> list[tuple[str, str, pd.DataFrame, pd.Series, np.ndarray]]:
    """For each retriever and kind of gain: its gains by budget, the window's, and its tokens."""
    is_whole = rows["condition"].isin([whole, whole + PLACEBO])
    largest = rows[is_whole & (rows["budget"] == rows.loc[is_whole, "budget"].max())]
    retrieved, found = rows[~is_whole & (rows["budget"] > 0)], []
    for name in (name for name in retrieved["condition"].unique() if not name.endswith(PLACEBO)):
        pair = retrieved[retrieved["condition"].isin([name, name + PLACEBO])]
        used = pair[pair["condition"] == name].groupby("budget")["recalled_tokens"].mean()
        for gain, wide in (("raw", by_item), ("net", nets_by_item)):
            own = pd.DataFrame({b: wide(at)[name] for b, at in pair.groupby("budget")})
            both = own.join(wide(largest)[whole].rename("window")).dropna()
            both.insert(0, 0, 0.0)
            found.append((name, gain, both.drop(columns="window"), both["window"], np.r_[0, used]))
    return found
