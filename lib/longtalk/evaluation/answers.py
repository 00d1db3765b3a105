"""An answer, or a recall, measured against a question's gold answer with no model.

LoCoMo's F1 lowers the case, deletes ASCII punctuation, drops "a", "an", "the" and "and", stems, and
compares the two multisets of words. Unlike LoCoMo's code, this splits scripts without spaces into
characters and knows their commas. The refusals are English in every language, and a category's
number counts only as a number: "5" is a name like any other.
"""

import math
import string
from collections import Counter
from collections.abc import Callable
from functools import cache, lru_cache, partial
from statistics import fmean

import pandas as pd
import regex

from longtalk.corpora.formats.locomo import CATEGORIES
from longtalk.errors import LongtalkError
from longtalk.words import UNSPACED, content_words, split_words

Gold = str | float | None
"""An answer, which may be a number. None means that there is none, as do pandas' NaN and NA."""
REFUSALS = ("not mentioned", "no information available")
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_DROPPED = regex.compile(r"\b(a|an|the|and)\b")
_COMMA = regex.compile("[,、，]")
_UNSPACED = regex.compile(f"[{UNSPACED}]")


def answer_f1(
    prediction: str, gold: Gold, category: str | int = "single-hop", language: str = "en"
) -> float:
    """LoCoMo's F1 of a predicted answer, from 0 to 1.

    `category` is a name, or one of LoCoMo's numbers. "multi-hop" matches the parts between commas,
    and "open-domain" cuts the gold at its first ";". "adversarial", or a gold of None, scores
    whether the prediction holds one of `REFUSALS`. Any other category gets the plain F1.
    In a `language` other than English and Japanese, no word is dropped or stemmed.

    >>> lt.evaluation.answer_f1("She painted the sunrise", "Painting a sunrise")
    0.8
    """
    _require_text("prediction", prediction)
    answer = gold_text(gold)
    category = category if isinstance(category, str) else CATEGORIES.get(category, category)
    if answer is None or category == "adversarial":
        return float(any(refusal in prediction.lower() for refusal in REFUSALS))
    f1 = partial(_f1, language=language)
    if category == "multi-hop":
        guesses = _COMMA.split(prediction)
        return fmean(max(f1(guess, part) for guess in guesses) for part in _COMMA.split(answer))
    return f1(prediction, answer.partition(";")[0] if category == "open-domain" else answer)


def answer_overlap(recalled_text: str, gold: Gold, language: str = "en") -> float:
    """The share of the gold answer's distinct content words that the recalled text holds.

    An answer without content words, such as "No", counts all its words. Without any, it is NaN.

    >>> answer_overlap("Bob: I paint kites.", "painting and a red kite")
    0.6666666666666666
    """
    _require_text("recalled_text", recalled_text)
    answer = gold_text(gold) or ""
    words = content_words if content_words(answer, language) else split_words
    wanted = set(words(answer, language))
    found = wanted.intersection(words(recalled_text, language))
    return len(found) / len(wanted) if wanted else math.nan


def gold_text(gold: Gold) -> str | None:
    """A gold answer as text, or None where the question has none."""
    if pd.api.types.is_scalar(gold) and pd.isna(gold):
        return None
    # One gap turns a column of whole numbers into floats.
    return str(gold).removesuffix(".0") if pd.api.types.is_float(gold) else str(gold)


def _require_text(name: str, value: object) -> None:
    if not isinstance(value, str):
        raise LongtalkError(f"{name} must be a text, not {value!r:.80}.")


def _f1(prediction: str, gold: str, language: str) -> float:
    predicted, wanted = _tokens(prediction, language), _tokens(gold, language)
    shared = (predicted & wanted).total()
    return 2 * shared / (predicted.total() + wanted.total()) if shared else 0.0


def _tokens(text: str, language: str) -> Counter[str]:
    if language not in ("en", "ja"):
        return Counter(split_words(text, language))
    runs = _DROPPED.sub(" ", text.lower().translate(_NO_PUNCTUATION)).split()
    # A script without spaces would make a sentence one token, so it goes by characters.
    words = (w for run in runs for w in (split_words(run) if _UNSPACED.search(run) else [run]))
    return Counter(map(_stemmer(), words))


@cache
def _stemmer() -> Callable[[str], str]:
    # NLTK's variant of Porter's rules is the one that LoCoMo's authors used.
    from nltk.stem import PorterStemmer

    return lru_cache(maxsize=100_000)(PorterStemmer().stem)
