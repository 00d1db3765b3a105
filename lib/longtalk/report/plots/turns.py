"""The PI of single past turns."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from longtalk.report.names import label
from longtalk.report.plots.layout import Panels, Width
from longtalk.report.plots.recipes import redrawable
from longtalk.report.style import GREY, INK, colour


@redrawable
def turn_gains(numbers: pd.DataFrame, *, width: Width = None) -> Figure:
    """One reply's rows of the turn matrix: its own past beside a stranger's."""
    panels = Panels(2, width, 1.7, sharey=True)
    looks = {"own": ("Own past", colour("history")), "stranger": ("A stranger's past", GREY)}
    for ax, (past, (_, shade)) in zip(panels.axes, looks.items(), strict=True):
        pi = numbers.loc[numbers["past"] == past, "pi"]
        ax.bar(np.arange(1, len(pi) + 1), pi, color=shade, linewidth=0)
        ax.axhline(0, color=INK, linewidth=0.6)
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    panels.titles(title for title, _ in looks.values())
    panels.axes[0].set_ylabel(label("pi"))
    return panels.finish(xlabel="Past turn, oldest first")


@redrawable
def heat_map(cells: pd.DataFrame, *, width: Width = None) -> Figure:
    """Draw `analysis.session_cells`. A dot marks each reply's best turn."""
    replies = list(cells.groupby("position"))
    panels = Panels(1, width or "page", max(1.4, 0.5 + 0.15 * len(replies)))
    ax, reach = panels.axes[0], cells["pi"].abs().max() or 1
    values = np.full((len(replies), (cells["place"] + cells["size"]).max() - 1), np.nan)
    for row, (_, turns) in enumerate(replies):
        values[row, : turns["size"].sum()] = turns["pi"].repeat(turns["size"])
        best = turns.loc[turns["pi"].idxmax()]
        middle = best["place"] + (best["size"] - 1) / 2
        ax.plot(middle, row, "o", color=INK, markeredgecolor="white", markeredgewidth=0.5)
    columns, rows = np.arange(values.shape[1] + 1) + 0.5, np.arange(len(replies) + 1) - 0.5
    mesh = ax.pcolormesh(columns, rows, values, cmap="RdBu", vmin=-reach, vmax=reach)
    for start in cells.groupby("age")["place"].min().iloc[:-1]:
        ax.axvline(start - 0.5, color=INK, linewidth=0.7)
    ax.set_yticks(range(len(replies)), [str(position) for position, _ in replies])
    ax.invert_yaxis()
    ax.set_ylabel("Reply's position")
    panels.figure.colorbar(mesh, label=label("pi"), pad=0.015, aspect=25)
    note = "Lines divide sessions. A dot marks each reply's best turn."
    return panels.finish(note, xlabel="Past utterance")
