"""Training loss against the step."""

import pandas as pd
from matplotlib.figure import Figure

from longtalk.report.names import condition_label, group_label
from longtalk.report.plots.layout import Panels, Width
from longtalk.report.plots.recipes import redrawable
from longtalk.report.style import looks


@redrawable
def loss_curves(numbers: pd.DataFrame, *, width: Width = None) -> Figure:
    """A panel for each stage: each step's loss, faint, under a mean over a tenth of the steps."""
    stages = list(numbers.groupby(["kind", "condition"], sort=False))
    panels, look = Panels(len(stages), width, 1.25), looks(numbers["condition"])
    for ax, ((_, name), rows) in zip(panels.axes, stages, strict=True):
        smooth = rows["loss"].rolling(max(1, len(rows) // 10), center=True).mean()
        shade, marker = look[name]["color"], "o" if len(rows) == 1 else ""
        ax.plot(rows["step"], rows["loss"], color=shade, linewidth=0.5, alpha=0.35)
        ax.plot(rows["step"], smooth, color=shade, marker=marker)
        ax.locator_params("x", integer=True, nbins=3)
    mixed = numbers["kind"].nunique() > 1
    panels.titles(
        f"{group_label(kind)}\n{condition_label(name)}" if mixed else condition_label(name)
        for (kind, name), _ in stages
    )
    for (ax,) in panels.leftmost:
        ax.set_ylabel("Training loss")
    panels.xlabels("Step" for _ in stages)
    return panels.finish("Faint: each step. Solid: its running mean.")
