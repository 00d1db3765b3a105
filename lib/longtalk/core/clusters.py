"""Which rows of a tidy table are one reply, and which replies are not independent."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from longtalk.errors import LongtalkError, unknown

MIN_CLUSTERS = 5


class Clusters(NamedTuple):
    level: str  # episode, session, reply or question
    labels: np.ndarray  # one for each row, numbered from 0
    sizes: np.ndarray

    @property
    def freedom(self) -> float:
        """Degrees of freedom: one less than the number of equal clusters that these are worth.

        With one less than their actual number, tests reject too often when a few clusters hold
        most of the replies. Below 2, the tails of t are far heavier than the level needs.
        """
        effective = self.sizes.sum() ** 2 / (self.sizes**2).sum()
        return min(len(self.sizes) - 1, max(float(effective) - 1, 2))


def require_columns(table: pd.DataFrame, names: Iterable[str], filled: bool = False) -> None:
    for name in names:
        if name not in table.columns:
            raise unknown("column", name, map(str, table.columns))
        if filled and (gaps := table[name].isna().sum()):
            raise LongtalkError(f"Column {name!r} is empty in {gaps} of {len(table)} rows.")


def unit_of(table: pd.DataFrame) -> str:
    """The column that, together with `episode`, says what a row was measured on."""
    if not isinstance(table, pd.DataFrame):
        raise LongtalkError(f"The table must be a DataFrame, not {type(table).__name__}.")
    for unit in ("reply", "question"):
        if unit in table.columns:
            require_columns(table, ["episode", unit], filled=True)
            return unit
    raise LongtalkError("The table needs a 'reply' or a 'question' column of ids.")


def find_clusters(table: pd.DataFrame, unit: str) -> Clusters:
    """The coarsest grouping of the rows that gives enough clusters."""
    levels = ["episode", unit]
    if "session" in table.columns and table["session"].notna().all():
        levels.insert(1, "session")
    for level in levels:
        # Sessions and replies are numbered within their episode.
        groups = table.groupby(["episode"] if level == "episode" else ["episode", level])
        if groups.ngroups >= MIN_CLUSTERS:
            break
    labels = groups.ngroup().to_numpy()
    # A reply counts once, however many rows it has.
    first = ~table.duplicated(["episode", unit]).to_numpy()
    return Clusters(level, labels, np.bincount(labels[first], minlength=groups.ngroups))


def fallback_note(levels: Iterable[str]) -> str | None:
    """What to tell the user if any of `levels` is finer than the episode."""
    finer = [level for level in dict.fromkeys(levels) if level != "episode"]
    if not finer:
        return None
    note = (
        f"Where there are fewer than {MIN_CLUSTERS} episodes, intervals and tests are clustered by "
        f"{' or '.join(finer)}. They describe these episodes only, and are too narrow for others."
    )
    if "reply" in finer:
        return f"{note} A session's replies are alike, so they may be too narrow even for these."
    return note
