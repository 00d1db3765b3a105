"""Training loss against the step."""

import pandas as pd
from matplotlib.figure import Figure

from longtalk.report.plots.recipes import redrawable
from longtalk.report.style import colour, panels


@redrawable
def loss_curves(numbers: pd.DataFrame) -> Figure:
    """A panel for each stage: each step's loss, faint, under a mean over a tenth of the steps."""
    stages = list(numbers.groupby(["kind", "condition"], sort=False))
    figure, grid = panels(1, len(stages), 1.7)
    for ax, ((kind, name), rows) in zip(grid.flat, stages, strict=True):
        smooth = rows["loss"].rolling(max(1, len(rows) // 10), center=True).mean()
        ax.plot(rows["step"], rows["loss"], color=colour(name), linewidth=0.5, alpha=0.35)
        ax.plot(rows["step"], smooth, color=colour(name))
        ax.set_title(f"{kind}\n{name}", loc="left", fontweight="bold")
        ax.set_xlabel("Step")
        ax.locator_params("x", integer=True, nbins=3)
    grid[0, 0].set_ylabel("Training loss")
    return figure
