import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from longtalk.analysis.ratings.statistics import (
    confident_only,
    rater_agreement,
    rating_means,
    wilcoxon_tests,
)
from longtalk.analysis.ratings.study import Key, Pair
from longtalk.errors import LongtalkError

pytestmark = pytest.mark.filterwarnings("ignore::longtalk.errors.LongtalkWarning")
NAN = math.nan
RUBRIC = {"criteria": {"consistency": "", "coherence": ""}, "scale": {}, "asks_confidence": True}


def key_of(n, raters, same=()):
    shared = {"session": None, "reply": "r", "context": "", "speaker": "Ann"}
    pairs = [Pair(episode=f"e{i}", texts=("a", "ab"[i not in same]), **shared) for i in range(n)]
    rest = {"sources": (), "note": "", "seed": 0, "delimiter": ","}
    return Key(systems=("z", "y"), rubric=RUBRIC, n_raters=raters, pairs=pairs, **rest)


def rated(first, second, unsure=(), same=()):
    """Each system's ratings of coherence, by reply and rater."""
    first, second = (np.array(side, float).reshape(len(side), -1) for side in (first, second))
    grid = key_of(*first.shape, same).grid().query("criterion == 'coherence'")
    places = [(i, text, r) for i, r in np.ndindex(first.shape) for text in "ab"]
    sure = [False if place in unsure else None for place in sorted(places)]
    ratings = np.stack([first, second], axis=1).ravel()
    return grid.assign(source="collected", rating=ratings, confident=pd.array(sure, "boolean"))


def test_means_and_their_intervals_by_hand():
    means = rating_means(rated([[1, 3]] * 5, [[1, 1], [1, 3], [3, 3], [3, 5], [5, 5]]))
    assert means[["condition", "mean", "n"]].to_numpy().tolist() == [["z", 2, 5], ["y", 3, 5]]
    margin = 2.7764 * math.sqrt(2.5 / 5)  # t with 4 degrees of freedom
    margin *= 1 + 0.74 * 0.4 / math.sqrt(5)  # the least widening for skew
    expected = [1, 1 - margin, 1 + margin]
    assert means.loc[1, ["net", "net_low", "net_high"]].tolist() == approx(expected, abs=1e-4)


def test_a_lenient_rater_who_skips_one_system_makes_no_difference():
    with pytest.warns(UserWarning, match="5 rating.s. count in no mean"):
        means = rating_means(rated([[2, NAN]] * 5, [[2, 5]] * 5))
    assert means["mean"].tolist() == [2, 2]
    with pytest.raises(LongtalkError, match="No rater has yet rated both"):
        rating_means(rated([NAN], [3]))


def test_one_doubt_drops_the_reply_for_both_systems_and_a_blank_does_not():
    ratings = rated([[1, 1], [2, 2], [3, 3]], [[5, 5], [4, 4], [2, 2]], unsure={(0, "b", 1)})
    kept = confident_only(ratings)
    assert rating_means(kept)["mean"].tolist() == [2.5, 3]


def test_wilcoxon_on_darwins_maize():
    """Fisher's differences, as in the documentation of scipy.stats.wilcoxon."""
    heights = [6, 8, 14, 16, 23, 24, 28, 29, 41, -48, 49, 56, 60, -67, 75]
    [test] = wilcoxon_tests(rated([0] * 15, heights)).itertuples()
    assert (test.w_above, test.w_below, test.p) == (96, 24, approx(0.041259765625))


def test_wilcoxon_drops_zeros_and_ties_equal_thirds():
    # The differences are 1/3, 1/3, -1/3, 1 and 0, with the ranks 2, 2, 2 and 4. Of the 16 ways to
    # sign them, 4 give a sum of 8 or more.
    first = [[1, 1, 1], [4, 4, 5], [3, 3, 2], [1, 1, 1], [2, 3, 4]]
    second = [[1, 1, 2], [4, 5, 5], [3, 2, 2], [2, 2, 2], [4, 3, 2]]
    [test] = wilcoxon_tests(rated(first, second)).itertuples()
    assert (test.above, test.below, test.level, test.w_above, test.w_below) == (3, 1, 1, 8, 2)
    assert test.p == approx(0.5)


def test_wilcoxons_normal_approximation_is_corrected_for_ties():
    # With all ranks tied it is the sign test: z = (15 - 5) / sqrt(20).
    [test] = wilcoxon_tests(rated([3] * 20, [4] * 15 + [2] * 5)).itertuples()
    assert test.p == approx(math.erfc(10 / math.sqrt(20) / math.sqrt(2)))


def test_holms_correction_runs_over_the_criteria():
    cases = {"a": [2] * 7, "b": [2] * 6 + [3], "c": [3] * 7}
    parts = {name: rated([3] * 7, second).dropna(subset="rating") for name, second in cases.items()}
    ratings = pd.concat(part.assign(criterion=name) for name, part in parts.items())
    tests = wilcoxon_tests(ratings)
    assert tests["p"].tolist() == approx([2 / 128, 2 / 64, 1])
    assert tests["p_holm"].tolist() == approx([6 / 128, 4 / 64, 1])


def test_kappa_by_hand_counts_a_shared_item_once_and_an_incomplete_one_never():
    # The items are 111, 112, 222, 123 and 333: agreement is 2/3, and by chance 77/225.
    first = [[1, 1, 1], [2, 2, 2], [3, 3, 3], [5, 5, NAN]]
    second = [[1, 1, 2], [1, 2, 3], [3, 3, 3], [NAN, 1, 4]]
    kappa = rater_agreement(rated(first, second, same={2})).set_index("metric").loc["coherence"]
    assert kappa[["mean", "items", "raters"]].tolist() == approx([73 / 148, 5, 3])


@pytest.mark.parametrize("sides", [([1, 2], [3, 4]), ([[4, 4]], [[4, 4]])])
def test_kappa_is_undefined_for_one_rater_or_one_value(sides):
    kappas = rater_agreement(rated(*sides))
    assert kappas["mean"].isna().all()


def test_simulated_ratings_say_so_and_do_not_mix_with_collected_ones():
    simulated = rated([1], [2]).assign(source="simulated")
    for analyse in (rating_means, wilcoxon_tests, rater_agreement):
        assert set(analyse(simulated)["source"]) == {"simulated"}
        with pytest.raises(LongtalkError, match="cannot be analysed together"):
            analyse(pd.concat([simulated, rated([1], [2])]))
