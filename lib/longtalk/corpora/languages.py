"""Which language an episode is in, and which one serves for several."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

import regex

from longtalk.dialogue import Episode, Item
from longtalk.words import LANGUAGES, OTHER, WORD

_KANA = regex.compile("[ぁ-ヶｦ-ﾝ]")
_LETTER = regex.compile(r"\p{L}")
_LATIN = regex.compile(r"\p{Latin}")
# About a sixth of the words of an English conversation, and no words of its neighbours.
_ENGLISH = frozenset(WORD.findall("the and you that it what have with this my your are but not"))


def detect_language(episode: Episode) -> str:
    """One of `LANGUAGES`. What is too short to tell is taken for English, if its script allows."""
    said = episode.utterances
    text = "\n".join(u.text[:200] for u in said[:: len(said) // 100 + 1])
    latin = True
    if not text.isascii():
        # Japanese is about half kana, and Chinese has none.
        if len(_KANA.findall(text)) > 0.15 * (len(text) - text.count("\n")):
            return "ja"
        latin = len(_LATIN.findall(text)) >= 0.85 * len(_LETTER.findall(text))
    words = text.lower().split()
    english = sum(word in _ENGLISH for word in words) / max(len(words), 1)
    # These are the usual cases, and the identifier takes a second to load.
    if (latin and english >= 0.08) or (text.isascii() and _distinct(words) < 8):
        return "en"
    guess, chance = _identifier().classify(text)
    if chance >= 0.4 and guess in LANGUAGES and (latin or guess != "en"):
        return guess
    return "en" if latin and (english >= 0.02 or _distinct(words) < 50) else OTHER


def shared_language(examples: Sequence[Episode] | Sequence[Item]) -> str:
    """The language of nine in ten of these. A wider mix gets what suits any language."""
    for language, count in Counter(example.language for example in examples).most_common(1):
        return language if count >= 0.9 * len(examples) else OTHER
    return "en"


def _distinct(words: Sequence[str]) -> int:
    return len({word for word in words if word.strip(".,!?").isalpha()})


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
