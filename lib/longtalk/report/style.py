"""One look for every figure, and one colour for each condition."""

import math
import re
from collections.abc import Callable, Iterable
from typing import Any

import seaborn as sns
from matplotlib.colors import to_rgb

from longtalk.core.conditions import PLACEBO
from longtalk.report import fonts
from longtalk.report.names import condition_label, is_oracle, is_placebo, label

__all__ = ["GREY", "INK", "colour", "condition_label", "darker", "label", "looks", "use_style"]

GREY = "#8c8c8c"
INK = "#222222"

# From the colour-blind-safe palettes of Okabe and Ito, and of Paul Tol.
_COLOURS = {
    "random": "#ddcc77",
    "recent": "#56b4e9",
    "bm25": "#e69f00",
    "dense": "#0072b2",
    "hybrid": "#009e73",
    "likelihood": "#cc79a7",
    "bow_oracle": "#d55e00",
    "bertscore_oracle": "#882255",
    "shortlist_oracle": "#661100",
    "pi_oracle": INK,
    "history": "#332288",
    "context": "#117733",
    "selected": "#332288",
    "mirror": GREY,
    "none": "#117733",
    "bm25_content": "#999933",
    "longest": "#ddcc77",
    "chance": GREY,
    "nopast": INK,
    "keynext": "#6699cc",
    "keynext_half_a": "#88ccee",
    "proposed": "#aa4499",
    "proposed_keynext_model": "#cc6677",
    "proposed_keynext_retriever": "#661100",
    "reference_ablation": "#999933",
    "listwise": "#44aa99",
    "listwise_signals": "#117733",
    "episode": "#332288",
    "no_shared": "#88ccee",
    "individual": "#44aa99",
    "accumulation": "#999933",
    "comedy": "#cc6677",
    "rsum": "#882255",
    "copy": "#ddcc77",
    "extractor": "#332288",
    "encoder": "#0072b2",
    "zero_shot": "#ddcc77",
    "no_memory": INK,
    "predicted": "#332288",
    "gold_oracle": "#d55e00",
    "longtalk": "#332288",
    "lm-eval": "#ddcc77",
    "minicons": "#88ccee",
    "evidence": INK,
    "mem0": "#cc79a7",
    "mem0_infer": "#882255",
    "langgraph": "#44aa99",
    "episode_tuned": "#661100",
}
_SPARE = (
    *("#aa4499", "#44aa99", "#661100", "#6699cc", "#999933", "#332288", "#cc6677", "#117733"),
    *sns.husl_palette(24, l=0.55).as_hex(),
)
_DISTINCT = 0.25
"""A distance in RGB beyond which two colours are easily told apart."""
_MARKERS = "os^v<>ph"


def use_style() -> None:
    """Set Matplotlib's defaults, for the whole process, to sizes that suit a paper."""
    sns.set_theme(
        context="paper",
        style="ticks",
        rc={
            "font.family": fonts.families(),
            **dict.fromkeys(("font.size", "axes.labelsize", "axes.titlesize"), 8),
            **dict.fromkeys(("xtick.labelsize", "ytick.labelsize", "legend.fontsize"), 7),
            **dict.fromkeys(("figure.labelsize", "figure.titlesize"), 8),
            **dict.fromkeys(("axes.linewidth", "xtick.major.width", "ytick.major.width"), 0.6),
            **dict.fromkeys(("xtick.major.size", "ytick.major.size"), 2.5),
            "axes.spines.top": False,
            "axes.spines.right": False,
            "legend.frameon": False,
            "lines.linewidth": 1.1,
            "lines.markersize": 3.5,
            "pdf.fonttype": 42,  # embedded TrueType, as publishers require
            "text.parse_math": False,  # a user's `$x$` is text
        },
    )


def colour(condition: str) -> str:
    """Its colour when it is drawn alone."""
    return looks([condition])[condition]["color"]


def looks(conditions: Iterable[str]) -> dict[str, dict[str, Any]]:
    """A line's look for each condition of one figure, no two of them in the same colour.

    Placebos are grey, with their twin's marker. Oracles are dashed, and only they have diamonds.
    """
    conditions = list(dict.fromkeys(conditions))
    real = list(dict.fromkeys(name.removesuffix(PLACEBO) for name in conditions))
    family = {name: re.sub("(_stand_in|_oracle_pool)$", "", name) for name in real}
    bundled = [name for name in real if family[name] in _COLOURS]
    places = {name: list(_COLOURS).index(family[name]) % len(_MARKERS) for name in bundled}
    shades = _apart(real, {name: _COLOURS[family[name]] for name in bundled}, _spare_colour)
    markers = _apart(real, {name: _MARKERS[places[name]] for name in bundled}, _spare_marker)
    return {
        name: {
            "color": GREY if is_placebo(name) else shades[name],
            "linestyle": "--" if is_oracle(name) else "-",
            "marker": "D" if is_oracle(name) else markers[name.removesuffix(PLACEBO)],
        }
        for name in conditions
    }


def darker(shade: str) -> tuple[float, float, float]:
    """For a line that is drawn over a pale bar of the same colour."""
    red, green, blue = to_rgb(shade)
    return 0.75 * red, 0.75 * green, 0.75 * blue


def _apart(
    names: list[str], usual: dict[str, str], spare: Callable[[list[str]], str]
) -> dict[str, str]:
    """Each keeps its usual look unless an earlier one has it. The others get spare ones."""
    found: dict[str, str] = {}
    for name, look in usual.items():
        if look not in found.values():
            found[name] = look
    for name in names:
        if name not in found:
            found[name] = spare(list(found.values()))
    return found


def _spare_marker(taken: list[str]) -> str:
    return min(_MARKERS, key=taken.count)


def _spare_colour(taken: list[str]) -> str:
    """The first spare colour that is distinct from those taken, or else the most distant."""

    def distance(spare: str) -> float:
        return min(
            _DISTINCT, *(math.dist(to_rgb(spare), to_rgb(other)) for other in (GREY, *taken))
        )

    return max(_SPARE, key=distance)
