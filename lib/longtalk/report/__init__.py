"""Figures, tables, findings and the HTML report."""

from longtalk.report import plots
from longtalk.report.examples import Grid, SideBySide, shaded
from longtalk.report.figures import redraw
from longtalk.report.findings import (
    extent,
    generated_with,
    interval,
    listing,
    matching_tokens,
    rank_agreement,
    verdicts,
)
from longtalk.report.run import Run

__all__ = [
    "Grid",
    "Run",
    "SideBySide",
    "extent",
    "generated_with",
    "interval",
    "listing",
    "matching_tokens",
    "plots",
    "rank_agreement",
    "redraw",
    "shaded",
    "verdicts",
]
