"""The retrievers that need no model: chance, recency, length, and BM25 on the last utterance."""

import math
from array import array
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

import numpy as np
from rank_bm25 import BM25Okapi

from longtalk.dialogue import Turn, Utterance
from longtalk.lm.cache import digest
from longtalk.words import FUNCTION_WORDS, LUCENE_STOP_WORDS, content_words

_KEPT = 120_000  # texts: both speakers' turns in a chat of 100,000 messages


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
        terms_of = _term_reader(self.language, self.stop_words)
        terms = np.frombuffer(b"".join(map(terms_of, texts)), np.int64)
        lengths = self.lengths(texts)
        owners, scores = np.repeat(np.arange(len(texts)), lengths), np.zeros(len(texts))
        # The library would visit every text for each word, so it is given only those that hold it.
        okapi = BM25Okapi([[""]], k1=self.k1, b=self.b)
        okapi.avgdl = len(terms) / max(len(texts), 1)
        for term in array("q", terms_of(query)):
            holders, counts = np.unique(owners[terms == term], return_counts=True)
            okapi.corpus_size, okapi.doc_len = len(holders), lengths[holders]
            okapi.doc_freqs = [{term: count} for count in counts.tolist()]
            # Okapi's own IDF is 0 or less for a word in half the texts, so that matching it hurts.
            odds = (len(texts) - len(holders) + 0.5) / (len(holders) + 0.5)
            okapi.idf = {term: math.log(1 + odds)}
            scores[holders] += okapi.get_scores([term])
        return scores

    def lengths(self, texts: Sequence[str]) -> np.ndarray:
        """How many content words each text has."""
        terms = map(_term_reader(self.language, self.stop_words), texts)
        return np.fromiter(map(len, terms), int, len(texts)) // 8

    def index_turns(self, turns: Sequence[Turn]) -> None:
        self.lengths([turn.text for turn in turns])


def bm25_content(language: str) -> BM25:
    return BM25(language=language, stop_words=FUNCTION_WORDS, name="bm25_content")


@lru_cache(maxsize=4)
def _term_reader(language: str, stop_words: frozenset[str]) -> Callable[[str], bytes]:
    """What gives a text's content words, as an 8-byte hash for each.

    It keeps them for each text, and for each run of characters between spaces. So a stranger's
    renamed past, or the other speaker's turns, cost a look-up for each word and no stemming.
    """

    @lru_cache(_KEPT)
    def of_run(run: str) -> bytes:
        return array("q", map(hash, content_words(run, language, stop_words))).tobytes()

    @lru_cache(_KEPT)
    def of_text(text: str) -> bytes:
        # MeCab's choice of words depends on what stands across a space.
        return b"".join(map(of_run, [text] if language == "ja" else text.split()))

    return of_text
