"""Every metric of generated text, in one table."""

from collections.abc import Iterable

import pandas as pd
import regex

from longtalk.errors import LongtalkError, unknown
from longtalk.evaluation.bertscore import BertScore
from longtalk.evaluation.diversity import character_distinct, distinct
from longtalk.evaluation.inputs import as_pairs, index_of
from longtalk.words import require_language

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
    from longtalk.evaluation import overlap  # nltk takes seconds to import

    pairs = as_pairs(predictions, references)
    japanese = sum(bool(_KANA.search(a + b)) for a, b in pairs) > len(pairs) / 2
    language = language or ("ja" if japanese else "en")
    _check(language, convention)
    scorer = _scorer(bertscore, language, rescale)

    share = convention == "share"
    rows = [
        overlap.rouge(*pair, language)
        + (overlap.share_bleu(*pair) if share else overlap.bleu(*pair, language))
        for pair in pairs
    ]
    table = pd.DataFrame(rows, index_of(predictions), overlap.ROUGE + overlap.BLEU, dtype=float)
    texts = [prediction for prediction, _ in pairs]
    for n in (1, 2):
        table[f"distinct{n}"] = (
            [character_distinct(text, n) for text in texts]
            if share
            else distinct(texts, n, language)
        )
    table.attrs = {"convention": convention, "language": language, **VARIANTS[convention]}
    if scorer:
        part = "precision" if share else "f1"
        scores = scorer.score(texts, [reference for _, reference in pairs])
        table["bertscore"] = scores[part].to_numpy()
        table.attrs["bertscore"] = f"{part}; {scorer.variant}"
    return table


def _check(language: str, convention: str) -> None:
    require_language(language)
    if convention not in VARIANTS:
        raise unknown("convention", convention, VARIANTS)
    if convention == "share" and language != "en":
        raise LongtalkError("convention='share' splits words at spaces, so it is for English only.")


def _scorer(choice: bool | str | BertScore, language: str, rescale: bool) -> BertScore | None:
    if isinstance(choice, BertScore):
        if rescale and not choice.rescale:
            raise LongtalkError("Pass rescale=True to the BertScore itself.")
        return choice
    if not choice:
        if rescale:
            raise LongtalkError("rescale applies to BERTScore: pass bertscore=True as well.")
        return None
    return BertScore(None if choice is True else choice, language, rescale=rescale)
