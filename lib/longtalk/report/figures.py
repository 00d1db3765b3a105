"""Figures for a paper: one look, one colour for each condition, and their files."""

import io
import warnings
from collections.abc import Callable, Iterable
from functools import cache
from itertools import cycle
from pathlib import Path

import matplotlib as mpl
import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.text import Text

from longtalk.core.conditions import PLACEBO
from longtalk.errors import unknown, warn
from longtalk.report.names import COLOURS, label

GREY, INK = "#8c8c8c", "#222222"
WIDTHS = {"column": 3.3, "page": 6.9}
"""In inches: one column of a paper, and two."""
chosen_width: str | None = None
"""A notebook's `width` parameter, which overrides each figure's own."""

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
        if name in COLOURS and COLOURS[name] not in found.values():
            found[name] = COLOURS[name]
    # Others get the rarer colours, so that they are not mistaken for the usual retrievers.
    shades = list(dict.fromkeys(COLOURS.values()))
    shades = shades[7:] + shades[:7]
    spare = cycle([shade for shade in shades if shade not in found.values()] or shades)
    found |= {name: next(spare) for name in conditions if name not in found}
    return {label(name): shade for name, shade in found.items()} | found


def sample_size(numbers: pd.DataFrame | None, n: int | None, unit: str | None) -> str:
    """`n` if it is given. Else the items among these rows, or the column `n` of these estimates."""
    if n is not None:
        return f"n = {n:,} {unit or 'replies'}"
    if numbers is None:
        return ""
    for item, items in (("reply", "replies"), ("question", "questions")):
        if {"episode", item} <= set(numbers):
            return f"n = {len(numbers[['episode', item]].drop_duplicates()):,} {unit or items}"
    if "n" not in numbers or numbers["n"].isna().all():
        return ""
    ends = sorted({int(numbers["n"].min()), int(numbers["n"].max())})
    return f"n = {' to '.join(f'{end:,}' for end in ends)} {unit or ''}".strip()


def render(figure: Figure, stamp: str, public: Callable[[str], str]) -> dict[str, bytes]:
    """Close a figure, and give its files by suffix. Each text in it goes through `public`."""
    if chosen_width:
        figure.set_figwidth(inches(chosen_width))
    files = {"pdf": io.BytesIO(), "png": io.BytesIO()}
    # Text without hinting is as wide in the PNG as in the PDF, so one layout serves both.
    unhinted = mpl.rc_context({"text.hinting": "none"})
    with unhinted, warnings.catch_warnings(record=True, action="always") as caught:
        figure.set_dpi(200)
        _reword(figure, public)
        figure.draw_without_rendering()
        figure.set_layout_engine("none")
        box = figure.get_tightbbox().padded(0.02)
        about = {"Subject": stamp, "CreationDate": None}
        figure.savefig(files["pdf"], format="pdf", metadata=about, bbox_inches=box)
        about = {"Description": stamp}
        figure.savefig(files["png"], format="png", metadata=about, bbox_inches=box, dpi=200)
    plt.close(figure)
    # Matplotlib warns of each character that it lacks, and not of what to do.
    advice = (
        "No font here has some characters, so the figure shows boxes. Install Noto Sans CJK JP for "
        "Japanese or Symbola for emoji, and delete fontlist-*.json in Matplotlib's cache folder."
    )
    for text in {advice if "Glyph" in str(w.message) else str(w.message) for w in caught}:
        warn(text)
    return {suffix: file.getvalue() for suffix, file in files.items()}


def _reword(figure: Figure, public: Callable[[str], str]) -> None:
    public = cache(public)  # Each text is sought in the whole corpus, and panels repeat theirs.
    # Tick labels are made anew at each drawing, so they are fixed first.
    for axis in figure.findobj(Axis):
        labels = [text.get_text() for text in axis.get_ticklabels()]
        if labels != [*map(public, labels)]:
            axis.set_ticks(axis.get_ticklocs(), [*map(public, labels)])
    for text in figure.findobj(Text):
        text.set_text(public(text.get_text()))
