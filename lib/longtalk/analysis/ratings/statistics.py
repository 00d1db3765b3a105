"""From a table of ratings to means, tests and agreement. Each result keeps their `source`."""

import math

import numpy as np
import pandas as pd
from scipy.stats import wilcoxon
from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa

from longtalk.core import compare, estimate
from longtalk.core.comparison import with_holm
from longtalk.errors import LongtalkError, warn

_REPLY = ["episode", "session", "reply"]


def confident_only(ratings: pd.DataFrame) -> pd.DataFrame:
    """Without the replies where any rater answered no, for either system. A blank is not a no.

    Nishida et al. filter by confidence too, but do not state their rule.
    """
    unsure = ~ratings["confident"].fillna(True).astype(bool)
    return ratings[~unsure.groupby([ratings["episode"], ratings["reply"]]).transform("any")]


def rating_means(ratings: pd.DataFrame) -> pd.DataFrame:
    """Each system's mean on each criterion, and as `net` the second's less the baseline's.

    The intervals are `compare`'s. They hold the raters fixed, and are not cut to the scale.
    """
    source, (baseline, system), scores = _source(ratings), *_scores(ratings)
    table = scores.melt([*_REPLY, "criterion"], ["first", "second"], "condition", "rating")
    table["condition"] = table["condition"].map({"first": baseline, "second": system})
    means = compare(table, "rating", by="criterion", against=baseline)
    means["metric"] = means.pop("criterion")
    means["net"] = means["net"].round(12) + 0.0  # so that rounding error is no difference
    return means.drop(columns=["p", "p_holm", "significant"]).assign(source=source)


def wilcoxon_tests(ratings: pd.DataFrame) -> pd.DataFrame:
    """A two-sided signed-rank test for each criterion, Holm-corrected over the criteria.

    `above`, `below` and `level` count the replies on which `condition` scores so against the
    baseline, and `w_above` and `w_below` are the sums of ranks. Level replies are left out.

    Ties share their mean rank. SciPy's p is exact for up to 50 differences without ties or 13 with
    them, and is otherwise the normal approximation, corrected for ties and not for continuity.
    """
    source, (baseline, system), scores = _source(ratings), *_scores(ratings)
    rows = []
    for criterion, differences in scores.groupby("criterion", sort=False)["difference"]:
        moved = differences[differences != 0]
        above, ranks = moved > 0, moved.abs().rank()
        row = {"condition": system, "against": baseline, "metric": criterion, "n": len(differences)}
        row |= {"above": above.sum(), "below": (~above).sum(), "level": (differences == 0).sum()}
        row |= {"w_above": ranks[above].sum(), "w_below": ranks[~above].sum()}
        rows.append(row | {"p": wilcoxon(moved).pvalue if len(moved) else 1.0})
    return with_holm(pd.DataFrame(rows)).assign(source=source)


def rater_agreement(ratings: pd.DataFrame) -> pd.DataFrame:
    """Fleiss' kappa, as `mean`, for each criterion, over the `items` that all its raters rated.

    It is unweighted and pools both systems' rows. Its interval is clustered as in `compare`.
    """
    source, rows = _source(ratings), []
    for criterion, own in ratings.groupby("criterion", sort=False):
        given = own.dropna(subset="rating").drop_duplicates(["item", "rater"])
        complete = given[given.groupby("item")["rater"].transform("size") == given.rater.nunique()]
        kappa = estimate(complete, _kappa, bounds=(-1, 1))._asdict()
        counts = {"items": complete["item"].nunique(), "raters": given["rater"].nunique()}
        rows.append({"condition": "both", "metric": criterion, **kappa, **counts})
    return pd.DataFrame(rows).assign(source=source)


def _kappa(ratings: pd.DataFrame) -> float:
    """Undefined with one rater, or where only one value was ever given."""
    grid = ratings.pivot(index="item", columns="rater", values="rating").to_numpy()
    if grid.shape[1] < 2 or len(np.unique(grid)) < 2:
        return math.nan
    return float(fleiss_kappa(aggregate_raters(grid)[0]))


def _source(table: pd.DataFrame) -> str:
    """`collected` or `simulated`."""
    if table.empty:
        raise LongtalkError("There are no ratings: none were filled in, or the filter left none.")
    if table["source"].nunique() > 1:
        raise LongtalkError("Simulated and collected ratings cannot be analysed together.")
    return str(table["source"].iloc[0])


def _scores(ratings: pd.DataFrame) -> tuple[list[str], pd.DataFrame]:
    """For each reply and criterion, the systems' means over the raters who rated both.

    With only one of the two counted, a rater's leniency would pass for a difference.
    """
    systems, keys = list(ratings["condition"].unique()), [*_REPLY, "criterion", "rater"]
    if len(systems) != 2 or ratings.duplicated([*keys, "condition"]).any():
        raise LongtalkError("The ratings must be those of one study, with both of its systems.")
    first, second = (ratings[ratings["condition"] == n].set_index(keys)["rating"] for n in systems)
    both = pd.DataFrame({"first": first, "second": second}).dropna()
    if both.empty:
        raise LongtalkError("No rater has yet rated both systems' replies in any one place.")
    if lone := ratings["rating"].count() - 2 * len(both):
        warn(f"{lone} rating(s) count in no mean or test: the rater left the other system's blank.")
    # Whole numbers are subtracted before dividing, so equal differences tie exactly.
    both["difference"] = both["second"] - both["first"]
    groups = both.reset_index().drop(columns="rater").groupby(keys[:-1], sort=False, dropna=False)
    return systems, (groups.sum() / groups.count()).reset_index()
