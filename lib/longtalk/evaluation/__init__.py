"""Statistics over tidy tables, and metrics of generated text."""

from longtalk.evaluation.comparison import compare
from longtalk.evaluation.jackknife import Estimate, estimate

__all__ = ["Estimate", "compare", "estimate"]
