from .baselines import BM25, Longest, Random, Recent
from .dense import Dense
from .hybrid import Hybrid
from .likelihood import Likelihood, PIOracle, ShortlistOracle
from .oracles import BertScoreOracle, BowOracle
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
