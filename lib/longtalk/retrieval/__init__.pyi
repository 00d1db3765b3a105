from .baselines import BM25, Longest, Random, Recent
from .dense import Dense
from .hybrid import Hybrid, Weighted, fit_weighted
from .oracles import BertScoreOracle, BowOracle, Likelihood, PIOracle, ShortlistOracle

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
    "ShortlistOracle",
    "Weighted",
    "fit_weighted",
]
