from . import names, plots, style
from .findings import interval, listing, pair_verdicts, verdicts
from .names import label
from .run import Run
from .style import GREY, palette
from .texts import Grid, examples, shaded

__all__ = [
    "GREY",
    "Grid",
    "Run",
    "examples",
    "interval",
    "label",
    "listing",
    "names",
    "pair_verdicts",
    "palette",
    "plots",
    "shaded",
    "style",
    "verdicts",
]
