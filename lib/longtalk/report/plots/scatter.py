"""One measure against another."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from longtalk.core.comparison import net_as_mean
from longtalk.core.conditions import PLACEBO
from longtalk.report.names import condition_label, is_placebo, label
from longtalk.report.plots.forest import UNDECIDED
from longtalk.report.plots.layout import (
    Panels,
    Width,
    axis_label,
    groups_of,
    is_net,
    oracle_note,
    sample_size,
    title_of,
    wrap,
)
from longtalk.report.plots.recipes import redrawable
from longtalk.report.style import INK, looks

_TALL = 1.75


@redrawable
def scatter(
    numbers: pd.DataFrame, x: str, y: str, columns: str | None = None, *, width: Width = None
) -> Figure:
    """Each condition's mean on one metric against its mean on another; a panel per `columns`.

    Where `y` has placebos, each stands beside its twin, and the nets have a panel below.
    """
    views, groups = [numbers[numbers["metric"] == y]], groups_of(numbers, columns)
    twins = bool(views[0].dropna(subset="mean")["condition"].map(is_placebo).any())
    if twins and "net" in numbers:
        views.append(net_as_mean(views[0]).assign(metric="net" if y == "pi" else y))
    look = looks(numbers["condition"])
    for own in look.values():
        own["linestyle"] = "none"
    shared = {"sharex": "col", "sharey": "row"}
    panels = Panels(len(groups), width, _TALL, least=1.2, stacked=len(views), **shared)
    xlabels, hollow = [], False
    for stack, (key, group) in zip(panels.stacks, groups, strict=True):
        across = group[group["metric"] == x].set_index("condition")
        uneven = "n" in group and group["n"].nunique() > 1
        xlabels.append(f"{label(x)}, {sample_size(across)}" if uneven else label(x))
        for ax, view in zip(stack, views, strict=True):
            up = (view[view[columns] == key] if columns else view).dropna(subset="mean")
            hollow |= _points(ax, across, up, look)
            if stack in panels.leftmost or uneven:
                text = wrap(axis_label(view), _TALL - 0.2)
                ax.set_ylabel(f"{text}\n{sample_size(up)}" if uneven else text)
    panels.xlabels(xlabels)
    panels.titles(title_of(key, columns) for key, _ in groups)
    real = [name for name in look if not is_placebo(name)]
    panels.legend([(Line2D([], [], **look[name]), condition_label(name)) for name in real])
    beside = "Grey: each one's placebo, with its marker, just to its right."
    return panels.finish(beside * twins, UNDECIDED * hollow, oracle_note(real))


def _points(ax: Axes, across: pd.DataFrame, up: pd.DataFrame, looks: dict[str, Any]) -> bool:
    """Returns whether any is hollow."""
    net, hollow = is_net(up), False
    aside = 0.022 * (across["mean"].max() - across["mean"].min() or 1)
    for row in up.itertuples():
        if (name := row.condition.removesuffix(PLACEBO)) not in across.index:
            continue
        own, look = across.loc[name], looks[row.condition]
        place = own["mean"] + aside * is_placebo(row.condition)
        thin = {"color": look["color"], "linewidth": 0.8}
        if not is_placebo(row.condition):
            ax.plot([own["low"], own["high"]], [row.mean] * 2, **thin)
        ax.plot([place] * 2, [row.low, row.high], **thin)
        undecided = net and not getattr(row, "significant", True)
        face = "white" if undecided else look["color"]
        ax.plot(place, row.mean, markersize=4.5, markerfacecolor=face, zorder=3, **look)
        hollow |= undecided
    if net:
        ax.axhline(0, color=INK, linewidth=0.5, zorder=0)
    return hollow
