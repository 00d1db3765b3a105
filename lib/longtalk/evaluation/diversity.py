"""Distinct-n: how little generated text repeats itself."""

from collections.abc import Iterable, Sequence

from longtalk.errors import require_count
from longtalk.evaluation.inputs import as_texts
from longtalk.words import require_language, split_words


def distinct(texts: Iterable[str], n: int = 1, language: str = "en") -> float:
    """Different word n-grams over all word n-grams, pooled over `texts`; 0 if there are none.

    It falls as texts are added, so compare it only between equally many.
    """
    require_count("n", n)
    require_language(language)
    words = (split_words(text, language) for text in as_texts("texts", texts))
    grams = [gram for items in words for gram in _ngrams(items, n)]
    return len(set(grams)) / len(grams) if grams else 0.0


def character_distinct(text: str, n: int) -> float:
    """The SHARE code's Distinct-n: one reply's different character n-grams over its length."""
    text = text.strip()
    return len(set(_ngrams(text, n))) / len(text) if text else 0.0


def _ngrams(items: Sequence[str], n: int) -> list[tuple[str, ...]]:
    return [tuple(items[start : start + n]) for start in range(len(items) - n + 1)]
