"""Retrievers, which rank past turns by the context, and oracles, which also see the reply."""

from longtalk.retrieval.base import (
    Oracle,
    Ranker,
    Retriever,
    ranked_turns,
    ranking,
    score_candidates,
    score_queries,
)
from longtalk.retrieval.baselines import Longest, Random, Recent
from longtalk.retrieval.dense import Dense
from longtalk.retrieval.hybrid import Hybrid
from longtalk.retrieval.lexical import BM25
from longtalk.retrieval.likelihood import Likelihood
from longtalk.retrieval.oracles import BertScoreOracle, BowOracle, PIOracle
from longtalk.retrieval.registry import RANKERS, Settings, resolve

__all__ = [
    "BM25",
    "RANKERS",
    "BertScoreOracle",
    "BowOracle",
    "Dense",
    "Hybrid",
    "Likelihood",
    "Longest",
    "Oracle",
    "PIOracle",
    "Random",
    "Ranker",
    "Recent",
    "Retriever",
    "Settings",
    "ranked_turns",
    "ranking",
    "resolve",
    "score_candidates",
    "score_queries",
]
