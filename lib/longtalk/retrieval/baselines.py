"""The retrievers that need no model: chance, recency, length, and BM25 on the last utterance."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
from rank_bm25 import BM25Okapi

from longtalk.dialogue import Turn, Utterance
from longtalk.lm.cache import digest
from longtalk.words import FUNCTION_WORDS, LUCENE_STOP_WORDS, content_words


class Random:
    name = "random"

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def scores(self, context: Sequence[Utterance], candidates: Sequence[Turn]) -> np.ndarray:
        # Seeded by the query, so a reply's draw does not depend on which others are in the run.
        key = digest(self.seed, [u.line for u in context], [turn.id for turn in candidates])
        return np.random.default_rng(int.from_bytes(key)).random(len(candidates))


class Recent:
    name = "recent"

    def scores(self, context: Sequence[Utterance], candidates: Sequence[Turn]) -> np.ndarray:
        return np.arange(len(candidates), dtype=np.float64)


class Longest:
    name = "longest"

    def scores(self, context: Sequence[Utterance], candidates: Sequence[Turn]) -> np.ndarray:
        return np.array([len(turn.text) for turn in candidates], dtype=np.float64)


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


def bm25_content(language: str) -> BM25:
    return BM25(language=language, stop_words=FUNCTION_WORDS, name="bm25_content")


class _Index(BM25Okapi):
    def __init__(self, documents: Sequence[Sequence[str]], k1: float, b: float) -> None:
        super().__init__(documents, k1=k1, b=b)
        self._lengths, self._holders = np.array(self.doc_len), defaultdict(list)
        for place, words in enumerate(self.doc_freqs):
            for word in words:
                self._holders[word].append(place)

    def get_scores(self, query: Sequence[str]) -> np.ndarray:
        """The library's formula, over only the texts that hold a word; it would visit them all."""
        scores = np.zeros(self.corpus_size)
        for word in query:
            if holders := self._holders.get(word):
                counts = np.array([self.doc_freqs[place][word] for place in holders])
                damping = self.k1 * (1 - self.b + self.b * self._lengths[holders] / self.avgdl)
                scores[holders] += self.idf[word] * (counts * (self.k1 + 1) / (counts + damping))
        return scores

    def _calc_idf(self, nd: dict[str, int]) -> None:
        """Okapi's own IDF is 0 or less for a word in half the texts, so that matching it hurts."""
        n = self.corpus_size
        self.idf = {word: math.log(1 + (n - k + 0.5) / (k + 0.5)) for word, k in nd.items()}


@lru_cache(maxsize=8)
def _index(
    texts: tuple[str, ...], k1: float, b: float, language: str, stop_words: frozenset[str]
) -> BM25Okapi | None:
    documents = [content_words(text, language, stop_words) for text in texts]
    return _Index(documents, k1=k1, b=b) if any(documents) else None
