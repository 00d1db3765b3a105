import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import longtalk as lt
from longtalk.evaluation import answer_f1, answer_overlap

WORDS = st.sampled_from(["kite", "painted", "painting", "the", "2022", "Zoë's", "凧", "red,", ";"])
TEXTS = st.lists(WORDS, max_size=6).map(" ".join) | st.text(max_size=20)
CATEGORIES = st.sampled_from([1, 2, 3, 4, 5, "all"])


@pytest.mark.parametrize(
    ("prediction", "gold", "category", "f1"),
    [
        ("She painted the sunrise", "Painting a sunrise", "single-hop", 0.8),
        ("Tea, AND cake!", "cake tea", 4, 1),
        ("tea tea tea", "tea cake", "mine", 0.4),
        ("1,000", "1000", "temporal", 1),
        ("well known", "well-known", 4, 0),
        ("7 May 2023", 2023, 2, 0.5),
        ("2023", 2023.0, 2, 1),
        ("0", 0, 2, 1),
        ("the", "the", 4, 0),
        ("", "tea", 1, 0),
        ("Likely", "Likely; she paints", "open-domain", 1),
        ("Likely", "Likely; she paints", 3, 1),
        ("Likely", "Likely; she paints", 4, 0.5),
        ("red kite, dog, car", "kite, dog, hen", "multi-hop", (2 / 3 + 1 + 0) / 3),
        ("kite dog", "kite, dog", 1, 2 / 3),
        ("That is Not Mentioned.", None, "adversarial", 1),
        ("No information available", "tea", 5, 1),
        ("tea", "tea", 5, 0),
        ("not mentioned", None, "multi-hop", 1),
        ("not mentioned", math.nan, "all", 1),
        ("not mentioned", pd.NA, "all", 1),
        ("2023", np.float32(2023), "all", 1),
        ("None", None, "all", 0),
        ("東京です。", "東京", "all", 2 / 3),
        ("猫、犬", "犬、鳥", "multi-hop", 0.5),
        ("2023年", 2023, "all", 2 / 3),
    ],
)
def test_worked_f1(prediction, gold, category, f1):
    assert answer_f1(prediction, gold, category) == pytest.approx(f1)


@given(TEXTS, TEXTS, CATEGORIES)
def test_f1_is_a_share_and_the_plain_one_is_symmetric(left, right, category):
    assert 0 <= answer_f1(left, right, category) <= 1
    assert answer_f1(left, right, "all") == answer_f1(right, left, "all")
    assert answer_f1(f"The {left} kite!", f"kites {left}", "all") == 1


@pytest.mark.parametrize(
    ("recalled", "gold", "share"),
    [
        ("Bob: I paint kites.", "painting and a red kite", 2 / 3),
        ("kite", "kite kite hen", 0.5),
        ("Ann: No, never.", "No", 1),
        ("Ann: Yes.", "No", 0),
        ("in 2022", 2022, 1),
        ("", "kite", 0),
        ("kite", "?", math.nan),
        ("None", None, math.nan),
        ("kite", pd.NA, math.nan),
    ],
)
def test_worked_overlap(recalled, gold, share):
    assert answer_overlap(recalled, gold) == pytest.approx(share, nan_ok=True)


def test_japanese_overlap_goes_by_words():
    pytest.importorskip("fugashi")
    assert answer_overlap("東京に行った", "京都", "ja") == 0
    assert answer_overlap("京都に行った", "京都", "ja") == 1


@given(TEXTS, TEXTS, TEXTS)
def test_recalling_more_never_lowers_the_overlap(recalled, more, gold):
    gold += " kite"
    assert 0 <= answer_overlap(recalled, gold) <= answer_overlap(f"{recalled} {more}", gold)
    assert answer_overlap(f"{recalled} {gold}", gold) == 1


def test_a_missing_prediction_is_named():
    with pytest.raises(lt.LongtalkError, match="prediction must be a text"):
        answer_f1(None, "tea", 4)
