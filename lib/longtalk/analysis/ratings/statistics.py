"""From a tidy table of ratings to means, Wilcoxon tests and Fleiss' kappa.

Every result begins with the ratings' `source`, so that a simulated number says so wherever it goes.
"""

import math
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import rankdata, wilcoxon
from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa

from longtalk.core.comparison import compare, holm
from longtalk.core.jackknife import ALPHA, Estimate, estimate
from longtalk.errors import LongtalkError, warn

_REPLY = ["episode", "session", "reply"]


def source_of(table: pd.DataFrame) -> str:
    """`collected` or `simulated`."""
    if table.empty:
        raise LongtalkError("There are no ratings: none were filled in, or the filter left none.")
    if table["source"].nunique() > 1:
        raise LongtalkError("Simulated and collected ratings cannot be analysed together.")
    return str(table["source"].iloc[0])


def confident_only(ratings: pd.DataFrame) -> pd.DataFrame:
    """Without the replies where any rater answered no, for either system. A blank is not a no.

    Nishida et al. filter by confidence too, but do not state their rule.
    """
    unsure = ~ratings["confident"].fillna(True).astype(bool)
    return ratings[~unsure.groupby([ratings["episode"], ratings["reply"]]).transform("any")]


def rating_means(ratings: pd.DataFrame) -> pd.DataFrame:
    """Each system's mean on each criterion, and as `net` the second's less the baseline's.

    The intervals are `compare`'s. They hold the raters fixed, and are not cut to the rubric's
    scale.
    """
    systems, scores = _scores(ratings)
    sides = zip(systems, ("first", "second"), strict=True)
    table = pd.concat(scores.assign(condition=name, rating=scores[side]) for name, side in sides)
    means = compare(table.reset_index(drop=True), "rating", by="criterion", against=systems[0])
    means["metric"] = means.pop("criterion")
    means["net"] = means["net"].round(12) + 0.0  # so that rounding error is no difference
    means.insert(0, "source", source_of(ratings))
    return means.drop(columns=["p", "p_holm", "significant"])


def wilcoxon_tests(ratings: pd.DataFrame) -> pd.DataFrame:
    """A two-sided signed-rank test for each criterion, Holm-corrected over the criteria.

    `above`, `below` and `level` count the replies on which `condition` scores so against the
    baseline, and `w_above` and `w_below` are the sums of ranks. Level replies are left out.

    Ties share their mean rank. SciPy's p is exact for up to 50 differences without ties or 13 with
    them, and is otherwise the normal approximation, corrected for ties and not for continuity.
    """
    (baseline, system), scores = _scores(ratings)
    rows = []
    for criterion, group in scores.groupby("criterion", sort=False):
        moved = group["difference"][group["difference"] != 0].to_numpy()
        ranks = rankdata(abs(moved))
        rows.append(
            {
                "source": source_of(ratings),
                "condition": system,
                "against": baseline,
                "metric": criterion,
                "n": len(group),
                "above": (moved > 0).sum(),
                "below": (moved < 0).sum(),
                "level": len(group) - len(moved),
                "w_above": ranks[moved > 0].sum(),
                "w_below": ranks[moved < 0].sum(),
                "p": float(wilcoxon(moved).pvalue) if len(moved) else 1.0,
            }
        )
    tests = pd.DataFrame(rows)
    tests["p_holm"] = holm(tests["p"])
    return tests.assign(significant=tests["p_holm"] < ALPHA)


def rater_agreement(ratings: pd.DataFrame) -> pd.DataFrame:
    """Fleiss' kappa, as `mean`, for each criterion, over the `items` that all its raters rated.

    It is unweighted and pools both systems' rows. Its interval is clustered as in `compare`.
    """
    source, rows = source_of(ratings), []
    given = ratings.dropna(subset="rating").drop_duplicates(["item", "rater", "criterion"])
    places = ratings.drop_duplicates("item").set_index("item")[_REPLY]
    for criterion in ratings["criterion"].unique():
        mine = given[given["criterion"] == criterion]
        grid = mine.pivot(index="item", columns="rater", values="rating").dropna()
        kappa = Estimate(math.nan, math.nan, math.nan, 0)
        if not math.isnan(_kappa(grid)):
            kappa = estimate(places.loc[grid.index], partial(_kappa_within, grid))
        row = {"source": source, "condition": "both", "metric": criterion, **kappa._asdict()}
        rows.append(row | {"items": len(grid), "raters": grid.shape[1]})
    table = pd.DataFrame(rows)
    table[["low", "high"]] = table[["low", "high"]].clip(-1, 1)
    return table


def _kappa_within(grid: pd.DataFrame, places: pd.DataFrame) -> float:
    return _kappa(grid.loc[places.index])


def _kappa(grid: pd.DataFrame) -> float:
    """Undefined with one rater, or where only one value was ever given."""
    if grid.shape[1] < 2 or len(np.unique(grid)) < 2:
        return math.nan
    return float(fleiss_kappa(aggregate_raters(grid.to_numpy())[0]))


def _scores(ratings: pd.DataFrame) -> tuple[list[str], pd.DataFrame]:
    """For each reply and criterion, the systems' means over the raters who rated both.

    With only one of the two counted, a rater's leniency would pass for a difference.
    """
    source_of(ratings)
    systems, keys = list(ratings["condition"].unique()), [*_REPLY, "criterion", "rater"]
    if len(systems) != 2 or ratings.duplicated([*keys, "condition"]).any():
        raise LongtalkError("The ratings must be those of one study, with both of its systems.")
    first, second = (
        ratings.loc[ratings["condition"] == name, [*keys, "rating"]].rename(
            columns={"rating": side}
        )
        for name, side in zip(systems, ("first", "second"), strict=True)
    )
    both = first.merge(second, on=keys).dropna(subset=["first", "second"])
    if both.empty:
        raise LongtalkError("No rater has yet rated both systems' replies in any one place.")
    if lone := ratings["rating"].count() - 2 * len(both):
        warn(f"{lone} rating(s) count in no mean or test: the rater left the other system's blank.")
    # Whole numbers are subtracted before dividing, so equal differences tie exactly.
    both["difference"] = both["second"] - both["first"]
    groups = both.groupby(keys[:-1], sort=False, dropna=False)[["first", "second", "difference"]]
    return systems, (groups.sum() / groups.count()).reset_index()
