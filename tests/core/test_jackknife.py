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


def test_intervals_and_tests_hold_their_level():
    rng = np.random.default_rng(0)
    own = noise(rng)
    placebo = own - noise(rng)  # so that the differences are skewed and clustered too
    runs = pd.DataFrame({"run": range(RUNS)}).merge(REPLIES, how="cross")
    table = pd.concat(
        runs.assign(condition=name, pi=sample.ravel())
        for name, sample in (("own", own), ("own_placebo", placebo))
    )
    result = compare(table, by="run").query("condition == 'own'")
    covered = ((result.low <= 0) & (result.high >= 0)).mean()
    rejected = (result.p < 0.05).mean()
    naive = (stats.ttest_1samp(own, 0, axis=1).pvalue > 0.05).mean()
    print(f"\nmean covered {covered:.1%}, naively {naive:.1%}; true null rejected {rejected:.1%}")
    assert 0.94 <= covered <= 0.98
    assert 0.02 <= rejected <= 0.06
    assert naive < 0.6


def test_lognormal_episodes_are_rejected_too_often_as_the_manual_warns():
    means = np.random.default_rng(2).lognormal(size=(RUNS, 10)) - math.exp(0.5)
    runs = pd.DataFrame({"run": range(RUNS)}).merge(REPLIES, how="cross")
    own = runs.assign(condition="own", pi=means[:, EPISODES].ravel())
    result = compare(pd.concat([own, runs.assign(condition="own_placebo", pi=0.0)]), by="run")
    rejected = (result.query("condition == 'own'").p < 0.05).mean()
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


def test_estimate_says_when_episodes_are_too_few():
    with pytest.warns(LongtalkWarning, match="clustered by reply"):
        found = estimate(REPLIES[:13], lambda part: part.reply.mean())
    interval = stats.ttest_1samp(range(13), 0).confidence_interval()
    assert list(found) == pytest.approx([6, *(6 + (np.array(interval) - 6) * 1.0821), 13], abs=1e-3)


def test_a_statistic_that_rests_on_one_episode_has_no_interval():
    with pytest.warns(LongtalkWarning, match="No interval"):
        found = estimate(REPLIES, lambda part: part.reply[part.episode == 0].mean())
    assert list(found) == pytest.approx([2, math.nan, math.nan, 260], nan_ok=True)


@pytest.mark.parametrize(("rows", "mean"), [(0, math.nan), (1, 1)])
def test_too_few_replies_have_no_interval(rows, mean):
    found = estimate(REPLIES[:rows], len)
    assert list(found) == pytest.approx([mean, math.nan, math.nan, rows], nan_ok=True)
