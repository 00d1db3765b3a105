"""Figures, tables and the HTML report."""

from longtalk.report.run import Run

__all__ = ["Run"]
