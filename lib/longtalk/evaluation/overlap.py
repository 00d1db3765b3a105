"""ROUGE and BLEU of one prediction against one reference."""

from functools import partial
from types import SimpleNamespace

from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu
from rouge_score.rouge_scorer import RougeScorer

from longtalk.words import split_words

ROUGE = ["rouge1", "rouge2", "rougeL"]
BLEU = ["bleu1", "bleu2", "bleu3", "bleu4"]

# The SHARE code rounds a third down, which raises BLEU-3 a little.
_SHARE_WEIGHTS = [(1.0,), (0.5,) * 2, (0.33,) * 3, (0.25,) * 4]
_bleu = partial(sentence_bleu, smoothing_function=SmoothingFunction().method1)


def rouge(prediction: str, reference: str, language: str) -> list[float]:
    """The F1 of each of `ROUGE`. Repeated words count, and one word alone has a ROUGE-2 of 0."""
    # rouge-score's own tokenizer drops everything outside ASCII, and so does the SHARE code.
    tokenizer = SimpleNamespace(tokenize=partial(split_words, language=language))
    scores = RougeScorer(ROUGE, tokenizer=tokenizer).score(reference, prediction)
    return [scores[name].fmeasure for name in ROUGE]


def bleu(prediction: str, reference: str, language: str) -> list[float]:
    """Cumulative sentence BLEU for each of `BLEU`. An order with no match counts 0.1 of one."""
    predicted, expected = split_words(prediction, language), split_words(reference, language)
    # An order that neither text is long enough for is left out, so that equal texts score 1.
    longest = max(len(predicted), len(expected), 1)
    orders = [min(n, longest) for n in (1, 2, 3, 4)]
    return _bleu([expected], predicted, [(1 / n,) * n for n in orders])


def share_bleu(prediction: str, reference: str) -> list[float]:
    """`bleu` as in the SHARE code, where an identical two-word reply has a BLEU-4 of 0.32."""
    return _bleu([reference.split()], prediction.split(), _SHARE_WEIGHTS)
