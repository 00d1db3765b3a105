"""Nishida et al.'s training from PI, with its tables. Importing this imports the trainers."""

from longtalk.analysis.training.chain import Chain
from longtalk.analysis.training.claims import check_claims
from longtalk.analysis.training.labels import label_pools, label_wide_pools, rank_pools
from longtalk.analysis.training.tables import (
    main_means,
    main_table,
    perplexities,
    ranking_table,
)

__all__ = [
    "Chain",
    "check_claims",
    "label_pools",
    "label_wide_pools",
    "main_means",
    "main_table",
    "perplexities",
    "rank_pools",
    "ranking_table",
]
