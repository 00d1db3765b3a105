"""Checks of the Select labels."""

from collections.abc import Sequence
from functools import partial

import pandas as pd
from statsmodels.stats.inter_rater import cohens_kappa

from longtalk.analysis.estimates import proportions
from longtalk.analysis.select.second import DEVELOPED_ON
from longtalk.core.jackknife import estimate
from longtalk.dialogue import Episode
from longtalk.files import bundled

BLIND_READING = "data/locomo_select_reading.csv"
CALLBACKS = "data/locomo_select_callbacks.csv"
_KEY = ["episode", "reply"]


def callback_check(labels: pd.DataFrame, episodes: Sequence[Episode]) -> pd.DataFrame:
    """How the labels of a corpus that marks its callbacks agree with those marks."""
    marks = {(e.id, u.id): u.callbacks for e in episodes for u in e.utterances}
    cited = [marks[key] for key in zip(labels["episode"], labels["reply"], strict=True)]
    marked = pd.Series([bool(ids) for ids in cited], labels.index)
    right = pd.Series(
        [e in ids for e, ids in zip(labels["evidence"], cited, strict=True)], labels.index
    )
    selected = labels["selected"]
    return proportions(
        ("marked callbacks", "selected", selected[marked]),
        ("other replies", "selected", selected[~marked]),
        ("selected callbacks", "evidence is the marked one", right[marked & selected]),
    )


def model_check(labels: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """How a second model's labels, on some of the replies, agree with the first's."""
    both = labels.merge(second, on=_KEY, suffixes=("", "_again")).dropna(subset="margin_again")
    first, again = both["selected"], both["selected_again"]
    shares = proportions(
        ("selected", "second model selects", again[first]),
        ("unselected", "second model selects", again[~first]),
    )
    if first.nunique() < 2 or again.nunique() < 2:
        return shares
    kappa = cohens_kappa(pd.crosstab(first, again).to_numpy())
    bounds = max(kappa.kappa_low, -1), min(kappa.kappa_upp, 1)
    shares.loc[len(shares)] = ["both models", "Cohen's kappa", kappa.kappa, *bounds, len(both)]
    return shares


def reading_check(labels: pd.DataFrame) -> pd.DataFrame:
    """The share of LoCoMo replies that a model, reading blind, judged to draw on the past."""
    read = labels.merge(pd.read_csv(bundled(BLIND_READING)), on=_KEY)
    verdict = "draws on the past (model-labelled)"
    return proportions(
        ("selected", verdict, read.loc[read["selected"], "draws_on_past"]),
        ("unselected", verdict, read.loc[~read["selected"], "draws_on_past"]),
    )


def versions_check(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """Both versions against a blind, model-labelled reading of LoCoMo's every reply.

    The episodes that the second was developed on are left out. Intervals are clustered by episode.
    """
    picks = first.merge(second, on=[*_KEY, "session"], suffixes=("_first", "_second"))
    picks = picks[~picks["episode"].isin(DEVELOPED_ON)]
    read = picks.merge(pd.read_csv(bundled(CALLBACKS)), "left", _KEY)
    read = read.assign(callback=read["kind"].notna(), paraphrase=read["kind"] == "paraphrase")

    def share(rows: pd.DataFrame, metric: str, version: str) -> float:
        picked = rows[f"selected_{version}"]
        if metric == "precision":
            return rows["callback"][picked].mean()
        return picked[rows["callback" if metric == "recall" else "paraphrase"]].mean()

    def lead(rows: pd.DataFrame, metric: str) -> float:
        return share(rows, metric, "second") - share(rows, metric, "first")

    found = []
    for metric, counted in {
        "precision": "",
        "recall": "callback",
        "paraphrase_recall": "paraphrase",
    }.items():
        for name, version in (("select", "first"), ("select_v2", "second")):
            own = estimate(read, partial(share, metric=metric, version=version))
            n = read[counted or f"selected_{version}"].sum()
            found.append((name, metric, own.mean, max(own.low, 0), min(own.high, 1), n))
        found.append(("select_v2 - select", metric, *estimate(read, partial(lead, metric=metric))))
    return pd.DataFrame(found, columns=["condition", "metric", "mean", "low", "high", "n"])
