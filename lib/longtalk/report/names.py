"""Results in words: what each identifier is called, and sentences that are made from the numbers.

CSVs and rows keep the identifiers. No run can contradict a sentence, since it is computed.
"""

import csv
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from longtalk.core.conditions import PLACEBO
from longtalk.errors import LongtalkError

_KNOWN = [*csv.DictReader(Path(__file__).with_name("names.csv").read_text("utf-8").splitlines())]
_LABELS = {row["name"]: row["label"] for row in _KNOWN}
COLOURS = {row["name"]: row["colour"] for row in _KNOWN if row["colour"]}
"""From the colour-blind-safe palettes of Okabe and Ito, and of Paul Tol. Conditions that share a
colour are seldom in one figure."""
given: dict[str, str] = {}
"""The names that `rename` has been given."""


def rename(names: Mapping[str, str | None]) -> None:
    """Call these conditions, measures or columns so, in what is drawn from now on.

    None gives one its usual name back.

    >>> lt.report.names.rename({"bm25": "Okapi BM25", "MyStore": "Ours", "pi": "Gain"})
    """
    if not isinstance(names, Mapping) or not all(
        isinstance(key, str) and isinstance(name, str | None) for key, name in names.items()
    ):
        raise LongtalkError(f"Names come as text, such as {{'bm25': 'Okapi'}}, not as {names!r}.")
    for key, name in names.items():
        if name is None:
            given.pop(key, None)
        else:
            given[key] = name


def label(name: str) -> str:
    """A condition or a measure in words. One that longtalk does not know keeps its name."""
    if words := given.get(name) or _LABELS.get(name):
        return words
    return f"{label(name.removesuffix(PLACEBO))}, placebo" if name.endswith(PLACEBO) else name


def heading(name: str) -> str:
    """A column, a measure or a group as a heading, so that `turn_words` is "Turn words"."""
    words = given.get(name, name) if name == "episode" else label(name)  # It is a system too.
    is_identifier = words == name and len(name) > 1 and name.islower() and name.isascii()
    return name.capitalize().replace("_", " ") if is_identifier else words


def are_oracles(table: pd.DataFrame) -> pd.Series:
    """Which rows are an oracle's. Where the table does not say, only the bundled ones are."""
    bundled = [name for name, words in _LABELS.items() if "oracle" in words]
    known = table["condition"].astype(str).str.removesuffix(PLACEBO).isin(bundled)
    return table["oracle"].fillna(known).astype(bool) if "oracle" in table else known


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

    >>> print(lt.report.verdicts(lt.compare(rows)))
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
    if not shown:
        return "No condition is shown to beat another, after Holm's correction."
    count = f"Differences shown after Holm's correction: {len(shown)} of {len(pairs)}."
    leads = [f"{label(pair['condition'])} leads {label(pair['against'])}" for pair in shown]
    return f"{count} {'; '.join(leads)}." if len(leads) <= 6 else count
