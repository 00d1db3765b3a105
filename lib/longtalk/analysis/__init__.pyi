from . import corpus, leaderboard, memory, ratings, select, self_chats, training
from .evidence import evidence_recall, fit_hybrid, searches
from .matrix import turn_matrix
from .select import strangers_for, subset_keys

__all__ = [
    "corpus",
    "evidence_recall",
    "fit_hybrid",
    "leaderboard",
    "memory",
    "ratings",
    "searches",
    "select",
    "self_chats",
    "strangers_for",
    "subset_keys",
    "training",
    "turn_matrix",
]
