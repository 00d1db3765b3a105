from . import figures, names, plots
from .figures import GREY, palette
from .names import interval, label, listing, pair_verdicts, verdicts
from .run import Run
from .texts import Grid, examples, shaded

__all__ = [
    "GREY",
    "Grid",
    "Run",
    "examples",
    "figures",
    "interval",
    "label",
    "listing",
    "names",
    "pair_verdicts",
    "palette",
    "plots",
    "shaded",
    "verdicts",
]
