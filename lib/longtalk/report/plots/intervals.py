"""Means with their intervals."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke

from longtalk.report.plots.recipes import redrawable
from longtalk.report.style import (
    GREY,
    INK,
    colour,
    is_oracle,
    is_placebo,
    label,
    legend_above,
    line,
    panels,
    sample_size,
)

_HALO = [withStroke(linewidth=1.5, foreground="white")]  # so that a whisker shows on a dark bar


@redrawable
def intervals(
    numbers: pd.DataFrame, columns: str = "metric", title: str = "", sharex: bool = True
) -> Figure:
    """A bar for each condition above its placebo's, in a panel for each value of `columns`."""
    names = [name for name in numbers["condition"].unique() if not is_placebo(name)]
    groups = list(numbers.groupby(columns, sort=False))
    twins = any(map(is_placebo, numbers["condition"]))
    uneven = "n" in numbers and numbers["n"].nunique() > 1
    height = (1.1 if uneven else 0.8) + len(names) * (0.27 if twins else 0.2)
    figure, grid = panels(
        1, len(groups), height, sharey=True, sharex=sharex and columns != "metric"
    )
    for ax, (key, group) in zip(grid.flat, groups, strict=True):
        for row in group.itertuples():
            place = names.index(row.condition.removesuffix("_placebo"))
            paired = f"{names[place]}_placebo" in numbers["condition"].array
            shift = (0.19 if is_placebo(row.condition) else -0.19) if paired else 0
            _bar(ax, row, place + shift, 0.36 if twins else 0.6)
        for place, name in enumerate(names):
            if name not in group.dropna(subset="mean")["condition"].array:
                ax.text(0, place, " n/a", va="center", color=GREY, size=7)
        ax.axvline(0, color=INK, linewidth=0.6)
        ax.set_xlabel(_xlabel(group, with_n=uneven and "n = " not in str(key)))
        ax.locator_params("x", nbins=5, steps=[1, 2, 5, 10])  # or long labels run together
        ax.spines["left"].set_visible(False)
        ax.tick_params(left=False)
        if columns != "metric":
            ax.set_title(str(key), loc="left", fontweight="bold")
    grid[0, 0].set_yticks(range(len(names)), names)
    grid[0, 0].set_ylim(len(names) - 0.4, -0.6)
    if title:
        figure.suptitle(title, fontweight="bold", wrap=True)
    if twins:
        figure.legend(handles=[Patch(color=GREY, label="placebo")], loc="outside upper right")
    return figure


def _xlabel(rows: pd.DataFrame, with_n: bool) -> str:
    metric = rows["metric"].iloc[0]
    lines = [label(metric), sample_size(rows)] if with_n else [label(metric)]
    if metric in ("share", "net_share") and rows["low"].isna().all():
        lines.append("No intervals: the oracle's gain may be 0")
    return "\n".join(lines)


def _bar(ax: Axes, row: pd.Series, place: float, thickness: float) -> None:
    hatch = "/////" if is_oracle(row.condition) else None
    shade = colour(row.condition)
    ax.barh(place, row.mean, thickness, linewidth=0, color=shade, edgecolor="white", hatch=hatch)
    ax.plot([row.low, row.high], [place, place], color=INK, linewidth=0.7, path_effects=_HALO)


@redrawable
def scatter(numbers: pd.DataFrame, x: str, y: str, columns: str | None = None) -> Figure:
    """Each condition's mean on one metric against its mean on another; a panel per `columns`."""
    groups = list(numbers.groupby(columns, sort=False)) if columns else [("", numbers)]
    figure, grid = panels(1, len(groups), 2.5, sharey=True)
    for ax, (key, group) in zip(grid.flat, groups, strict=True):
        across, up = (group[group["metric"] == m].set_index("condition") for m in (x, y))
        for name in across.index.intersection(up.index):
            a, b, look = across.loc[name], up.loc[name], line(name) | {"linestyle": "none"}
            ax.plot([a["low"], a["high"]], [b["mean"]] * 2, color=look["color"], linewidth=0.8)
            ax.plot([a["mean"]] * 2, [b["low"], b["high"]], color=look["color"], linewidth=0.8)
            ax.plot(a["mean"], b["mean"], label=name, markersize=5, **look)
        if y == "net":
            ax.axhline(0, color=INK, linewidth=0.5, zorder=0)
        uneven = "n" in group and sample_size(across) != sample_size(up)
        ax.set_xlabel(f"{label(x)}\n{sample_size(across)}" if uneven else label(x))
        if uneven:
            ax.set_ylabel(f"{label(y)}\n{sample_size(up)}")
        elif ax is grid[0, 0]:
            ax.set_ylabel(label(y))
        ax.set_title(str(key), loc="left", fontweight="bold")
    legend_above(figure, list(grid.flat), 3 if len(groups) == 1 else 4)
    return figure
