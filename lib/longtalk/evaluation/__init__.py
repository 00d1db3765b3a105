"""Statistics over tidy tables, and metrics of generated text."""

from longtalk.evaluation.bertscore import BertScore
from longtalk.evaluation.comparison import PLACEBO, compare, net_as_mean
from longtalk.evaluation.diversity import distinct
from longtalk.evaluation.jackknife import Estimate, estimate
from longtalk.evaluation.text import text_metrics
from longtalk.evaluation.wilson import proportions

__all__ = [
    "PLACEBO",
    "BertScore",
    "Estimate",
    "compare",
    "distinct",
    "estimate",
    "net_as_mean",
    "proportions",
    "text_metrics",
]
