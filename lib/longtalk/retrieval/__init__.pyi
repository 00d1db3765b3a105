from .baselines import BM25, Longest, Random, Recent
from .dense import Dense
from .hybrid import Hybrid
from .oracles import BertScoreOracle, BowOracle, Likelihood, PIOracle, ShortlistOracle
from .reranker import Reranker
from .weighted import Weighted

__all__ = [
    "BM25",
    "BertScoreOracle",
    "BowOracle",
    "Dense",
    "Hybrid",
    "Likelihood",
    "Longest",
    "PIOracle",
    "Random",
    "Recent",
    "Reranker",
    "ShortlistOracle",
    "Weighted",
]
