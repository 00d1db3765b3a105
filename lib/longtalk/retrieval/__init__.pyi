from .baselines import Longest, Random, Recent
from .dense import Dense
from .hybrid import Hybrid
from .lexical import BM25
from .likelihood import Likelihood, ShortlistOracle
from .oracles import BertScoreOracle, BowOracle, PIOracle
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
