"""How things are counted or spread, where no condition is compared."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from longtalk.report.plots.recipes import redrawable
from longtalk.report.style import INK, colour, label, line, panels, sample_size

_COLOUR = colour("history")


@redrawable
def spreads(numbers: pd.DataFrame, labels: Mapping[str, str], unit: str) -> Figure:
    """A histogram of each column in `labels`, whose rows are `unit`."""
    figure, grid = panels(1, len(labels), 1.9)
    for ax, (column, text) in zip(grid.flat, labels.items(), strict=True):
        values = numbers[column]
        sns.histplot(values, discrete=bool(np.ptp(values) < 40), color=_COLOUR, linewidth=0, ax=ax)
        ax.set(xlabel=text, ylabel="")
        ax.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        ax.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    grid[0, 0].set_ylabel(unit)
    return figure


@redrawable
def bars(numbers: pd.DataFrame, xlabels: Mapping[str, str]) -> Figure:
    """A mean with its interval for each `band`, in a panel for each metric in `xlabels`."""
    figure, grid = panels(1, len(xlabels), 2.0)
    for ax, (metric, xlabel) in zip(grid.flat, xlabels.items(), strict=True):
        rows = numbers[numbers["metric"] == metric]
        ax.bar(range(len(rows)), rows["mean"], 0.7, color=_COLOUR, alpha=0.75, linewidth=0)
        ax.vlines(range(len(rows)), rows["low"], rows["high"], INK, linewidth=0.7)
        ax.set_xticks(range(len(rows)), rows["band"])
        ax.set(xlabel=f"{xlabel}\n{sample_size(rows)} for each bar", ylabel=label(metric))
    return figure


@redrawable
def counts_above(numbers: pd.DataFrame, threshold: float) -> Figure:
    """How many replies the Select rule and its mirror pick, against the threshold."""
    figure, grid = panels(1, 1, 2.1)
    ax = grid[0, 0]
    for condition in ("selected", "mirror"):
        ax.plot(numbers["threshold"], numbers[condition], label=condition, **line(condition))
    ax.axvline(threshold, color=INK, linestyle=":", linewidth=0.8, label="threshold in use")
    ax.set(xlabel="Threshold on a word's margin (nats)", ylabel="Replies", ylim=(0, None))
    ax.legend()
    return figure
