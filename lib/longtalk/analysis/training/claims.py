"""Whether each of Nishida et al.'s claims holds in a run."""

from typing import NamedTuple

import pandas as pd
from statsmodels.stats.multitest import multipletests

from longtalk.evaluation import compare
from longtalk.evaluation.jackknife import ALPHA


class _Claim(NamedTuple):
    text: str
    metric: str
    higher: str
    lower: str
    published: float
    level_within: float | None = None
    """For a claim of no difference: the largest that still counts as none."""


_SIMILAR, _CONSISTENT = "rouge1", "consistency_rouge1"
_CLAIMS = (
    _Claim("KeyNext's replies are nearer the real ones", _SIMILAR, "keynext", "nopast", 0.0065),
    _Claim("So are the proposed system's", _SIMILAR, "proposed", "nopast", 0.0054),
    _Claim("The two are level in that", _SIMILAR, "proposed", "keynext", -0.0011, 0.01),
    _Claim("The proposed system is more consistent", _CONSISTENT, "proposed", "keynext", 0.0646),
    _Claim(
        "Its response model adds to that", _CONSISTENT, "proposed", "proposed_keynext_model", 0.058
    ),
    _Claim("So does its retriever", _CONSISTENT, "proposed", "proposed_keynext_retriever", 0.0067),
    _Claim("Its PI is positive more often", "positive", "proposed", "keynext", 0.151),
    _Claim("Labels from generated replies can be learnt", "recall@1", "proposed", "chance", 0.2292),
    _Claim(
        "Labels from real replies cannot", "recall@1", "reference_ablation", "chance", -0.0039, 0.05
    ),
)


def check_claims(generated: pd.DataFrame, pi: pd.DataFrame, ranked: pd.DataFrame) -> pd.DataFrame:
    """Each claim as a paired difference, beside the paper's, and `holds`, `fails` or `undecided`.

    A claim of a gain is decided by a two-sided test, Holm-corrected over all such claims. One of
    no difference is decided when the interval lies wholly within its margin, or wholly outside.
    """
    sources = {"positive": pi.assign(positive=pi["pi"] > 0), "recall@1": ranked}
    rows = []
    for claim in _CLAIMS:
        source = sources.get(claim.metric, generated)
        pair = source[source["condition"].isin([claim.higher, claim.lower])]
        found = compare(pair, claim.metric, against=claim.lower).set_index("condition")
        own = found.reindex([claim.higher]).iloc[0]
        rows.append(
            {"claim": claim.text, "condition": f"{claim.higher} - {claim.lower}"}
            | {"metric": claim.metric, "published": claim.published}
            | {"mean": own["net"], "low": own["net_low"], "high": own["net_high"], "n": own["n"]}
            | {"p_holm": own["p"] if claim.level_within is None else None}
        )
    table = pd.DataFrame(rows).astype({"p_holm": float})
    if (tested := table["p_holm"].notna()).any():
        table.loc[tested, "p_holm"] = multipletests(table["p_holm"][tested], method="holm")[1]
    verdicts = [_verdict(c, row) for c, (_, row) in zip(_CLAIMS, table.iterrows(), strict=True)]
    return table.assign(verdict=verdicts)


def _verdict(claim: _Claim, row: pd.Series) -> str:
    if (margin := claim.level_within) is not None:
        if -margin < row["low"] and row["high"] < margin:
            return "holds"
        return "fails" if row["low"] > margin or row["high"] < -margin else "undecided"
    if row["p_holm"] < ALPHA:
        return "holds" if row["mean"] > 0 else "fails"
    return "undecided"
