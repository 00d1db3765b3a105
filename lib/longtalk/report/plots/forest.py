"""Estimates that are tested against 0, each as a point with its interval."""

import pandas as pd
from matplotlib.figure import Figure

from longtalk.core.jackknife import ALPHA
from longtalk.report.names import is_oracle, is_placebo
from longtalk.report.plots.layout import (
    Panels,
    Width,
    axis_label,
    groups_of,
    oracle_note,
    sample_size,
    title_of,
)
from longtalk.report.plots.recipes import redrawable
from longtalk.report.style import GREY, INK, looks

UNDECIDED = f"Hollow: not shown to differ from 0 (Holm-corrected p ≥ {ALPHA})."


@redrawable
def forest(
    numbers: pd.DataFrame,
    columns: str | None = None,
    xlabel: str = "",
    sharex: bool = True,
    *,
    width: Width = None,
) -> Figure:
    """A line for each `condition`, with its `mean`, `low` and `high`; a panel for each `columns`.

    Where the numbers say what is `significant`, a point that is not is hollow.
    """
    # A placebo has no net of its own, so takes no line.
    numbers = numbers[numbers["mean"].notna() | ~numbers["condition"].map(is_placebo)]
    names, groups = list(numbers["condition"].unique()), groups_of(numbers, columns)
    panels, look = (
        Panels(len(groups), width, 0.19, least=0.95, names=names, sharex=sharex),
        looks(names),
    )
    for ax, (_, group) in zip(panels.axes, groups, strict=True):
        for row in group.itertuples():
            place, shade = names.index(row.condition), look[row.condition]["color"]
            face = shade if getattr(row, "significant", True) else "white"
            marker = "D" if is_oracle(row.condition) else "o"
            ax.plot([row.low, row.high], [place, place], color=shade, linewidth=1.2)
            ax.plot(row.mean, place, marker, color=shade, markerfacecolor=face, markersize=4)
            if pd.isna(row.mean):
                ax.text(0, place, " n/a", va="center", color=GREY, size=7)
        ax.axvline(0, color=INK, linewidth=0.6, zorder=0)
    if columns:
        panels.titles(_title(title_of(key, columns), group) for key, group in groups)
    hollow = "significant" in numbers and not numbers.dropna(subset="mean")["significant"].all()
    notes = "Lines: 95% intervals.", UNDECIDED * hollow, oracle_note(names)
    if columns == "metric" and not xlabel:
        panels.xlabels(axis_label(group) for _, group in groups)
        return panels.finish(*notes)
    return panels.finish(*notes, xlabel=xlabel or axis_label(numbers))


def _title(title: str, rows: pd.DataFrame) -> str:
    return f"{title}\n{sample_size(rows)}" if "n" in rows and "n = " not in title else title
