"""How things are counted or spread, where no condition is compared."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from longtalk.report.names import condition_label, label
from longtalk.report.plots.layout import Panels, Width, sample_size, wrap
from longtalk.report.plots.recipes import redrawable
from longtalk.report.style import INK, colour, looks

_COLOUR = colour("history")


@redrawable
def spreads(
    numbers: pd.DataFrame, labels: Mapping[str, str], unit: str, *, width: Width = None
) -> Figure:
    """A histogram of each column in `labels`, whose rows are `unit`."""
    panels = Panels(len(labels), width, 1.7)
    for ax, column in zip(panels.axes, labels, strict=True):
        values = numbers[column]
        sns.histplot(values, discrete=bool(np.ptp(values) < 40), color=_COLOUR, linewidth=0, ax=ax)
        ax.set_ylabel(unit if [ax] in panels.leftmost else "")
        ax.xaxis.set_major_locator(
            MaxNLocator(4 if panels.room > 1.5 else 2, integer=True, min_n_ticks=1)
        )
        ax.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    panels.xlabels(labels.values())
    return panels.finish()


@redrawable
def bars(numbers: pd.DataFrame, xlabels: Mapping[str, str], *, width: Width = None) -> Figure:
    """A mean with its interval for each `band`, in a panel for each metric in `xlabels`."""
    panels, texts = Panels(len(xlabels), width, 1.8, least=1.8), []
    for ax, (metric, xlabel) in zip(panels.axes, xlabels.items(), strict=True):
        rows = numbers[numbers["metric"] == metric]
        places = range(len(rows))
        ax.bar(places, rows["mean"], 0.7, color=_COLOUR, alpha=0.35, linewidth=0)
        ax.vlines(places, rows["low"], rows["high"], _COLOUR, linewidth=0.8)
        ax.plot(places, rows["mean"], "o", color=_COLOUR, markersize=3, clip_on=False)
        ax.set_xticks(places, rows["band"])
        ax.set_ylabel(wrap(label(metric), 1.7))
        texts.append(f"{xlabel}\n{sample_size(rows)} for each bar")
    panels.xlabels(texts)
    return panels.finish()


@redrawable
def counts_above(numbers: pd.DataFrame, threshold: float, *, width: Width = None) -> Figure:
    """How many replies the Select rule and its mirror pick, against the threshold."""
    panels = Panels(1, width, 1.9)
    (ax,) = panels.axes
    for name, look in looks(["selected", "mirror"]).items():
        ax.plot(numbers["threshold"], numbers[name], label=condition_label(name), **look)
    ax.axvline(threshold, color=INK, linestyle=":", linewidth=0.8, label="Threshold in use")
    ax.set(ylabel="Replies", ylim=(0, None))
    ax.legend()
    return panels.finish(xlabel="Threshold on a word's margin (nats)")
