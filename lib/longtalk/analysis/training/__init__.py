"""Nishida et al.'s training from PI, with its tables. Importing this imports the trainers."""

from longtalk.analysis.estimates import perplexities
from longtalk.analysis.training.chain import Chain
from longtalk.analysis.training.claims import check_claims
from longtalk.analysis.training.diagnosis import habits, trust
from longtalk.analysis.training.labels import label_pools, label_wide_pools, rank_pools
from longtalk.analysis.training.repetition import without_repetitive
from longtalk.analysis.training.tables import (
    differences,
    main_means,
    main_table,
    positive_table,
    ranking_table,
)
from longtalk.analysis.training.target import check_target, over_seeds, target_finding

__all__ = [
    "Chain",
    "check_claims",
    "check_target",
    "differences",
    "habits",
    "label_pools",
    "label_wide_pools",
    "main_means",
    "main_table",
    "over_seeds",
    "perplexities",
    "positive_table",
    "rank_pools",
    "ranking_table",
    "target_finding",
    "trust",
    "without_repetitive",
]
