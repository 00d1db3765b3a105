"""Nishida et al.'s tables, with their figures beside ours."""

import math

import pandas as pd

from longtalk.analysis.estimates import perplexities
from longtalk.core.comparison import compare, net_as_mean

PUBLISHED = "published (Japanese Twitter, 3.6B model)"
_OVERLAPS = {"rouge1": "R-1", "rouge2": "R-2", "rougeL": "R-L", "bleu2": "B-2", "bleu3": "B-3"}
_HEADINGS = {
    "perplexity": "PPL",
    **{name: f"Sim. {short}" for name, short in _OVERLAPS.items()},
    **{f"consistency_{name}": f"Cons. {short}" for name, short in _OVERLAPS.items()},
}
# Their Table 3, in the order of the headings; their Table 4; and their Figure 3.
_MAIN = {
    "nopast": (31.05, 13.55, 4.30, 12.01, 4.83, 3.40, *[math.nan] * 5),
    "keynext": (30.16, 14.20, 4.84, 12.59, 5.35, 3.89, 13.03, 4.57, 11.66, 5.40, 4.05),
    "proposed": (31.23, 14.09, 5.02, 12.51, 5.44, 4.00, 19.49, 8.23, 17.38, 9.23, 6.74),
    "proposed_keynext_model": (
        30.18,
        14.24,
        4.98,
        12.59,
        5.43,
        3.95,
        13.69,
        4.95,
        12.18,
        5.82,
        4.42,
    ),
    "proposed_keynext_retriever": (
        *(30.30, 14.21, 5.10, 12.65, 5.51, 4.05),
        *(18.82, 7.76, 16.90, 8.52, 6.08),
    ),
}
_RANKING = {"chance": 0.3333, "proposed": 0.5625, "reference_ablation": 0.3294}
_POSITIVE = {"keynext": 0.633, "proposed": 0.784}


def main_means(pi: pd.DataFrame, generated: pd.DataFrame) -> pd.DataFrame:
    """Every cell of the main table, as a fraction with its interval, for the generating systems.

    `answered` is the share of a system's turns in which the replier speaks. Consistency is over the
    replies for which every system's turn is such a one.
    """
    answered = generated["consistency_rouge1"].notna().astype("boolean")
    generated = generated.assign(answered=answered.where(generated["recalled"] != ""))
    overlaps = compare(generated, [*list(_HEADINGS)[1:], "consistency_gain", "answered"])
    means = pd.concat([perplexities(pi[pi["condition"].isin(generated["condition"])]), overlaps])
    return means[["condition", "metric", "mean", "low", "high", "n"]].reset_index(drop=True)


def main_table(means: pd.DataFrame) -> pd.DataFrame:
    """`main_means` as the paper prints it, with overlaps in percent, above the paper's own rows."""
    ours = means.pivot_table("mean", "condition", "metric", sort=False).reindex(
        columns=[*_HEADINGS]
    )
    ours.iloc[:, 1:] *= 100
    counts = means.pivot_table("n", "condition", "metric", sort=False)
    ours[["n", "Cons. n"]] = counts.reindex(columns=["rouge1", "consistency_rouge1"])
    theirs = pd.DataFrame.from_dict(_MAIN, "index", columns=list(_HEADINGS))
    both = pd.concat({"this run": ours, PUBLISHED: theirs}, names=["source", "system"])
    return both.rename(columns=_HEADINGS).rename_axis(columns=None).reset_index()


def ranking_table(means: pd.DataFrame, pool_size: int = 3) -> pd.DataFrame:
    """`compare`'s recall@1 for each condition; for a pool of three, beside the paper's."""
    table = means[["condition", "mean", "low", "high", "n"]].rename(columns={"mean": "recall@1"})
    return (
        table.assign(**{PUBLISHED: table["condition"].map(_RANKING)}) if pool_size == 3 else table
    )


def positive_table(shares: pd.DataFrame) -> pd.DataFrame:
    """`compare`'s share of replies with a positive PI, beside the paper's."""
    table = shares[["condition", "mean", "low", "high", "n"]].rename(columns={"mean": "PI > 0"})
    return table.assign(**{PUBLISHED: table["condition"].map(_POSITIVE)})


def differences(means: pd.DataFrame, against: str) -> pd.DataFrame:
    """What `compare(..., against=against)` found, as rows of their own for a summary."""
    rows = net_as_mean(means[means["condition"] != against])
    rows = rows.assign(condition=rows["condition"] + f" - {against}")
    return rows[["condition", "metric", "mean", "low", "high", "n", "p_holm"]]
