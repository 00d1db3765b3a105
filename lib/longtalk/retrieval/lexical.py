"""BM25 on the last utterance."""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
from rank_bm25 import BM25Okapi

from longtalk.dialogue import Turn, Utterance
from longtalk.words import LUCENE_STOP_WORDS, content_words


class BM25:
    """By default the usual baseline: Lucene's parameters and stop words, with stemming."""

    def __init__(
        self,
        k1: float = 1.2,
        b: float = 0.75,
        language: str = "en",
        *,
        stop_words: Iterable[str] = LUCENE_STOP_WORDS,
        name: str = "bm25",
    ) -> None:
        self.name, self.stop_words = name, frozenset(stop_words)
        self.k1, self.b, self.language = k1, b, language

    def scores(self, context: Sequence[Utterance], candidates: Sequence[Turn]) -> np.ndarray:
        return self.match(context[-1].content, [turn.text for turn in candidates])

    def match(self, query: str, texts: Sequence[str]) -> np.ndarray:
        index = _index(tuple(texts), self.k1, self.b, self.language, self.stop_words)
        if index is None:
            return np.zeros(len(texts))
        return index.get_scores(content_words(query, self.language, self.stop_words))


class _PositiveIdf(BM25Okapi):
    """Okapi's own IDF is zero or less for a word in half the texts, so that matching it hurts."""

    def _calc_idf(self, nd: dict[str, int]) -> None:
        n = self.corpus_size
        self.idf = {word: math.log(1 + (n - k + 0.5) / (k + 0.5)) for word, k in nd.items()}


@lru_cache(maxsize=8)
def _index(
    texts: tuple[str, ...], k1: float, b: float, language: str, stop_words: frozenset[str]
) -> BM25Okapi | None:
    documents = [content_words(text, language, stop_words) for text in texts]
    return _PositiveIdf(documents, k1=k1, b=b) if any(documents) else None
