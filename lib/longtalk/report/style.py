"""One look for every figure, and one colour for each condition."""

from collections.abc import Iterable
from itertools import cycle
from pathlib import Path

import matplotlib as mpl
from matplotlib.font_manager import fontManager

from longtalk.core.conditions import PLACEBO
from longtalk.errors import unknown
from longtalk.report.names import label

GREY, INK = "#8c8c8c", "#222222"
WIDTHS = {"column": 3.3, "page": 6.9}
"""In inches: one column of a paper, and two."""
chosen_width: str | None = None
"""A notebook's `width` parameter, which overrides each figure's own."""

# From the colour-blind-safe palettes of Okabe and Ito, and of Paul Tol. Conditions that share a
# colour are seldom in one figure.
_CONDITIONS_BY_COLOUR = {
    "#ddcc77": "random copy zero_shot",
    "#56b4e9": "recent no_shared",
    "#e69f00": "bm25",
    "#0072b2": "dense encoder",
    "#009e73": "hybrid",
    "#cc79a7": "likelihood mem0",
    "#d55e00": "bow_oracle gold_oracle",
    "#aa4499": "proposed",
    "#44aa99": "langgraph individual",
    "#661100": "shortlist_oracle episode_tuned proposed_keynext_retriever",
    "#6699cc": "keynext",
    "#999933": "bm25_content accumulation reference_ablation",
    "#332288": "history episode predicted extractor",
    "#cc6677": "comedy longest proposed_keynext_model",
    "#117733": "none context listwise_signals",
    "#882255": "bertscore_oracle rsum mem0_infer",
    INK: "pi_oracle evidence nopast no_memory",
}
_COLOURS = {name: shade for shade, own in _CONDITIONS_BY_COLOUR.items() for name in own.split()}
# For Japanese and emoji. Matplotlib cannot draw the fonts whose emoji are coloured pictures.
_FALLBACK_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans JP", "IPAexGothic", "IPAGothic", "Hiragino Sans"),
    *("Yu Gothic", "Meiryo", "Arial Unicode MS", "Noto Emoji", "Symbola", "Segoe UI Emoji"),
)


def use_style() -> None:
    """Apply `paper.mplstyle`, but for the settings that the user has changed."""
    sheet = Path(__file__).with_name("paper.mplstyle")
    fonts = [name for name in _FALLBACK_FONTS if name in fontManager.get_font_names()]
    style = {**mpl.rc_params_from_file(sheet, use_default_template=False)}
    style["font.family"] = ["sans-serif", *fonts]
    mpl.rcParams.update(
        {k: v for k, v in style.items() if mpl.rcParams[k] == mpl.rcParamsDefault[k]}
    )


def inches(width: str) -> float:
    """The inches of "column" or "page"."""
    if width not in WIDTHS:
        raise unknown("width", width, WIDTHS)
    return WIDTHS[width]


def palette(conditions: Iterable[str]) -> dict[str, str]:
    """A different colour for each of one figure's conditions, and grey for placebos.

    Both a condition's name and its `label` are keys, so seaborn's `hue` may hold either.
    """
    conditions = list(dict.fromkeys(conditions))
    found = {name: GREY for name in conditions if name.endswith(PLACEBO)}
    for name in conditions:
        if name in _COLOURS and _COLOURS[name] not in found.values():
            found[name] = _COLOURS[name]
    # Others get the rarer colours, so that they are not mistaken for the usual retrievers.
    shades = [*_CONDITIONS_BY_COLOUR][7:] + [*_CONDITIONS_BY_COLOUR][:7]
    spare = cycle([shade for shade in shades if shade not in found.values()] or shades)
    found |= {name: next(spare) for name in conditions if name not in found}
    return {label(name): shade for name, shade in found.items()} | found
