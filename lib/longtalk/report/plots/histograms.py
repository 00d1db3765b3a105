"""PI histograms, each beside its placebo."""

import math

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from longtalk.report.plots.recipes import redrawable
from longtalk.report.style import GREY, INK, colour, is_oracle, is_placebo, label, panels


@redrawable
def histograms(numbers: pd.DataFrame, by: str | None = None) -> Figure:
    """Draw `analysis.histogram`'s bins, a panel for each condition and value of `by`."""
    names = [name for name in numbers["condition"].unique() if not is_placebo(name)]
    if by:
        groups = list(numbers.groupby(by, sort=False))
        cells = [(f"{name}, {key}", name, group) for name in names for key, group in groups]
    else:
        cells = [(name, name, numbers) for name in names]
    across = 4 if by else 2 if len(cells) == 4 else 3
    across = min(across, len(cells))
    down = math.ceil(len(cells) / across)
    figure, grid = panels(down, across, 1.7 + 0.35 / down, sharex=True, sharey=True)
    for ax, (title, name, group) in zip(grid.flat, cells, strict=False):
        _panel(ax, name, group)
        ax.set_title(title, loc="left", fontweight="bold")
    for index in range(len(cells), grid.size):
        grid.flat[index].remove()
        grid.flat[index - across].tick_params(labelbottom=True)
    grid[0, 0].set_ylim(0, 1.5 * numbers["share"].max())  # room for the legends
    grid[0, 0].yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    figure.supxlabel(f"{label('pi')}\nDotted lines are medians; the end bins hold the tails")
    figure.supylabel("Share of replies")
    return figure


def _panel(ax: Axes, name: str, numbers: pd.DataFrame) -> None:
    ax.axvline(0, ymax=0.72, color=INK, linewidth=0.5)
    for condition, who in ((name, "own"), (f"{name}_placebo", "placebo")):
        bins = numbers[numbers["condition"] == condition]
        if bins.empty:
            continue
        median, positive = bins.iloc[0][["median", "positive"]]
        edges = [*bins["left"], bins["right"].iloc[-1]]
        text = f"{who}: {median:z.3f}, {positive:.0%}".replace("-", "−")
        if who == "own":
            hatch = "////" if is_oracle(name) else None
            patch = ax.stairs(bins["share"], edges, fill=True, linewidth=0, label=text)
            patch.set(facecolor=colour(name), edgecolor="white", alpha=0.8, hatch=hatch)
        else:
            ax.stairs(bins["share"], edges, color=GREY, linewidth=1.2, label=text)
        ax.axvline(median, ymax=0.72, color=colour(condition), linestyle=":", linewidth=1.2)
    ax.legend(
        title="median, share above 0",
        loc="upper right",
        alignment="right",
        fontsize=6.5,
        title_fontsize=6.5,
        handlelength=1,
        labelspacing=0.15,
        borderaxespad=0,
        borderpad=0,
    )
