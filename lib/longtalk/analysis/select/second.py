"""The second version of Select: the first's margin, weighed with two further signs."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from longtalk.analysis.select.signs import signs
from longtalk.dialogue import Episode
from longtalk.lm.cache import CacheChoice
from longtalk.retrieval.dense import Dense, encoder_for

DEVELOPED_ON = ("conv-26", "conv-30", "conv-41")
"""The weights and the threshold were set on the callbacks of these episodes and of the sample."""
WEIGHTS = {"log_margin": 1.5, "particular": 0.55, "meaning": 3.0}
THRESHOLD = 4.6


def select_again(
    episodes: Sequence[Episode], first: pd.DataFrame, cache: CacheChoice = True
) -> pd.DataFrame:
    """The second version's labels, for the replies that `select_replies` gave the `first` for.

    A reply is selected if its `score` reaches `THRESHOLD`. Words stand out less in a small corpus,
    so the threshold is lowered as far as it takes to pick as many replies as the first version.
    """
    known = {reply.key: reply for episode in episodes for reply in episode.replies()}
    replies = [known[key] for key in zip(first["episode"], first["reply"], strict=True)]
    encoder = Dense(encoder_for(episodes[0].language), cache=cache)
    table = first[["episode", "session", "reply", "position", "margin"]].reset_index(drop=True)
    # Rounded here, so that the stored numbers give the stored labels.
    table = table.join(pd.DataFrame(signs(episodes, replies, encoder)).round(4))
    parts = table.assign(log_margin=np.log1p(table["margin"].fillna(0).clip(lower=0)))
    table["score"] = (parts[list(WEIGHTS)] @ pd.Series(WEIGHTS)).round(4)
    threshold = min([THRESHOLD, *table["score"].nlargest(first["selected"].sum())])
    table["selected"] = table["score"] >= threshold
    table["evidence"] = table.pop("evidence").where(table["selected"]).astype("str")
    table.attrs = {key: value for key, value in first.attrs.items() if key != "shipped"}
    table.attrs |= {"version": 2, "threshold": threshold, "encoder": encoder.checkpoint.name}
    return table
