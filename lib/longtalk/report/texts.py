"""Single replies, for reading. They quote the corpus, so are never saved in figures/."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from longtalk.core.conditions import PLACEBO
from longtalk.errors import LongtalkError, require_count, unknown
from longtalk.report.page import TEMPLATES

_HTML: Any = TEMPLATES.get_template("texts.html").module


@dataclass(frozen=True)
class Grid:
    """Under each heading, a row of texts."""

    rows: Mapping[str, Sequence[str]]

    def _repr_html_(self) -> str:
        return str(_HTML.grid(self.rows))


@dataclass(frozen=True)
class Examples:
    """Rows side by side with their placebos', as `examples` picks them."""

    table: pd.DataFrame
    """The rows themselves, with their `net`, and the placebo's columns ending in `_placebo`."""

    def _repr_html_(self) -> str:
        rows = (row for _, row in self.table.iterrows())
        return "<hr>".join(_HTML.example(_title(row), row, _sides(row)) for row in rows)

    def __repr__(self) -> str:
        return "\n\n".join(
            f"=== {_title(row)} ===\n"
            + "\n--- placebo ---\n".join(
                row[f"prompt{side}"] + "".join(row["target"]) for side in _sides(row)
            )
            for _, row in self.table.iterrows()
        )


def examples(rows: pd.DataFrame, condition: str, n: int = 3, *, hurt: bool = False) -> Examples:
    """The `n` items that a condition helped most, net of its placebo; or that it `hurt` most.

    Each shows the recalled text, the target with its tokens shaded by their gain, and the real
    and the placebo prompt. `rows` are from `measure`, or from `runs/<profile>/rows/<notebook>/`.

    >>> lt.examples(rows, "bm25", hurt=True)
    """
    require_count("n", n)
    if "prompt" not in rows:
        raise LongtalkError(
            "These rows hold no text. Use those that lt.measure returns, or those saved under "
            "runs/; the ones under figures/ have only ids and scores."
        )
    if condition not in set(rows["condition"]):
        raise unknown("condition", condition, rows["condition"].unique())
    own, twin = (rows[rows["condition"] == name] for name in (condition, condition + PLACEBO))
    if len(twin):
        keys = list(rows.columns.intersection(["episode", "reply", "question", "budget"]))
        twin = twin.drop_duplicates(keys)[[*keys, "pi", "gains", "recalled_text", "prompt"]]
        own = own.drop_duplicates(keys).merge(twin, on=keys, suffixes=("", PLACEBO))
    own = own.assign(net=own["pi"] - own.get(f"pi{PLACEBO}", 0))
    return Examples(own.sort_values("net", ascending=hurt, kind="stable").head(n))


def _sides(row: pd.Series) -> list[str]:
    return ["", PLACEBO] if f"pi{PLACEBO}" in row else [""]


def _title(row: pd.Series) -> str:
    item = f"reply {row['reply']}" if "reply" in row else f"question {row['question']}"
    gain = "PI less the placebo's" if PLACEBO in _sides(row) else "PI"
    return f"{row['episode']}, {item}: {gain} {row['net']:+.3f} nats per token"


def shaded(pieces: Sequence[str], gains: Sequence[float]) -> str:
    """Tokens as HTML: blue if recalled text made them likelier, and red if less likely."""
    return str(_HTML.shaded(pieces, gains))
