"""The self-chats that `11_multi_session` has saved, laid out for sheets."""

import random
from collections.abc import Sequence
from typing import Any

import pandas as pd

from longtalk.corpora.registry import label
from longtalk.corpora.sources import parse
from longtalk.errors import LongtalkError, require_count, unknown
from longtalk.report.page import Folders
from longtalk.report.tables import read_rows

NOTEBOOK, TABLE = "11_multi_session", "self_chats"


def self_chats_to_rate(
    folders: Folders,
    systems: Sequence[str],
    sessions: Sequence[int] | None = None,
    n: int | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """The table that `write_sheets` takes: up to `n` sessions, each as both systems carried it on.

    Raters see the real opening and the generated lines, and never what was recalled.
    """
    if not isinstance(systems, list | tuple) or len(systems) != 2 or systems[0] == systems[1]:
        raise LongtalkError(
            f"self_chats takes two systems, such as [no_shared, episode], not {systems!r}."
        )
    if not (path := folders.runs / "rows" / NOTEBOOK / f"{TABLE}.parquet").is_file():
        raise LongtalkError(f"There are no self-chats yet: run {NOTEBOOK} with the same profile.")
    rows = read_rows(path)
    for name in systems:
        if name not in set(rows["condition"]):
            raise unknown(f"system of {NOTEBOOK}", name, rows["condition"].unique())
    made = sorted(set(zip(rows["episode"], rows["session"], strict=True)))
    places = [place for place in made if sessions is None or place[1] in sessions]
    if not places:
        numbers = sorted({number for _, number in made})
        raise LongtalkError(f"Only sessions {numbers} are generated, and `sessions` has none.")
    if n is not None:
        require_count("n_self_chats", n)
        places = sorted(random.Random(seed).sample(places, min(n, len(places))))
    wanted = [(name, *place) for name in systems for place in places]
    chosen = rows.set_index(["condition", "episode", "session"]).loc[wanted].reset_index()
    return chosen.drop(columns="recalled_text", errors="ignore").rename(
        columns={"prompt": "context"}
    )


def about_self_chats(folders: Folders) -> dict[str, Any]:
    """The `sources` and the `note` for `write_sheets`, from the run that made the self-chats."""
    record = parse(folders.figures / NOTEBOOK / "run.json")
    given = record["parameters"]
    return {
        "sources": [label(record["corpora"][0]["name"]), given["model"]],
        "note": f"They are {NOTEBOOK}'s, with at most {given['max_tokens']} tokens in a line.",
    }
