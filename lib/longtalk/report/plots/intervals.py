"""Means with their intervals."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from longtalk.core.conditions import PLACEBO
from longtalk.report.names import is_oracle, is_placebo
from longtalk.report.plots.layout import (
    Panels,
    Width,
    axis_label,
    groups_of,
    height,
    oracle_note,
    sample_size,
    title_of,
    wrap,
)
from longtalk.report.plots.recipes import redrawable
from longtalk.report.style import GREY, INK, darker, looks


@redrawable
def intervals(
    numbers: pd.DataFrame,
    columns: str = "metric",
    title: str = "",
    sharex: bool = True,
    *,
    width: Width = None,
) -> Figure:
    """A bar for each condition above its placebo's, in a panel for each value of `columns`."""
    names = list(numbers["condition"].str.removesuffix(PLACEBO).unique())
    groups, look = groups_of(numbers, columns), looks(numbers["condition"])
    twins = any(map(is_placebo, look))
    shared = sharex and columns != "metric"
    panels = Panels(
        len(groups), width, 0.27 if twins else 0.2, least=0.95, names=names, sharex=shared
    )
    for ax, (_, group) in zip(panels.axes, groups, strict=True):
        for row in group.itertuples():
            place = names.index(row.condition.removesuffix(PLACEBO))
            paired = names[place] + PLACEBO in look
            shift = (0.2 if is_placebo(row.condition) else -0.2) if paired else 0
            _bar(ax, row, place + shift, 0.38 if twins else 0.62, look[row.condition]["color"])
        drawn = set(group.dropna(subset="mean")["condition"])
        for place, name in enumerate(names):
            if name not in drawn:
                ax.text(0, place, " n/a", va="center", color=GREY, size=7)
        ax.axvline(0, color=INK, linewidth=0.6, zorder=1)
    uneven = "n" in numbers and numbers["n"].nunique() > 1
    panels.xlabels(_xlabel(group, uneven and "n = " not in str(key)) for key, group in groups)
    if columns != "metric":
        panels.titles(title_of(key, columns) for key, _ in groups)
    if title:
        # Matplotlib's own wrapping would read a `$` as the start of a formula.
        title = wrap(title, panels.width - 0.2, 9)
        panels.figure.suptitle(title, size=9)
        panels.grow(height([title]))
    return panels.finish("Outlined: the placebo of the bar above it." * twins, oracle_note(names))


def _xlabel(rows: pd.DataFrame, with_n: bool) -> str:
    lines = [axis_label(rows), sample_size(rows)] if with_n else [axis_label(rows)]
    if rows["metric"].iloc[0] in ("share", "net_share") and rows["low"].isna().all():
        lines.append("No intervals: the oracle's gain may be 0")
    return "\n".join(lines)


def _bar(ax: Axes, row: Any, place: float, thickness: float, shade: str) -> None:
    """The bar is pale, and a point marks its end, so that the shortest shows over its interval."""
    placebo, ink = is_placebo(row.condition), darker(shade)
    face = "none" if placebo else (shade, 0.4)
    ax.barh(place, row.mean, thickness, facecolor=face, edgecolor=shade, linewidth=0.4 * placebo)
    ax.plot([row.low, row.high], [place, place], color=ink, linewidth=0.7)
    marker = "D" if is_oracle(row.condition) else "o"
    ax.plot(row.mean, place, marker, color=ink, markersize=2.8, clip_on=False)
