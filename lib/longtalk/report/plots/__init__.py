"""Each plot takes only the numbers that are saved beside it, so restyling needs no model.

Each returns a Matplotlib figure, and takes a `width` of "column" or "page".

>>> figure = plots.intervals(lt.compare(rows), width="column")
"""

from longtalk.report.plots.counts import bars, counts_above, spreads
from longtalk.report.plots.curves import curves
from longtalk.report.plots.forest import forest
from longtalk.report.plots.histograms import histograms
from longtalk.report.plots.intervals import intervals
from longtalk.report.plots.losses import loss_curves
from longtalk.report.plots.ratings import mean_ratings
from longtalk.report.plots.scatter import scatter
from longtalk.report.plots.turns import heat_map, turn_gains

__all__ = [
    "bars",
    "counts_above",
    "curves",
    "forest",
    "heat_map",
    "histograms",
    "intervals",
    "loss_curves",
    "mean_ratings",
    "scatter",
    "spreads",
    "turn_gains",
]
