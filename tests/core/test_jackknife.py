"""Simulations of the stated level. With `pytest -s` they print the rates."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from longtalk.core.comparison import compare
from longtalk.core.jackknife import estimate
from longtalk.errors import LongtalkWarning

RUNS = 1000
EPISODES = np.repeat(range(10), [5, 8, 10, 14, 18, 22, 28, 35, 45, 75])
REPLIES = pd.DataFrame({"episode": EPISODES, "reply": range(len(EPISODES))})


def noise(rng):
    """Mean 0, skewed within and between episodes; a fifth of the variance is the episode's."""
    episode = (rng.gamma(2, size=(RUNS, 10)) - 2) / math.sqrt(2)
    return episode[:, EPISODES] + 2 * (rng.exponential(size=(RUNS, len(EPISODES))) - 1)


def means_of(samples, episodes=EPISODES):
    """`compare`'s row for each sample, whose `net` is its mean."""
    runs, n = samples.shape
    names = np.repeat([*map(str, range(runs)), "zero"], n)
    table = pd.DataFrame({"condition": names, "x": np.append(samples, np.zeros(n))})
    table = table.assign(episode=np.tile(episodes, runs + 1), reply=np.tile(range(n), runs + 1))
    return compare(table, "x", against="zero")[:runs]


def test_intervals_and_tests_hold_their_level():
    samples = noise(np.random.default_rng(0))
    result = means_of(samples)
    covered = ((result.low <= 0) & (result.high >= 0)).mean()
    naive = (stats.ttest_1samp(samples, 0, axis=1).pvalue > 0.05).mean()
    print(f"\nmean covered {covered:.1%}, naively {naive:.1%}")
    assert 0.94 <= covered <= 0.98 and naive < 0.6
    assert (result.p < 0.05).mean() == pytest.approx(1 - covered)


@pytest.mark.parametrize("between", [0, 1])
@pytest.mark.parametrize("sizes", [[150, 150, 3, 3, 3], [100, 3, 3, 3, 3], [40] * 3 + [4] * 12])
def test_uneven_episodes_hold_the_level(sizes, between):
    rng, episodes = np.random.default_rng(0), np.repeat(range(len(sizes)), sizes)
    shifts = between * rng.normal(size=(RUNS, len(sizes)))[:, episodes]
    rejected = (means_of(shifts + rng.normal(size=shifts.shape), episodes).p < 0.05).mean()
    print(f"\ntrue null rejected {rejected:.1%} with sizes {sizes} and spread {between}")
    assert rejected <= 0.065


def test_lognormal_episodes_are_rejected_too_often_as_the_manual_says():
    means = np.random.default_rng(2).lognormal(size=(RUNS, 10)) - math.exp(0.5)
    rejected = (means_of(means[:, EPISODES]).p < 0.05).mean()
    print(f"\ntrue null rejected {rejected:.1%} with lognormal episodes")
    assert 0.06 < rejected < 0.2


def test_the_interval_of_a_ratio_holds_its_level():
    rng = np.random.default_rng(1)
    oracle = 6 + noise(rng)
    gain = oracle / 2 + noise(rng)
    found = [
        estimate(REPLIES.assign(gain=a, oracle=b), lambda part: part.gain.sum() / part.oracle.sum())
        for a, b in zip(gain[:400], oracle[:400], strict=True)
    ]
    covered = np.mean([low <= 0.5 <= high for _, low, high, _ in found])
    print(f"\nratio covered {covered:.1%}")
    assert 0.90 <= covered <= 0.98


@pytest.mark.filterwarnings("ignore:Where there are fewer")
def test_estimate_reads_each_row_a_bounded_number_of_times():
    def reads(n):
        seen = []
        table = pd.DataFrame({"episode": 0, "question": range(n), "condition": "a"})
        table["x"] = np.random.default_rng(0).normal(size=n)
        found = estimate(table, lambda part: seen.append(len(part)) or part.x.mean())
        [row] = compare(table, "x").itertuples()
        assert found.high - found.low == pytest.approx(row.high - row.low, rel=0.2)
        return sum(seen) / n

    assert reads(500) == reads(2000) == 100


def test_a_statistic_that_rests_on_one_episode_has_no_interval():
    with pytest.warns(LongtalkWarning, match="No interval"):
        found = estimate(REPLIES, lambda part: part.reply[part.episode == 0].mean())
    assert list(found) == pytest.approx([2, math.nan, math.nan, 260], nan_ok=True)


@pytest.mark.filterwarnings("ignore:Where the items")
@pytest.mark.parametrize(("rows", "mean"), [(0, math.nan), (1, 1)])
def test_too_few_replies_have_no_interval(rows, mean):
    found = estimate(REPLIES[:rows], len)
    assert list(found) == pytest.approx([mean, math.nan, math.nan, rows], nan_ok=True)
