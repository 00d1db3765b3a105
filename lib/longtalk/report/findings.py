"""Results as sentences, worded from the numbers so that no run can contradict them."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from longtalk.report.names import label


def interval(row: Mapping[str, Any] | pd.Series, spec: str = ".3f", value: str = "mean") -> str:
    """A row's mean, or another `value` such as "net", as `0.035 [0.021, 0.049]`."""
    ends = (f"{value}_low", f"{value}_high") if f"{value}_low" in row else ("low", "high")
    if math.isnan(row[value]):
        return "undefined"
    mean, low, high = (format(row[key], "z" + spec).replace("-", "−") for key in (value, *ends))
    return f"{mean} (no interval)" if math.isnan(row[ends[0]]) else f"{mean} [{low}, {high}]"


def listing(table: pd.DataFrame, spec: str = ".3f", value: str = "mean") -> str:
    """Each row's `condition` with its `interval`."""
    rows = table.to_dict("records")
    return "; ".join(f"{label(row['condition'])} {interval(row, spec, value)}" for row in rows)


def verdicts(summary: pd.DataFrame, against: str = "its placebo") -> str:
    """Which of `compare`'s nets differ from 0 after Holm's correction, and by how much.

    `against` names what they were tested against.
    """
    # A net is not the difference from a placebo that harms, so it is said to differ from 0.
    rival = "" if against == "its placebo" else against
    tested = summary.dropna(subset="net")
    shown, has_interval = tested["significant"], tested["net_low"].notna()
    groups = {
        f"above {rival or 0}": tested[shown & (tested["net"] > 0)],
        f"below {rival or 0}": tested[shown & (tested["net"] < 0)],
        f"not shown to differ from {rival or 0}": tested[~shown & has_interval],
        "untested, for lack of sessions": tested[~has_interval],
    }
    said = [
        f"{kind[0].upper() + kind[1:] if rival else f'Net {kind}'}: {listing(own, value='net')}."
        for kind, own in groups.items()
        if len(own)
    ]
    return " ".join(said) or "No condition could be tested."


def pair_verdicts(pairs: pd.DataFrame) -> str:
    """How many of `head_to_head`'s pairs are shown to differ, and which."""
    shown = pairs[pairs["significant"]].to_dict("records")
    count = f"{len(shown)} of the {len(pairs)} pairs are shown to differ after Holm's correction"
    leads = [f"{label(pair['condition'])} leads {label(pair['against'])}" for pair in shown]
    return f"{count}: {'; '.join(leads)}." if 0 < len(leads) <= 6 else f"{count}."
