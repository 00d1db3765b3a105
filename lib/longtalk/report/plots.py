"""What seaborn lacks: panels that fit a paper, and estimates with intervals of our own.

Seaborn's error bars take the replies for independent, so intervals are drawn from the `low` and
`high` that `compare` gives.
"""

import math
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from longtalk.core.conditions import PLACEBO
from longtalk.errors import LongtalkError
from longtalk.report import figures
from longtalk.report.names import are_oracles, heading, label

_NARROWEST_PANEL = 1.3  # inches


def panels(
    count: int = 1, width: str | None = None, height: float = 1.8, **options: Any
) -> tuple[Figure, list[Axes]]:
    """A figure with that many axes, in as many rows as they need.

    width: "column" or "page". By default a column for one panel and a page for more; a notebook's
        `width` parameter overrides it.
    height: of each row, in inches.
    options: for `plt.subplots`, such as `sharey=True`.

    >>> figure, (left, right) = lt.report.plots.panels(2, sharey=True)
    """
    total = figures.inches(figures.chosen_width or width or ("column" if count == 1 else "page"))
    down = math.ceil(count / (total // _NARROWEST_PANEL))
    across = math.ceil(count / down)
    size = total, height * down
    figure, grid = plt.subplots(
        down, across, figsize=size, layout="constrained", squeeze=False, **options
    )
    axes = list(grid.flat)
    for place in range(count, len(axes)):
        axes[place].remove()
        axes[place - across].tick_params(labelbottom=True)
    return figure, axes[:count]


def forest(
    numbers: pd.DataFrame,
    columns: str | None = None,
    xlabel: str = "",
    sharex: bool = True,
    *,
    width: str | None = None,
    value: str = "mean",
    ax: Axes | None = None,
) -> Figure:
    """A line for each `condition`, with its estimate and interval, and its placebo's in grey.

    columns: a column whose values each get a panel.
    value: "mean", with `low` and `high`; or another column, such as "net" with `net_low` and
        `net_high`.
    ax: draw here, in one panel.

    An oracle is a diamond. A tested estimate that is not `significant` is hollow.

    >>> figure = lt.report.plots.forest(lt.compare(rows), value="net")
    """
    numbers = _estimates(numbers, value)
    lines = list(numbers["condition"].str.removesuffix(PLACEBO).unique())
    colours = figures.palette(numbers["condition"])
    groups = list(numbers.groupby(columns, sort=False)) if columns else [("", numbers)]
    height = 0.6 + 0.2 * len(lines)
    axes = [ax] if ax else panels(len(groups), width, height, sharex=sharex, sharey=True)[1]
    for panel, (title, group) in zip(axes, groups, strict=True):
        for row in group.to_dict("records"):
            name, colour = row["condition"], colours[row["condition"]]
            shift = 0.15 if name.endswith(PLACEBO) else -0.15 if name + PLACEBO in colours else 0
            place = lines.index(name.removesuffix(PLACEBO)) + shift
            panel.plot([row["low"], row["high"]], [place, place], color=colour)
            marker, face = "D" if row["oracle"] else "o", colour if row["filled"] else "white"
            panel.plot(row["mean"], place, marker, color=colour, markerfacecolor=face, markersize=4)
        panel.axvline(0, color=figures.INK, linewidth=0.6, zorder=0)
        panel.set_yticks(range(len(lines)), [*map(label, lines)])
        panel.set(ylim=(len(lines) - 0.5, -0.5), title=heading(str(title)))
    figure = axes[0].get_figure(root=True)
    assert isinstance(figure, Figure)
    metrics = numbers["metric"].unique() if "metric" in numbers else []
    if not xlabel and len(metrics) == 1:
        xlabel = "Net " * (value == "net") + heading(metrics[0])
        xlabel += " (nats per token)" * (metrics[0] in ("pi", "net"))
    (axes[0].set_xlabel if len(axes) == 1 else figure.supxlabel)(xlabel)
    return figure


def intervals(
    numbers: pd.DataFrame,
    columns: str = "metric",
    title: str = "",
    sharex: bool = True,
    *,
    width: str | None = None,
) -> Figure:
    """`compare`'s means beside their placebos', as a `forest` with a panel for each metric."""
    several = columns if numbers[columns].nunique() > 1 else None
    figure = forest(numbers, several, sharex=sharex and columns != "metric", width=width)
    figure.suptitle(title)
    return figure


def curves(numbers: pd.DataFrame, x: str, *, value: str = "mean", ax: Axes | None = None) -> Axes:
    """A line along the column `x` for each `condition`, in the band of its intervals.

    `value` and `ax` are as for `forest`. Oracles are dashed, and placebos grey and dotted. Each
    line has a label, for `ax.legend()`.

    >>> history = lt.load_rows("03_context_length", "history")
    >>> lt.report.plots.curves(lt.compare(history, by="budget"), "budget").legend()
    """
    numbers, ax = _estimates(numbers, value), ax or panels()[1][0]
    colours = figures.palette(numbers["condition"])
    for name, own in numbers.groupby("condition", sort=False):
        dashes = ":" if name.endswith(PLACEBO) else "--" if own["oracle"].any() else "-"
        # Matplotlib leaves a label that begins with an underscore out of the legend.
        words = label(name).replace("_", " _", name.startswith("_"))
        ax.plot(own[x], own["mean"], "o" + dashes, color=colours[name], label=words)
        ax.fill_between(own[x], own["low"], own["high"], color=colours[name], alpha=0.15, lw=0)
    return ax


def _estimates(numbers: pd.DataFrame, value: str) -> pd.DataFrame:
    """The rows that have this value, with it as their `mean`, `low` and `high`."""
    ends = [f"{value}_low", f"{value}_high"] if f"{value}_low" in numbers else ["low", "high"]
    if missing := [name for name in ("condition", value, *ends) if name not in numbers]:
        raise LongtalkError(f"The numbers lack the column {missing[0]!r}.")
    if numbers[value].isna().all():
        raise LongtalkError(f"There is nothing to draw: no row has a {value}.")
    # In `compare`'s table, it is the net that was tested, and not the mean.
    tested = "significant" in numbers and (value != "mean" or "net" not in numbers)
    return numbers.assign(
        mean=numbers[value],
        low=numbers[ends[0]],
        high=numbers[ends[1]],
        oracle=are_oracles(numbers).array,
        filled=numbers["significant"] if tested else True,
    ).dropna(subset="mean")
