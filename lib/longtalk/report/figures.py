"""A figure as files, and the sample size that its numbers speak of."""

import io
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.text import Text

from longtalk.errors import LongtalkError, warn
from longtalk.report import style


def figure_of(drawn: object) -> Figure:
    """The figure itself, or that of an `Axes` or a seaborn grid."""
    figure = getattr(drawn, "figure", None)
    if not isinstance(figure, Figure):
        raise LongtalkError(f"Give a Figure, an Axes or a seaborn grid, not {drawn!r:.60}.")
    return figure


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
    if style.chosen_width:
        figure.set_figwidth(style.inches(style.chosen_width))
    files = {"pdf": io.BytesIO(), "png": io.BytesIO()}
    with warnings.catch_warnings(record=True, action="always") as caught:
        _reword(figure, public)
        box: dict[str, Any] = {"bbox_inches": "tight", "pad_inches": 0.02}
        about = {"Subject": stamp, "CreationDate": None}
        figure.savefig(files["pdf"], format="pdf", metadata=about, **box)
        figure.savefig(files["png"], format="png", metadata={"Description": stamp}, dpi=200, **box)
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
