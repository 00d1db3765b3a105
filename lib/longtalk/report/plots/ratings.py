"""Two systems' mean ratings, and their difference."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from longtalk.report.names import condition_label, measure_label
from longtalk.report.plots.layout import Panels, Width
from longtalk.report.plots.recipes import redrawable
from longtalk.report.style import INK, looks

_ALERT = "#b2182b"


@redrawable
def mean_ratings(numbers: pd.DataFrame, scale: tuple[int, int], *, width: Width = None) -> Figure:
    """What `rating_means` gives. Simulated ratings are marked in each panel, to outlast a crop."""
    criteria, systems = (list(numbers[column].unique()) for column in ("metric", "condition"))
    panels = Panels(2, width, 0.4 + 0.35 * len(criteria), least=2, sharey=True)
    (left, right), entries = panels.axes, []
    for (name, look), shift in zip(looks(systems).items(), (-0.14, 0.14), strict=True):
        rows, shade, marker = numbers[numbers["condition"] == name], look["color"], look["marker"]
        places = rows["metric"].map(criteria.index)
        left.hlines(places + shift, rows["low"], rows["high"], shade)
        (points,) = left.plot(rows["mean"], places + shift, marker, color=shade)
        entries.append((points, condition_label(name)))
    right.axvline(0, color=INK, linewidth=0.6, linestyle=":")
    right.hlines(places, rows["net_low"], rows["net_high"], shade)
    right.plot(rows["net"], places, marker, color=shade)

    low, high = scale
    reach = max(0.5, *map(abs, right.get_xlim()))
    left.set(xticks=range(low, high + 1), xlim=(low - 0.1, high + 0.1))
    left.set_ylim(len(criteria) - 0.5, -0.5)
    left.set_yticks(range(len(criteria)), map(measure_label, criteria))
    right.set_xlim(-reach, reach)
    difference = f"Paired difference (points):\n{entries[1][1]} − {entries[0][1]}"
    panels.xlabels([f"Mean rating ({low} to {high})", difference])
    panels.legend(entries)
    if (numbers["source"] == "simulated").any():
        for ax in panels.axes:
            ax.set_title("SIMULATED ratings: not a result", color=_ALERT)
            middle: dict[str, Any] = {"ha": "center", "va": "center", "transform": ax.transAxes}
            ax.text(0.5, 0.5, "SIMULATED", color=_ALERT, size=26, rotation=12, alpha=0.13, **middle)
    return panels.finish("Lines: 95% intervals.")
