"""The contenders of a leaderboard, and the tables that rank them."""

from collections.abc import Mapping
from copy import copy

import pandas as pd

from longtalk.analysis.estimates import nets, nets_by_item
from longtalk.core.comparison import compare
from longtalk.core.conditions import PLACEBO, Condition
from longtalk.memory.recall_file import RecallFile
from longtalk.retrieval.hybrid import HeldOut


def still_running(systems: Mapping[str, Condition], rows: pd.DataFrame) -> dict[str, Condition]:
    """Those that have rows, so that a store which has failed is not fed again."""
    return {name: system for name, system in systems.items() if name in set(rows["condition"])}


def for_replies(systems: Mapping[str, Condition]) -> dict[str, Condition]:
    """Less those that answer questions only. `hybrid` keeps its weights from other episodes."""
    found = {}
    for name, system in systems.items():
        if name != "evidence" and not isinstance(system, RecallFile):
            found[name] = own = copy(system)
            if isinstance(own, HeldOut):
                own.tasks = ("questions", "replies")
    return found


def standings(rows: pd.DataFrame) -> pd.DataFrame:
    """A row for each system: its PI, its placebo's and the net, beside measures without a model."""
    tested = compare(rows).set_index("condition")
    table = tested.loc[~tested.index.str.endswith(PLACEBO)].rename(columns={"mean": "pi"})
    table["placebo"] = tested["mean"].reindex(table.index + PLACEBO).to_numpy()
    table = table[["pi", "placebo", "net", "net_low", "net_high", "p_holm", "n"]]
    plain = rows.filter(["condition", "recalled_tokens", "answer_overlap", "evidence_recall"])
    means = plain.groupby("condition").mean()
    table = table.join(means)
    table["placebo_tokens"] = means["recalled_tokens"].reindex(table.index + PLACEBO).to_numpy()
    return table.sort_values("net", ascending=False, kind="stable").reset_index()


def best_real(rows: pd.DataFrame, systems: Mapping[str, Condition]) -> str | None:
    """The system with the highest net that is no oracle."""
    return next((name for name in nets(rows)["condition"] if not systems[name].oracle), None)


def failures(rows: pd.DataFrame, system: str) -> pd.DataFrame:
    """By category: how often a system loses to its placebo, and whether it missed the evidence."""
    own, twin = (
        rows[rows["condition"] == name].set_index(["episode", "question"])
        for name in (system, system + PLACEBO)
    )
    net, recall = nets_by_item(rows)[system].reindex(own.index), own["evidence_recall"]
    parts = {
        "not_above_placebo": own["pi"] - twin["pi"] <= 0,
        "no_evidence_found": (recall == 0).where(recall.notna()).astype(float),
        "net_with_evidence": net.where(recall > 0),
        "net_without": net.where(recall == 0),
    }
    by_category = pd.DataFrame(parts).groupby(own["category"])
    return by_category.mean().assign(n=by_category.size()).reset_index()
