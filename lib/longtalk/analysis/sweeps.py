"""Several runs of one notebook, side by side."""

from collections.abc import Iterator
from itertools import combinations

import pandas as pd

from longtalk.analysis.estimates import nets
from longtalk.core.comparison import SETUP, head_to_head, with_holm
from longtalk.core.conditions import PLACEBO
from longtalk.core.jackknife import require_columns, unit_of
from longtalk.errors import LongtalkError
from longtalk.report.style import condition_label


def in_every_run(rows: pd.DataFrame, **only: object) -> pd.DataFrame:
    """The rows of the conditions that all the runs measured, and with `only` these values."""
    require_columns(rows, only)
    for column, value in only.items():
        rows = rows[rows[column] == value]
    shared = rows.groupby("condition")["run"].transform("nunique") == rows["run"].nunique()
    if not shared.any():
        raise LongtalkError(
            f"These runs have no condition in common{f' with {only}' if only else ''}."
        )
    return rows[shared]


def nets_by_run(rows: pd.DataFrame, settings: pd.DataFrame) -> pd.DataFrame:
    """Each run's net, on all its items and on those that it shares with the runs like it.

    The run stands as the `condition`, and the `panel` says what was measured on which items.
    `settings` is `run_settings`' table.
    """
    tables = []
    for name, own in _runs_as_conditions(rows):
        whole = nets(own.assign(run=own["condition"].str.removesuffix(PLACEBO)), by="run")
        tables.append(whole.drop(columns="run").assign(panel=condition_label(name)))
        for shared in _on_shared_items(own, settings):
            if len(shared) < own["condition"].isin(shared["condition"]).sum():
                tables.append(nets(shared).assign(panel=f"{condition_label(name)}, shared items"))
    table = pd.concat(tables, ignore_index=True)
    place = table["condition"].map(list(settings["run"]).index)
    return table.iloc[place.argsort(kind="stable")].reset_index(drop=True)


def run_against_run(rows: pd.DataFrame, settings: pd.DataFrame) -> pd.DataFrame:
    """`head_to_head` between each two runs on one corpus and seed, on the items that both have.

    So a small third run takes nothing from the comparison of two large ones.
    """
    pairs = [
        head_to_head(shared).assign(measured=name)
        for name, own in _runs_as_conditions(rows)
        for two in combinations(settings["run"], 2)
        for shared in _on_shared_items(own, settings[settings["run"].isin(two)])
    ]
    return with_holm(pd.concat(pairs, ignore_index=True)) if pairs else pd.DataFrame()


def pairs_as_conditions(pairs: pd.DataFrame) -> pd.DataFrame:
    """`run_against_run`'s rows as a forest plot takes them, with a `panel` for each method."""
    return pairs[["low", "high", "n", "significant"]].assign(
        condition=pairs["condition"] + " minus " + pairs["against"],
        metric="net",
        mean=pairs["difference"],
        panel=pairs["measured"].map(condition_label),
    )


def _runs_as_conditions(rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """For each condition that has a placebo, its rows under the names of their runs."""
    # The runs of a sweep are meant to differ in their setup.
    rows = rows.drop(columns=rows.filter(regex=f"^({SETUP}|budget$|base_loss$)").columns)
    for twin in (name for name in rows["condition"].unique() if name.endswith(PLACEBO)):
        name = twin.removesuffix(PLACEBO)
        own = rows[rows["condition"].isin([name, twin])]
        yield name, own.assign(condition=own["run"] + own["condition"].str.removeprefix(name))


def _on_shared_items(rows: pd.DataFrame, settings: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Only runs on one corpus and seed have the same items and strangers, and can be paired."""
    for _, alike in settings.groupby(list(settings.filter(["corpus", "checksum", "seed"]))):
        own = rows[rows["run"].isin(alike["run"])]
        shared = own.groupby(["episode", unit_of(own)])["run"].transform("nunique") == len(alike)
        if len(alike) > 1 and shared.any():
            yield own[shared]
