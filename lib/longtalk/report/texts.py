"""Single replies, for reading. They quote the corpus, so are never saved in figures/."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape

import pandas as pd

from longtalk.core.conditions import PLACEBO
from longtalk.errors import LongtalkError, require_count, unknown

_FULL_SHADE = 4.0  # nats


@dataclass(frozen=True)
class Grid:
    """Under each heading, a row of texts."""

    rows: Mapping[str, Sequence[str]]

    def _repr_html_(self) -> str:
        return _table({escape(name): [*map(escape, texts)] for name, texts in self.rows.items()})


@dataclass(frozen=True)
class Examples:
    """Rows side by side with their placebos', as `examples` picks them."""

    table: pd.DataFrame
    """The rows themselves, with their `net`, and the placebo's columns ending in `_placebo`."""

    def _repr_html_(self) -> str:
        return "<hr>".join(_beside_its_placebo(row) for _, row in self.table.iterrows())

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


def _beside_its_placebo(row: pd.Series) -> str:
    sides = _sides(row)
    folded = "<details><summary>Show</summary>{}</details>"
    return _table(
        {
            "Item": [escape(_title(row))],
            "Condition": [escape(row["condition"] + side) for side in sides],
            "Recalled": [escape(row[f"recalled_text{side}"]) for side in sides],
            "Before the target": [escape(row["prompt"].rpartition("\n\n")[2])],
            "Target": [shaded(row["target"], row[f"gains{side}"]) for side in sides],
            "PI": [f"{row[f'pi{side}']:+.3f}" for side in sides],
            "Prompt": [folded.format(escape(row[f"prompt{side}"])) for side in sides],
        }
    )


def shaded(pieces: Sequence[str], gains: Sequence[float]) -> str:
    """Tokens as HTML: blue if recalled text made them likelier, and red if less likely."""
    return "".join(map(_token, pieces, gains))


def _token(piece: str, gain: float) -> str:
    shade = "0,114,178" if gain > 0 else "213,94,0"
    strength = 0.7 * min(abs(gain) / _FULL_SHADE, 1)
    style = f"background:rgba({shade},{strength:.2f})"
    return f'<span style="{style}" title="{gain:+.2f} nats">{escape(piece)}</span>'


def _table(rows: dict[str, list[str]]) -> str:
    """A heading and some cells of HTML in each row. A lone cell spans the others' columns."""
    style = 'style="text-align:left;vertical-align:top;white-space:pre-wrap"'
    columns = max(map(len, rows.values()))
    body = "".join(
        f"<tr><th {style}>{name}</th>"
        + "".join(f'<td colspan="{columns // len(cells)}" {style}>{cell}</td>' for cell in cells)
        + "</tr>"
        for name, cells in rows.items()
    )
    return f'<table class="tex2jax_ignore mathjax_ignore" style="max-width:52em">{body}</table>'
