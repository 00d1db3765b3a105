"""Every past turn scored for every reply, and what can be read off that matrix."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from longtalk.analysis.estimates import by_item, nets_by_item, ratio
from longtalk.core.conditions import PLACEBO
from longtalk.core.placebo import Strangers
from longtalk.core.ranking import Ranked, candidates_of, ranking
from longtalk.core.recalls import item_columns
from longtalk.core.resolving import Conditions, resolve
from longtalk.core.setup import Setup
from longtalk.dialogue import Episode, Reply
from longtalk.errors import LongtalkError
from longtalk.lm.model import LanguageModel
from longtalk.retrieval.likelihood import last_observed, turn_improvements

_REPLY = ["episode", "session", "reply", "position"]
_SCORE = "score:"


def turn_matrix(
    episodes: Sequence[Episode],
    lm: LanguageModel,
    replies: Sequence[Reply],
    retrievers: Conditions = ("pi_oracle",),
    settings: Setup | None = None,
    strangers: Strangers | None = None,
) -> pd.DataFrame:
    """A row for each reply and each turn of its own `past` and of a stranger's.

    It holds the turn's `pi` and, as `score:<name>`, every retriever's and oracle's score for it.
    A store or a memory system ranks no turns, so it has no column.
    """
    retrievers = list(retrievers) if isinstance(retrievers, Iterator) else retrievers
    setup = replace(settings or Setup(), lm=lm).completed(episodes)
    rankers = {n: c for n, c in resolve(retrievers, setup).items() if isinstance(c, Ranked)}
    strangers = strangers or setup.strangers or Strangers(episodes, setup.seed)
    twins = [twin for reply in replies for twin in (reply, strangers.swap(reply))]
    cases = list(zip(twins, candidates_of(twins), strict=True))
    named = [given for given in retrievers if isinstance(given, str)]
    # Asked in the same call, the last observed utterances lie on the same passes and cost little.
    observed = [(last_observed(r.context, turns, r.language), turns) for r, turns in cases]
    asked = cases + observed if "likelihood" in named else cases
    improvements = turn_improvements(lm, asked, setup.max_context, setup.layout)
    pi = improvements[: len(cases)]
    known = {"pi_oracle": pi, "likelihood": [np.nan_to_num(x) for x in improvements[len(cases) :]]}
    scores = {
        _SCORE + name: known[name] if name in known and name in named else ranked.score_turns(twins)
        for name, ranked in rankers.items()
    }
    rows = [
        item_columns(reply)
        | {"past": ("own", "stranger")[index % 2], "turn": turn.id, "age": reply.age(turn)}
        | {"size": len(turn.utterances)}
        for index, (reply, turns) in enumerate(cases)
        for turn in turns
    ]
    columns = {name: np.concatenate(values) for name, values in {"pi": pi, **scores}.items()}
    matrix = pd.DataFrame(rows).assign(**columns)
    unfit = matrix["pi"].isna().groupby([matrix["episode"], matrix["reply"]]).transform("any")
    if unfit.all():
        raise LongtalkError(f"There is no reply that fits {lm.name}'s window of {lm.window}.")
    return matrix[~unfit].reset_index(drop=True)


def read_off(matrix: pd.DataFrame, ks: Sequence[int] = (1, 3, 5, 10)) -> pd.DataFrame:
    """A row for each reply and condition, with the `pi` of the turn that it ranks first.

    `recall@k` says whether its top k hold the turn with the highest PI, and `spearman` is the
    rank correlation of its scores with PI, or 0 where it gives all turns the same score.
    """
    return pd.DataFrame(_picks(matrix, ks))


def _picks(matrix: pd.DataFrame, ks: Sequence[int]) -> Iterator[dict[str, Any]]:
    names = [column.removeprefix(_SCORE) for column in matrix if column.startswith(_SCORE)]
    for _, both in matrix.groupby(["episode", "reply"], sort=False):
        pasts = list(both.groupby("past"))
        for name in names:
            for past, turns in pasts:
                pi, scores = turns["pi"].to_numpy(), turns[_SCORE + name].to_numpy()
                order = ranking(scores)
                top = turns.iloc[order[0]]
                varies = len(set(scores)) > 1 and len(set(pi)) > 1
                yield {
                    **top[_REPLY],
                    "condition": name if past == "own" else name + PLACEBO,
                    "recalled": top["turn"],
                    "age": top["age"],
                    "pi": top["pi"],
                    "candidates": len(turns),
                    **{f"recall@{k}": bool(pi[order[:k]].max() == pi.max()) for k in ks},
                    "spearman": spearmanr(scores, pi).statistic if varies else 0.0,
                }


def oracle_shares(table: pd.DataFrame, oracle: str = "pi_oracle") -> pd.DataFrame:
    """Each condition's mean PI as a share of the oracle's: raw, and with both net of placebo."""
    if oracle not in set(table["condition"]):
        raise LongtalkError(f"Shares of the oracle's gain need {oracle} among the retrievers.")
    raw, net = by_item(table), nets_by_item(table)
    return pd.DataFrame(
        {"condition": name, "metric": metric, **ratio(gains[name], gains[oracle])}
        for name in net
        if name != oracle
        for metric, gains in (("share", raw), ("net_share", net))
    )


def session_cells(matrix: pd.DataFrame) -> pd.DataFrame:
    """The first session's own-past cells, each with its turn's `place` in the past, from 1."""
    first = matrix.iloc[0]
    cells = matrix[
        (matrix["episode"] == first["episode"])
        & (matrix["session"] == first["session"])
        & (matrix["past"] == "own")
    ]
    # The two speakers cut the past into turns differently, so count utterances instead.
    # An id may hold a `+` of its own, so it is read only where an older matrix has no sizes.
    sizes = cells["size"] if "size" in cells else cells["turn"].str.count(r"\+") + 1
    cells = cells[[*_REPLY, "turn", "age", "pi"]]
    return cells.assign(place=sizes.groupby(cells["reply"]).cumsum() - sizes + 1, size=sizes)
