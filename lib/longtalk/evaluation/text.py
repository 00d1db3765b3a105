"""Metrics of a text: a reply against the real one, or an answer or a recall against the gold."""

import math
import string
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache, partial
from statistics import fmean
from types import SimpleNamespace

import pandas as pd
import regex

from longtalk.corpora.formats.locomo import CATEGORIES
from longtalk.errors import LongtalkError, require_count, unknown
from longtalk.evaluation.bertscore import BertScore, as_pairs, as_texts
from longtalk.words import UNSPACED, content_words, require_language, split_words

ROUGE = ["rouge1", "rouge2", "rougeL"]
BLEU = ["bleu1", "bleu2", "bleu3", "bleu4"]
# The SHARE code rounds a third down, which raises BLEU-3 a little.
_SHARE_WEIGHTS = [(1.0,), (0.5,) * 2, (0.33,) * 3, (0.25,) * 4]
_ROUGE = "F1 by rouge-score; lower-case words, no punctuation, no stemming"
VARIANTS = {
    "standard": {
        "rouge": _ROUGE,
        "bleu": "nltk sentence BLEU, smoothing method 1; lower-case words, no punctuation; "
        "orders longer than both texts left out",
        "distinct": "word n-grams over the whole corpus, the same value in every row",
    },
    "share": {
        "rouge": _ROUGE,
        "bleu": "nltk sentence BLEU, smoothing method 1; whitespace tokens, case kept; "
        "weights of 0.33 in BLEU-3",
        "distinct": "character n-grams of each reply, over its length in characters",
    },
}
_KANA = regex.compile(r"[\p{Hiragana}\p{Katakana}]")
Gold = str | float | None
"""An answer, which may be a number. None means that there is none, as do pandas' NaN and NA."""
REFUSALS = ("not mentioned", "no information available")
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_DROPPED = regex.compile(r"\b(a|an|the|and)\b")
_COMMA = regex.compile("[,、，]")
_UNSPACED = regex.compile(f"[{UNSPACED}]")


def text_metrics(
    predictions: Iterable[str],
    references: Iterable[str],
    language: str | None = None,
    bertscore: bool | str | BertScore = False,
    convention: str = "standard",
    rescale: bool = False,
) -> pd.DataFrame:
    """ROUGE, BLEU, Distinct and, on request, BERTScore: a row per pair, as fractions.

    `language` is by default Japanese for texts in kana, and else English.
    Distinct is over all the predictions, so call this once for each condition. `bertscore` is True
    for the language's default model, a model's name, or a `BertScore`; `rescale` applies its
    baseline. `convention="share"` follows the SHARE code. The result's `attrs` state the variants.

    >>> lt.text_metrics(["a cup of tea"], ["a cup of coffee"])["rouge1"].tolist()
    [0.75]
    """
    pairs = as_pairs(predictions, references)
    japanese = sum(bool(_KANA.search(a + b)) for a, b in pairs) > len(pairs) / 2
    language, share = language or ("ja" if japanese else "en"), convention == "share"
    require_language(language)
    if convention not in VARIANTS:
        raise unknown("convention", convention, VARIANTS)
    if share and language != "en":
        raise LongtalkError("convention='share' splits words at spaces, so it is for English only.")
    if bertscore and not isinstance(bertscore, BertScore):
        bertscore = BertScore(None if bertscore is True else bertscore, language, rescale=rescale)
    if rescale and not getattr(bertscore, "rescale", False):
        raise LongtalkError("Pass bertscore=True as well, or rescale=True to the BertScore itself.")

    rows = [_overlaps(*pair, language, share) for pair in pairs]
    index = predictions.index if isinstance(predictions, pd.Series) else None
    table, texts = pd.DataFrame(rows, index, ROUGE + BLEU, dtype=float), [a for a, _ in pairs]
    for n in (1, 2):
        table[f"distinct{n}"] = (
            [len(set(_ngrams(text, n))) / (len(text) or 1) for text in map(str.strip, texts)]
            if share
            else distinct(texts, n, language)
        )
    table.attrs = {"convention": convention, "language": language, **VARIANTS[convention]}
    if isinstance(bertscore, BertScore):
        part = "precision" if share else "f1"
        table["bertscore"] = bertscore.score(texts, [b for _, b in pairs])[part].to_numpy()
        table.attrs["bertscore"] = f"{part}; {bertscore.variant}"
    return table


def _overlaps(prediction: str, reference: str, language: str, share: bool) -> list[float]:
    """The F1 of each of `ROUGE`, in which repeated words count, and then each of `BLEU`."""
    from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu  # slow to import
    from rouge_score.rouge_scorer import RougeScorer

    # rouge-score's own tokenizer drops everything outside ASCII, and so does the SHARE code.
    words = partial(split_words, language=language)
    rouge = RougeScorer(ROUGE, tokenizer=SimpleNamespace(tokenize=words)).score(
        reference, prediction
    )
    predicted, expected = map(str.split if share else words, (prediction, reference))
    # An order that neither text is long enough for is left out, so that equal texts score 1.
    orders = [min(n, max(len(predicted), len(expected), 1)) for n in (1, 2, 3, 4)]
    weights = _SHARE_WEIGHTS if share else [(1 / n,) * n for n in orders]
    bleu = sentence_bleu([expected], predicted, weights, SmoothingFunction().method1)
    return [*(rouge[name].fmeasure for name in ROUGE), *bleu]


def distinct(texts: Iterable[str], n: int = 1, language: str = "en") -> float:
    """Different word n-grams over all word n-grams, pooled over `texts`; 0 if there are none.

    It falls as texts are added, so compare it only between equally many.
    """
    require_count("n", n)
    require_language(language)
    words = (split_words(text, language) for text in as_texts("texts", texts))
    grams = [gram for items in words for gram in _ngrams(items, n)]
    return len(set(grams)) / len(grams) if grams else 0.0


def _ngrams(items: Sequence[str], n: int) -> list[tuple[str, ...]]:
    return [tuple(items[start : start + n]) for start in range(len(items) - n + 1)]


def answer_f1(
    prediction: str, gold: Gold, category: str | int = "single-hop", language: str = "en"
) -> float:
    """LoCoMo's F1 of a predicted answer, from 0 to 1.

    It lowers the case, deletes ASCII punctuation, drops "a", "an", "the" and "and", stems, and
    compares the two multisets of words. Unlike LoCoMo's code, this splits scripts without spaces
    into characters and knows their commas. The refusals are English in every language.

    `category` is a name, or one of LoCoMo's numbers (not as text). "multi-hop" matches the parts
    between commas, and "open-domain" cuts the gold at its first ";". "adversarial", or a gold of
    None, scores whether the prediction holds one of `REFUSALS`. Any other gets the plain F1.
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
