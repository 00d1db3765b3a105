"""Every metric of generated text, in one table."""

from collections.abc import Iterable, Sequence
from functools import partial
from types import SimpleNamespace

import pandas as pd
import regex

from longtalk.errors import LongtalkError, require_count, unknown
from longtalk.evaluation.bertscore import BertScore, as_pairs, as_texts
from longtalk.words import require_language, split_words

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
