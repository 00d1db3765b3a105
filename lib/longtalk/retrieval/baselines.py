"""The retrievers that need no model: chance, recency, length, and BM25 on the last utterance."""

import math
from array import array
from collections.abc import Iterable, Iterator, Sequence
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
        self.name, self.k1, self.b, self.language = name, k1, b, language
        self.stop_words = frozenset(stop_words)

    def scores(self, context: Sequence[Utterance], candidates: Sequence[Turn]) -> np.ndarray:
        return self.match(context[-1].content, [turn.text for turn in candidates])

    def match(self, query: str, texts: Sequence[str]) -> np.ndarray:
        """Each text's score. A pass over all their terms is so quick that no index is needed."""
        return sum(self.match_each_word(query, texts), np.zeros(len(texts)))

    def match_each_word(self, query: str, texts: Sequence[str]) -> Iterator[np.ndarray]:
        """For each of the query's terms, what it adds to each text's score."""
        asked, *found = _terms(self.language, self.stop_words).of([query, *texts])
        terms, lengths = np.frombuffer(b"".join(found), np.int64), _counts(found)
        owners = np.repeat(np.arange(len(texts)), lengths)
        # The library would visit every text for each word, so it is given only those that hold it.
        okapi = BM25Okapi([[""]], k1=self.k1, b=self.b)
        okapi.avgdl = len(terms) / max(len(texts), 1)
        for term in array("q", asked):
            holders, counts = np.unique(owners[terms == term], return_counts=True)
            okapi.corpus_size, okapi.doc_len = len(holders), lengths[holders]
            by_count = np.array([{term: n} for n in range(counts.max(initial=0) + 1)])
            okapi.doc_freqs = by_count[counts]
            # Okapi's own IDF is 0 or less for a word in half the texts, so that matching it hurts.
            odds = (len(texts) - len(holders) + 0.5) / (len(holders) + 0.5)
            okapi.idf = {term: math.log(1 + odds)}
            yield np.bincount(holders, okapi.get_scores([term]), len(texts))

    def lengths(self, texts: Sequence[str]) -> np.ndarray:
        """How many content words each text has."""
        return _counts(_terms(self.language, self.stop_words).of(texts))

    def index_turns(self, turns: Sequence[Turn]) -> None:
        self.lengths([turn.text for turn in turns])


def bm25_content(language: str) -> BM25:
    return BM25(language=language, stop_words=FUNCTION_WORDS, name="bm25_content")


class _Terms(dict[str, bytes]):
    """By a text, its content words, as an 8-byte hash for each.

    It also keeps those of each run of characters between spaces. So a stranger's renamed past, or
    the other speaker's turns, cost a look-up for each word and no stemming.
    """

    def __init__(self, language: str, stop_words: frozenset[str]) -> None:
        self._language, self._stop_words, self._most_asked = language, stop_words, 0

    def of(self, texts: Sequence[str]) -> list[bytes]:
        # There is room for both speakers' turns in the longest past so far, and for their words.
        self._most_asked = max(self._most_asked, len(texts))
        if len(self) > 3 * self._most_asked + 100_000:
            self.clear()
        return list(map(self.__getitem__, texts))

    def __missing__(self, text: str) -> bytes:
        # MeCab's choice of words depends on what stands across a space.
        if self._language != "ja" and len(runs := text.split()) > 1:
            found = b"".join(map(self.__getitem__, runs))
        else:
            words = content_words(text, self._language, self._stop_words)
            found = array("q", map(hash, words)).tobytes()
        return self.setdefault(text, found)


_terms = lru_cache(maxsize=4)(_Terms)


def _counts(terms: Sequence[bytes]) -> np.ndarray:
    return np.fromiter(map(len, terms), int, len(terms)) // 8
