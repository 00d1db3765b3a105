"""The stages of Nishida et al.'s training from PI. Importing this imports the trainers."""

from longtalk.analysis.training.repetition import without_repetitive
from longtalk.analysis.training.stages import Chain, label_pools, rank_pools, top_turns

__all__ = ["Chain", "label_pools", "rank_pools", "top_turns", "without_repetitive"]
