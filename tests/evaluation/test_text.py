import math
import subprocess
import sys

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer

from longtalk.errors import LongtalkError
from longtalk.evaluation import distinct, text_metrics

ROUGE = ["rouge1", "rouge2", "rougeL"]
BLEU = ["bleu1", "bleu2", "bleu3", "bleu4"]
quick = settings(derandomize=True, max_examples=40, deadline=None, database=None)


def one(prediction, reference, **options):
    return text_metrics([prediction], [reference], **{"language": "en"} | options).iloc[0]


def test_columns_and_stated_variants():
    table = text_metrics(["a"], ["b"])
    assert list(table.columns) == [*ROUGE, *BLEU, "distinct1", "distinct2"]
    assert table.attrs["convention"] == "standard" and "method 1" in table.attrs["bleu"]


def test_rouge_counts_repeated_words():
    assert list(one("a c b", "a b c d e f c")[ROUGE]) == pytest.approx([0.6, 0, 0.4])


@quick
@given(*[st.text("abAB1 _'-.,\n", max_size=20)] * 2)
def test_rouge_of_ascii_is_that_of_rouge_score(prediction, reference):
    scores = RougeScorer(ROUGE).score(reference, prediction)
    assert list(one(prediction, reference)[ROUGE]) == [scores[name].fmeasure for name in ROUGE]


def test_bleu_by_hand():
    # 4 of 5 words match, 2 of 4 bigrams, 1 of 3 trigrams, and none of 2 four-grams, counted as 0.1.
    precisions, brevity = [4 / 5, 2 / 4, 1 / 3, 0.1 / 2], math.exp(1 - 6 / 5)
    expected = [brevity * math.prod(precisions[:n]) ** (1 / n) for n in (1, 2, 3, 4)]
    row = one("The cat sat, by mat!", "the cat sat on the mat")
    assert list(row[BLEU]) == pytest.approx(expected)


def test_an_identical_short_reply_scores_1_and_a_short_guess_does_not():
    assert list(one("thank you", "thank you")[BLEU]) == [1, 1, 1, 1]
    assert one("thank you", "thank you very much").bleu4 == pytest.approx(math.exp(-1) * 0.01**0.25)


def test_distinct_is_over_the_corpus_and_no_ngram_spans_two_replies():
    texts = ["I like tea.", "i like dogs", ""]
    table = text_metrics(texts, ["x"] * 3)
    assert list(table.distinct1) == [distinct(texts)] * 3 == [4 / 6] * 3
    assert list(table.distinct2) == [distinct(texts, 2)] * 3 == [3 / 4] * 3
    assert distinct(texts, 4) == 0
    with pytest.raises(LongtalkError, match="n must be"):
        distinct(texts, 0)


def test_the_share_convention():
    table = text_metrics(
        ["thank you", "Hi there!", " aab "], ["thank you", "hi there", "x"], convention="share"
    )
    assert list(table.loc[0, BLEU]) == pytest.approx([1, 1, 0.1**0.33, 0.01**0.25])
    assert table.loc[1, ["bleu1", "rouge1"]].tolist() == [0, 1]
    assert table.loc[2, ["distinct1", "distinct2"]].tolist() == [2 / 3, 2 / 3]
    assert "character" in table.attrs["distinct"]


def test_accents_and_other_scripts_count():
    assert one("café", "cafè").rouge1 == 0
    assert one("cafe\u0301 да", "Café да")[ROUGE + BLEU].eq(1).all()
    assert one("안녕 친구", "안녕 엄마").rouge1 == 0.5


JAPANESE = ["今日は3時に公園へ行きます。", "猫を3匹飼っている", "今日は3時に学校へ行きます。"]


def test_japanese_is_scored_by_word():
    table = text_metrics(JAPANESE, [JAPANESE[0]] * 3, language="ja")
    assert table.loc[0, ROUGE + BLEU].eq(1).all()
    assert table.rouge1[1] < 0.2
    assert table.rouge1[2] == pytest.approx(8 / 9)


def test_japanese_is_scored_by_character_only_if_it_is_passed_as_english():
    assert text_metrics(JAPANESE, [JAPANESE[0]] * 3).rouge1[2] == pytest.approx(8 / 9)
    table = text_metrics(JAPANESE, [JAPANESE[0]] * 3, "en")
    assert table.loc[0, ROUGE + BLEU].eq(1).all()
    assert table.rouge1[1] < 0.2
    assert table.rouge1[2] == pytest.approx(11 / 13)


@pytest.mark.parametrize("convention", ["standard", "share"])
def test_empty_texts_score_0_and_stay(convention):
    table = text_metrics(["", "a b", " "], ["a b", "", " "], convention=convention)
    assert len(table) == 3 and table[ROUGE + BLEU].eq(0).all(axis=None)
    assert text_metrics([], [], convention=convention).shape == (0, 9)


def test_scores_keep_the_index_of_a_column():
    replies = pd.DataFrame({"said": ["a", "b"], "real": ["a", "c"]}, index=[1, 0])
    assert list(replies.join(text_metrics(replies.said, replies.real)).rouge1) == [1, 0]


@quick
@given(st.text(max_size=30), st.text(max_size=30), st.sampled_from(["standard", "share"]))
def test_any_text_gives_fractions(prediction, reference, convention):
    assert one(prediction, reference, convention=convention).between(0, 1).all()


@pytest.mark.parametrize(
    ("predictions", "references", "options", "message"),
    [
        (["a"], ["a", "b"], {}, "1 predictions but 2 references"),
        ("ab", ["a", "b"], {}, "list of strings, not a str"),
        (None, ["a"], {}, "list of strings"),
        (pd.DataFrame({"a": ["b"]}), ["a"], {}, "not a DataFrame"),
        (["a", None], ["a", "b"], {}, r"predictions\[1\] is None"),
        (["a"], [math.nan], {}, r"references\[0\] is nan"),
        (["a"], [["a", "b"]], {}, "not a string"),
        (["a"], ["a"], {"language": "jp"}, "Unknown language"),
        (["a"], ["a"], {"convention": "shared"}, "Did you mean 'share'"),
        (["a"], ["a"], {"convention": "share", "language": "ja"}, "English only"),
        (["a"], ["a"], {"rescale": True}, "bertscore=True"),
    ],
)
def test_bad_input(predictions, references, options, message):
    with pytest.raises(LongtalkError, match=message):
        text_metrics(predictions, references, **options)


def test_importing_loads_nothing_heavy():
    code = "import sys, longtalk.evaluation; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "nltk", "bert_score", "transformers", "statsmodels"} & set(loaded)
