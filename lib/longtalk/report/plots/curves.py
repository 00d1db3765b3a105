"""Means against a budget, a cut-off or a band."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from longtalk.core.conditions import PLACEBO
from longtalk.report.findings import interval
from longtalk.report.names import condition_label, is_placebo
from longtalk.report.plots.layout import (
    Panels,
    Width,
    axis_label,
    groups_of,
    is_net,
    length,
    oracle_note,
    title_of,
    wrap,
)
from longtalk.report.plots.recipes import redrawable
from longtalk.report.style import GREY, INK, looks

_HOLLOW: dict[str, Any] = {"linestyle": "none", "mfc": "white", "mew": 0.7, "markersize": 5}
Groups = list[tuple[Any, pd.DataFrame]]


@redrawable
def curves(
    numbers: pd.DataFrame,
    x: str,
    xlabel: str | Mapping[str, str],
    *,
    columns: str | None = None,
    log: bool = False,
    sharey: bool = True,
    width: Width = None,
) -> Figure:
    """A line for each condition, a row of panels for each metric, and a column for each `columns`.

    `columns="retriever"` sets each condition beside its placebo. `xlabel` may differ by column.
    Points at which most replies are `limited`, by their past, session or window, are hollow.
    A panel that would hold a single point is given in words, under the others.
    """
    real = [name for name in numbers["condition"].unique() if not is_placebo(name)]
    look = looks(numbers["condition"])
    if numbers["mean"].notna().any():
        numbers = numbers.dropna(subset="mean")
    absent = [condition_label(name) for name in real if name not in set(numbers["condition"])]
    if columns == "retriever":
        numbers = numbers.assign(retriever=numbers["condition"].str.removesuffix(PLACEBO))
    groups, in_words = _without_lone_points(groups_of(numbers, columns), x, columns)
    numbers = pd.concat(group for _, group in groups)
    metrics = dict(groups_of(numbers, "metric"))
    tall = 1.85 if len(metrics) == 1 else 1.5
    panels = Panels(len(groups), width, tall, stacked=len(metrics))
    for stack, (_, group) in zip(panels.stacks, groups, strict=True):
        places = _places(list((numbers if isinstance(xlabel, str) else group)[x].unique()), log)
        for ax, first, (metric, whole) in zip(
            stack, panels.stacks[0], metrics.items(), strict=True
        ):
            _panel(ax, group[group["metric"] == metric], x, places, look)
            _x_axis(ax, places, panels.room - 0.25 * (not sharey), log)
            if metric == "pi" or is_net(whole):
                ax.axhline(0, color=INK, linewidth=0.5, zorder=0)
            if sharey and ax is not first:
                ax.sharey(first)
                ax.autoscale(axis="y")
            if stack in panels.leftmost:
                ax.set_ylabel(wrap(axis_label(whole), tall - 0.1))
            ax.tick_params(labelleft=stack in panels.leftmost or not sharey)
            ax.tick_params(labelbottom=ax is stack[-1])
    panels.titles(title_of(key, columns) for key, _ in groups)
    panels.legend(_entries(groups, look, titled=columns == "retriever"))
    if not isinstance(xlabel, str):
        panels.xlabels(xlabel[str(key)] for key, _ in groups)
    return panels.finish(
        "Hollow: most replies cannot fill the budget." * bool(len(_limited(numbers))),
        oracle_note(numbers["condition"]),
        f"No value for {'; '.join(absent)}." * bool(absent),
        *in_words,
        xlabel=xlabel if isinstance(xlabel, str) else "",
    )


def _without_lone_points(groups: Groups, x: str, columns: str | None) -> tuple[Groups, list[str]]:
    """The groups that make a curve, and a sentence for each of the others."""
    lone = {
        key: group
        for key, group in groups
        if group[x].nunique() == 1 and group["metric"].nunique() == 1
    }
    if len(lone) == len(groups):
        return groups, []

    def value(row: pd.Series) -> str:
        name = condition_label(row["condition"])
        if columns == "retriever":
            name = "placebo" * is_placebo(row["condition"])
        return f"{name} {interval(row)}".strip()

    return [(key, group) for key, group in groups if key not in lone], [
        f"{title_of(key, columns)} has one point, at {_tick(group[x].iloc[0])}: "
        f"{'; '.join(value(row) for _, row in group.iterrows())}."
        for key, group in lone.items()
    ]


def _entries(groups: Groups, look: dict[str, Any], titled: bool) -> list[tuple[Artist, str]]:
    """The legend: from the highest line to the lowest, and then the placebos."""
    numbers = pd.concat(group for _, group in groups)
    first = numbers[numbers["metric"] == numbers["metric"].iloc[0]]
    heights = first.groupby("condition")["mean"].mean().reindex(numbers["condition"].unique())
    order = sorted(heights.sort_values(ascending=False, kind="stable").index, key=is_placebo)
    # Grey lines need names of their own only where a panel has several.
    several = any(sum(map(is_placebo, group["condition"].unique())) > 1 for _, group in groups)
    named = [name for name in order if (several if is_placebo(name) else not titled)]
    entries: list[tuple[Artist, str]] = [
        (Line2D([], [], **look[name]), condition_label(name)) for name in named
    ]
    if not several and any(map(is_placebo, order)):
        entries.append((Line2D([], [], color=GREY), "Placebo"))
    return entries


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


def _x_axis(ax: Axes, places: dict, room: float, log: bool) -> None:
    """A tick at each point. Where their names would run together, they stand upright."""
    low, high = min(places.values()), max(places.values())
    margin = 0.09 * (high - low) or 1
    if log or len(places) <= 10 or any(isinstance(tick, str) for tick in places):
        names, at = [_tick(tick) for tick in places], np.array(list(places.values()))
        widths = np.array([length(name, 7) for name in names])
        gaps = np.diff(at) * room / (high - low + 2 * margin)
        crowded = (gaps < (widths[:-1] + widths[1:]) / 2).any()
        ax.set_xticks(at, names, rotation=90 if crowded else 0)
    ax.set_xlim(low - margin, high + margin)


def _panel(ax: Axes, numbers: pd.DataFrame, x: str, places: dict, looks: dict[str, Any]) -> None:
    conditions = groups_of(numbers, "condition")
    reach = max(places.values()) - min(places.values()) or 10
    spread = min(0.02, 0.09 / max(1, len(conditions))) * reach
    for index, (condition, rows) in enumerate(conditions):
        # Side by side, so that the intervals do not hide one another.
        rows = rows.assign(at=rows[x].map(places) + spread * (index - (len(conditions) - 1) / 2))
        rows, look = rows.sort_values("at"), looks[condition]
        ax.plot(rows["at"], rows["mean"], zorder=2 if is_placebo(condition) else 3, **look)
        ax.vlines(rows["at"], rows["low"], rows["high"], look["color"], linewidth=0.6)
        if len(hollow := _limited(rows)):
            ax.plot(hollow["at"], hollow["mean"], zorder=4, **look | _HOLLOW)


def _limited(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["limited"] > 0.5] if "limited" in rows else rows[:0]
