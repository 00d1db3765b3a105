from .baselines import BM25, Longest, Random, Recent
from .dense import Dense
from .hybrid import Hybrid
from .oracles import BertScoreOracle, BowOracle, Likelihood, PIOracle, ShortlistOracle
from .weighted import Weighted, fit_weighted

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
