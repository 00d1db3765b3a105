"""A rating study in sentences. Each that rests on simulated ratings begins by saying so."""

import math

import pandas as pd

from longtalk.analysis.ratings.key import Key
from longtalk.analysis.ratings.reading import SIMULATED
from longtalk.analysis.ratings.statistics import source_of


def labelled(table: pd.DataFrame, text: str) -> str:
    """The text, after a caution if the table's ratings are simulated."""
    return f"SIMULATED ratings, not a result. {text}" if source_of(table) == SIMULATED else text


def about_study(key: Key) -> str:
    same = sum(pair.texts[0] == pair.texts[1] for pair in key.pairs)
    return (
        f"Study {key.study} sets {key.systems[1]} against {key.systems[0]} on {len(key.pairs):,} "
        f"{key.rubric.unit}, with {key.n_raters} sheet(s). On {same:,} of them both systems wrote "
        f"the same, which a sheet shows once. {key.note}"
    ).strip()


def about_coverage(ratings: pd.DataFrame, kept: pd.DataFrame, key: Key) -> str:
    """How much was filled in, and how much of it is `kept`."""
    cells = ratings.drop_duplicates(["item", "rater", "criterion"])
    text = (
        f"{cells['rater'].nunique()} of {key.n_raters} sheet(s) hold {cells['rating'].count():,} "
        f"ratings and {cells['rating'].isna().sum():,} blanks."
    )
    if key.rubric.asks_confidence:
        rows = cells.dropna(subset="rating").drop_duplicates(["item", "rater"])
        left = len(kept.drop_duplicates(["episode", "reply"]))
        text += (
            f" Of {len(rows):,} rated rows, {rows['confident'].eq(False).sum():,} are marked not "
            f"confident and {rows['confident'].isna().sum():,} do not say. {left:,} of "
            f"{len(key.pairs):,} replies are kept."
        )
    return labelled(ratings, text)


def about_tests(tests: pd.DataFrame, means: pd.DataFrame) -> str:
    """The verdict of each test, with a caution where the clustered interval disagrees."""
    parts = []
    for row in tests.merge(means, on=["condition", "metric"]).itertuples():
        side = "above" if row.w_above > row.w_below else "below"
        verdict = f"ranks {side}" if row.significant else "is not shown to differ from"
        text = (
            f"On {row.metric}, {row.condition} {verdict} {row.against} (Holm p = {row.p_holm:.2g})"
        )
        if row.significant and not (row.net_low > 0 if side == "above" else row.net_high < 0):
            text += ", though the clustered interval of the mean difference does not bear that out"
        parts.append(f"{text}.")
    return labelled(tests, " ".join(parts))


def about_agreement(kappas: pd.DataFrame) -> str:
    parts = [
        f"{row.metric} " + ("undefined" if math.isnan(row.mean) else f"{row.mean:z.2f}")
        for row in kappas.itertuples()
    ]
    return labelled(kappas, f"Fleiss' kappa: {', '.join(parts)}.")
