"""What a mean gain is made of: its sources, and the replies that it rests on."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from longtalk.analysis.estimates import by_item, nets_by_item, ratio
from longtalk.core.conditions import PLACEBO
from longtalk.core.jackknife import estimate
from longtalk.errors import LongtalkError


def sources_of_gain(rows: pd.DataFrame) -> pd.DataFrame:
    """Each retriever's mean PI in three parts that add up to it, in nats and as shares.

    `any_dialogue` is what a stranger's random turn gives, `own_style` what a random turn of the
    pair's own adds to that, and `choice` what the retriever's turn adds to that.
    """
    pi = by_item(rows)
    if "random" + PLACEBO not in pi:
        raise LongtalkError("The sources of a gain need `random` and its placebo among the rows.")
    return pd.DataFrame(
        {"condition": name, "part": part, "metric": metric, **found}
        for name in nets_by_item(rows).columns.drop("random")
        for part, gain in {
            "any_dialogue": pi["random" + PLACEBO],
            "own_style": pi["random"] - pi["random" + PLACEBO],
            "choice": pi[name] - pi["random"],
        }.items()
        for metric, found in (
            ("pi", estimate(gain.reset_index(name="pi"), lambda own: own["pi"].mean())._asdict()),
            ("share_of_gain", ratio(gain, pi[name], quiet=True)),
        )
    )


def weight_of_tails(rows: pd.DataFrame, tail: float = 0.01) -> pd.DataFrame:
    """Each condition's net in three parts that add up to it, and the `top`'s share of it.

    The `top` and the `bottom` are the `tail` of the replies with the highest and the lowest net.
    Noise alone gives both some weight, so the `middle` is the fair test of what is left.
    """
    return pd.DataFrame(
        {"condition": name} | row
        for name, net in nets_by_item(rows).items()
        for row in _tails(net.reset_index(name="net"), tail)
    )


def _tails(nets: pd.DataFrame, tail: float) -> Iterator[dict[str, Any]]:
    def from_the_top(values: pd.Series) -> float:
        # The last reply counts in part, so that leaving an episode out moves the sum smoothly.
        weights = np.clip(tail * len(values) - np.arange(len(values)), 0, 1)
        return float(np.sort(values)[::-1] @ weights / len(values))

    parts = {
        "top": lambda own: from_the_top(own["net"]),
        "middle": lambda own: (
            own["net"].mean() - from_the_top(own["net"]) + from_the_top(-own["net"])
        ),
        "bottom": lambda own: -from_the_top(-own["net"]),
    }
    for part, statistic in parts.items():
        yield {"part": part, "metric": "net", **estimate(nets, statistic)._asdict()}
    # A share of a net that may be 0 could be anything.
    if estimate(nets, lambda own: own["net"].mean()).low > 0:
        share = estimate(nets, lambda own: from_the_top(own["net"]) / own["net"].mean())
        yield {"part": "top", "metric": "share_of_net", **share._asdict()}
