"""Retrievers, which rank past turns by the context, and oracles, which also see the reply."""

from longtalk.lazy import exports

__getattr__, __all__ = exports(
    __name__,
    {
        "baselines": "Longest Random Recent",
        "dense": "Dense",
        "hybrid": "Hybrid",
        "lexical": "BM25",
        "likelihood": "Likelihood",
        "oracles": "BertScoreOracle BowOracle PIOracle",
        "shortlist": "ShortlistOracle",
        "weighted": "Weighted fit_weighted",
    },
)
