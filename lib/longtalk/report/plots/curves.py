"""Means against a budget, a cut-off or a band."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from longtalk.report.plots.recipes import redrawable
from longtalk.report.style import INK, is_placebo, label, legend_above, line, panels

_HOLLOW: dict[str, Any] = {"linestyle": "none", "mfc": "white", "mew": 0.7, "markersize": 5.5}


@redrawable
def curves(
    numbers: pd.DataFrame,
    x: str,
    xlabel: str | Mapping[str, str],
    *,
    columns: str | None = None,
    log: bool = False,
    sharey: bool = True,
) -> Figure:
    """A line for each condition, a row of panels for each metric, and a column for each `columns`.

    `columns="retriever"` sets each condition beside its placebo. `xlabel` may differ by column.
    Points at which most replies are `limited`, by their past, session or window, are hollow.
    """
    if columns == "retriever":
        numbers = numbers.assign(retriever=numbers["condition"].str.removesuffix("_placebo"))
    metrics = list(numbers["metric"].unique())
    groups = list(numbers.groupby(columns, sort=False)) if columns else [("", numbers)]
    one_scale = isinstance(xlabel, str)
    height = 1.55 + 0.75 / len(metrics)
    figure, grid = panels(
        len(metrics), len(groups), height, sharex="col", sharey="row" if sharey else False
    )
    for axes, (key, group) in zip(grid.T, groups, strict=True):
        ticks = list(numbers[x].unique() if one_scale else group[x].unique())
        places = _places(ticks, log)
        for ax, metric in zip(axes, metrics, strict=True):
            _panel(ax, group[group["metric"] == metric], x, places)
            if metric == "pi":
                ax.axhline(0, color=INK, linewidth=0.5, zorder=0)
        if len(ticks) <= 10:
            axes[-1].set_xticks(list(places.values()), [_tick(tick) for tick in places])
        low, high = min(places.values()), max(places.values())
        margin = 0.09 * (high - low) or 1
        axes[-1].set_xlim(low - margin, high + margin)
        axes[0].set_title(str(key), loc="left", fontweight="bold")
        if not isinstance(xlabel, str):
            axes[-1].set_xlabel(xlabel[str(key)])
    for ax, metric in zip(grid[:, 0], metrics, strict=True):
        ax.set_ylabel(label(metric))
    if isinstance(xlabel, str):
        grid[-1, 0].set_xlabel(xlabel) if len(groups) == 1 else figure.supxlabel(xlabel)
    hollow = Line2D([], [], color=INK, marker="o", **_HOLLOW)
    hollow.set_label("hollow: most replies cannot fill the budget")
    last = [hollow] if len(_limited(numbers)) else []
    legend_above(figure, list(grid.flat), 6 if len(groups) > 1 else 2 if last else 3, last)
    return figure


def _places(ticks: list, log: bool) -> dict:
    if any(isinstance(tick, str) for tick in ticks):
        return {tick: place for place, tick in enumerate(ticks)}
    # On a logarithmic axis, zero stands one doubling before the rest.
    least = min((tick for tick in ticks if tick > 0), default=2)
    return {tick: np.log2(max(tick, least / 2)) if log else tick for tick in sorted(ticks)}


def _tick(tick: str | float) -> str:
    if isinstance(tick, str):
        return tick
    return f"{tick // 1024:g}K" if tick >= 1024 and tick % 1024 == 0 else f"{tick:g}"


def _panel(ax: Axes, numbers: pd.DataFrame, x: str, places: dict) -> None:
    conditions = list(numbers.groupby("condition", sort=False))
    spread = 0.04 * (max(places.values()) - min(places.values())) / max(2, len(conditions))
    for index, (condition, rows) in enumerate(conditions):
        # Side by side, so that the intervals do not hide one another.
        rows = rows.assign(at=rows[x].map(places) + spread * (index - (len(conditions) - 1) / 2))
        rows, look = rows.sort_values("at"), line(condition)
        name = "placebo" if is_placebo(condition) else condition
        ax.plot(rows["at"], rows["mean"], label=name, zorder=2 if name == "placebo" else 3, **look)
        ax.vlines(rows["at"], rows["low"], rows["high"], look["color"], linewidth=0.6)
        if len(hollow := _limited(rows)):
            ax.plot(
                hollow["at"],
                hollow["mean"],
                zorder=4,
                color=look["color"],
                marker=look["marker"],
                **_HOLLOW,
            )


def _limited(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["limited"] > 0.5] if "limited" in rows else rows[:0]
