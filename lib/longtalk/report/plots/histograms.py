"""PI histograms, each beside its placebo."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from longtalk.core.conditions import PLACEBO
from longtalk.report.names import condition_label, is_placebo, label
from longtalk.report.plots.layout import Panels, Width, groups_of, title_of
from longtalk.report.plots.recipes import redrawable
from longtalk.report.style import GREY, INK, looks


@redrawable
def histograms(numbers: pd.DataFrame, by: str | None = None, *, width: Width = None) -> Figure:
    """Draw `analysis.histogram`'s bins, a panel for each condition and value of `by`.

    They are of PI, unless a `metric` column says otherwise.
    """
    names = [name for name in numbers["condition"].unique() if not is_placebo(name)]
    groups, look = groups_of(numbers, by), looks(names)
    cells = [(name, key, group) for name in names for key, group in groups]
    # With `by`, an even number across keeps a condition's two groups side by side.
    least = 1.3 if width == "column" else 1.5 if by else 2
    panels = Panels(len(cells), width, 1.5, least=least, sharex=True, sharey=True)
    for ax, (name, _, group) in zip(panels.axes, cells, strict=True):
        _panel(ax, name, group, look[name]["color"])
    panels.titles(
        condition_label(name) + (f"\n{title_of(key, by)}" if by else "") for name, key, _ in cells
    )
    panels.axes[0].set_ylim(0, 1.5 * numbers["share"].max())  # room for the legends
    panels.axes[0].yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    for (ax,) in panels.leftmost:
        ax.set_ylabel("Share of replies")
    metric = numbers["metric"].iloc[0] if "metric" in numbers else "pi"
    return panels.finish(
        "Dotted lines: medians. The end bins hold the tails.", xlabel=label(metric)
    )


def _panel(ax: Axes, name: str, numbers: pd.DataFrame, shade: str) -> None:
    ax.axvline(0, ymax=0.68, color=INK, linewidth=0.5)
    paired = name + PLACEBO in set(numbers["condition"])
    for condition, who in ((name, "Own: " * paired), (name + PLACEBO, "Placebo: ")):
        bins = numbers[numbers["condition"] == condition]
        if bins.empty:
            continue
        median, positive = bins.iloc[0][["median", "positive"]]
        edges = [*bins["left"], bins["right"].iloc[-1]]
        text = f"{who}{median:z.3f}, {positive:.0%}".replace("-", "−")
        look: dict[str, Any] = {"color": shade, "fill": True, "linewidth": 0, "alpha": 0.7}
        if is_placebo(condition):
            look = {"color": GREY, "linewidth": 1.2}
        ax.stairs(bins["share"], edges, label=text, **look)
        ax.axvline(median, ymax=0.68, color=look["color"], linestyle=":", linewidth=1.2)
    if not ax.patches:
        return
    ax.legend(
        title="Median, share above 0",
        loc="upper right",
        alignment="right",
        fontsize=6,
        title_fontsize=6,
        handlelength=0.8,
        handletextpad=0.4,
        labelspacing=0.15,
        borderaxespad=0,
        borderpad=0,
    )
