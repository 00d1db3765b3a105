import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from longtalk.core.comparison import compare, holm, net
from longtalk.core.jackknife import estimate
from longtalk.errors import LongtalkError, LongtalkWarning

pytestmark = pytest.mark.filterwarnings("error")
quick = settings(derandomize=True, max_examples=15, deadline=None, database=None)
SIZES = (3, 5, 8, 9, 12, 14, 20, 25, 31, 60)
TEST = ["net", "net_low", "net_high", "p", "p_holm"]


def tidy(sizes=SIZES, conditions=("bm25", "bm25_placebo"), seed=0, per_session=4):
    """Reply and session numbers start again in each episode, as they do in real corpora."""
    rng = np.random.default_rng(seed)
    rows = [  # All are well above 0, so no placebo harms.
        (f"e{episode}", reply // per_session, reply, condition, 99 + shift + rng.normal())
        for condition in conditions
        for episode, (size, shift) in enumerate(
            zip(sizes, rng.normal(size=len(sizes)), strict=True)
        )
        for reply in range(size)
    ]
    return pd.DataFrame(rows, columns=["episode", "session", "reply", "condition", "pi"])


def values(table, condition):
    return table.loc[table.condition == condition, "pi"].to_numpy()


def test_columns_and_order():
    result = compare(tidy(conditions=["recent", "bm25", "bm25_placebo"]))
    assert " ".join(result.columns) == (
        "condition metric mean low high n net net_low net_high p p_holm significant "
        "clusters clustered_by"
    )
    assert list(result.condition) == ["recent", "bm25", "bm25_placebo"]
    assert result.loc[[0, 2], TEST].isna().all(axis=None)
    assert result.loc[1, TEST].notna().all()
    assert result.significant.dtype == bool and not result.significant[[0, 2]].any()
    assert result.loc[0, ["n", "clusters", "clustered_by"]].tolist() == [187, 10, "episode"]


def test_agrees_with_statsmodels():
    table = tidy()
    row = compare(table).iloc[0]
    own, placebo = values(table, "bm25"), values(table, "bm25_placebo")
    groups = np.repeat(range(10), SIZES)
    t = stats.t(187**2 / sum(size**2 for size in SIZES) - 1)
    for sample, found in (
        (own, row[["mean", "low", "high"]]),
        (own - placebo, row[["net", "net_low", "net_high"]]),
    ):
        model = sm.OLS(sample, np.ones(len(sample)))
        fit = model.fit(cov_type="cluster-jk", cov_kwds={"groups": groups})
        mean, low, high = found
        plain = fit.bse[0] * t.ppf(0.975)
        assert mean == pytest.approx(fit.params[0])
        assert 1.12 < min(mean - low, high - mean) / plain < 1.13
        assert max(mean - low, high - mean) / plain < 2
    assert row.p > 2 * t.sf(abs(fit.tvalues[0]))


def test_equal_clusters_give_the_t_test_of_their_means_widened_towards_their_long_tail():
    means = np.array([0.5, 0.6, 0.7, 0.8, 0.9, 1.0, 3.0])
    table = tidy(sizes=[6] * 7, conditions=["a"]).assign(pi=np.repeat(means, 6))
    row = compare(pd.concat([table, table.assign(condition="a_placebo", pi=0.0)])).loc[0]
    below, above = (
        stats.sem(means) * (1 + 0.74 * skew / 7**0.5)
        for skew in (0.4, stats.skew(means, bias=False))
    )
    t = stats.t(6)
    assert [row.net_low, row.net_high, row.p] == pytest.approx(
        [
            means.mean() - t.ppf(0.975) * below,
            means.mean() + t.ppf(0.975) * above,
            2 * t.sf(means.mean() / below),
        ]
    )


def test_one_dominant_episode_leaves_one_degree_of_freedom():
    row = compare(tidy(sizes=[2, 2, 2, 2, 100]), against="bm25_placebo").loc[0]
    error = abs((row.net_low if row.net > 0 else row.net_high) - row.net) / stats.t.ppf(0.975, 1)
    assert row.p == pytest.approx(2 * stats.t.sf(abs(row.net) / error, 1))


@pytest.mark.parametrize(("own", "placebo"), [(-0.1, -5), (2, -5), (2, 0), (2, 1), (-2, 1)])
def test_a_placebo_that_harms_earns_no_credit(own, placebo):
    table = tidy()
    table["pi"] -= table.groupby("condition").pi.transform("mean")
    table["pi"] += np.where(table.condition == "bm25", own, placebo)
    row = compare(table).loc[0]
    plain = compare(table.assign(other=table.pi), "other").loc[0]
    alone = estimate(table, lambda part: values(part, "bm25").mean())
    assert plain.net == pytest.approx(own - placebo)
    assert row.net == pytest.approx(own - max(placebo, 0)) == net(table, "bm25")
    assert [row.net_low, row.net_high, row.p] == pytest.approx(
        [min(row.low, plain.net_low), min(row.high, plain.net_high), max(alone.p, plain.p)]
    )
    rival = compare(table.replace("bm25_placebo", "dense"), against="dense").loc[0]
    assert rival.net == pytest.approx(own - placebo)


def test_a_net_needs_the_twin_and_one_row_for_each_item():
    with pytest.raises(LongtalkError, match="Unknown condition 'bm25_placebo'"):
        net(tidy(conditions=["bm25"]), "bm25")
    with pytest.raises(LongtalkError, match="repeat a reply"):
        net(pd.concat([tidy(), tidy()]), "bm25")


def test_oracles_stay_marked():
    table = tidy(conditions=["bm25", "best"])
    assert list(compare(table.assign(oracle=table.condition == "best")).oracle) == [False, True]


def test_groups_and_metrics_are_corrected_together():
    table = pd.concat([tidy(seed=budget).assign(budget=budget) for budget in (64, 8)])
    table["gain"] = table.pi + 10 * (table.condition == "bm25")
    result = compare(table, ["pi", "gain"], by="budget")
    assert list(result.budget) == [64] * 4 + [8] * 4
    assert list(result.metric) == ["pi", "gain"] * 4
    assert result["mean"][4] == pytest.approx(values(tidy(seed=8), "bm25").mean())
    tests = result.dropna().sort_values("p")
    corrected = np.maximum.accumulate(tests.p.to_numpy() * [4, 3, 2, 1]).clip(max=1)
    assert list(tests.p_holm) == pytest.approx(corrected)
    assert list(tests.significant) == [True, True, False, False]


def test_a_group_without_a_label_is_kept():
    table = pd.concat([tidy().assign(budget=8), tidy().assign(budget=np.nan)])
    assert compare(table, by=["budget"]).budget.isna().tolist() == [False, False, True, True]


def test_against_another_condition():
    table = tidy(conditions=["bm25", "bm25_placebo", "dense"])
    result = compare(table, against="dense")
    assert result.net[0] == pytest.approx(result["mean"][0] - result["mean"][2])
    assert result.loc[[1, 2], TEST].isna().all(axis=None) and result.p_holm[0] == result.p[0]


def test_bounds_follow_from_the_values_or_the_caller_and_never_from_the_name():
    table = tidy()
    table["repetitions"], table["mine"] = table.pi + 5, (table.episode != "e9") * 0.99
    assert compare(table, "repetitions").low[0] > 1.5 and compare(table, "mine").high[0] == 1
    assert compare(table, "mine", bounds=(0, 5)).high[0] > 1
    assert compare(table.assign(pi=table.mine)).high[0] > 1


@pytest.mark.parametrize("value", [0.0, 1.0, False, True])
def test_a_share_of_none_or_all_has_a_width(value):
    row = compare(tidy().assign(hit=value), "hit").loc[0]
    assert row["mean"] == value and row.high - row.low == pytest.approx(1 - 0.025**0.1)
    assert row.net_low < 0 < row.net_high and not row.significant
    found = estimate(tidy().assign(hit=value), lambda part: part.hit.mean())
    assert [found.low, found.high] == pytest.approx([row.low, row.high])


def test_few_episodes_are_clustered_by_session_with_one_warning():
    table = pd.concat([tidy([12, 12]).assign(budget=budget) for budget in (1, 2)])
    with pytest.warns(LongtalkWarning, match="clustered by session") as caught:
        result = compare(table, by="budget")
    assert len(caught) == 1
    assert set(result.clustered_by) == {"session"} and set(result.clusters) == {6}


@pytest.mark.parametrize("dropped", [[], ["session"]])
def test_the_replies_of_a_few_sessions_give_means_and_no_interval(dropped):
    table = tidy([200], per_session=50).drop(columns=dropped)
    with pytest.warns(LongtalkWarning, match="no interval"):
        row, found = compare(table).loc[0], estimate(table, lambda part: part.pi.mean())
    assert row[["mean", "net"]].notna().all() and not row.significant
    assert row[["low", "high", "net_low", "net_high", "p"]].isna().all()
    assert np.isnan([found.low, found.high, found.p]).all() and found.n == 200


def test_questions_need_no_session():
    table = tidy([9, 9]).drop(columns="session").rename(columns={"reply": "question"})
    with pytest.warns(LongtalkWarning, match="clustered by question"):
        assert list(compare(table).n) == [18, 18]


def test_only_common_replies_are_compared():
    whole = tidy()
    holed = whole.drop(index=[10, 11])
    holed.loc[187 + 20, "pi"] = np.nan
    with pytest.warns(LongtalkWarning, match="184 of 187 are left.*bm25 has the fewest, 185"):
        result = compare(holed)
    pd.testing.assert_frame_equal(result, compare(whole[~(whole.index % 187).isin([10, 11, 20])]))


def test_a_condition_without_values_is_left_out_for_that_metric_alone():
    table = tidy(conditions=["none", "bm25"])
    table["consistency"] = table.pi.where(table.condition != "none")
    result = compare(table.assign(unused=np.nan), ["consistency", "pi", "unused"])
    assert result[["condition", "metric", "n"]].to_numpy().tolist() == [
        ["none", "pi", 187],
        ["bm25", "consistency", 187],
        ["bm25", "pi", 187],
    ]


@pytest.mark.parametrize(("gap", "p"), [(0, np.nan), (0.1, 2 / 2**10)])
def test_a_constant_difference_takes_the_sign_test_and_none_takes_no_test(gap, p):
    table = tidy()
    table["pi"] = np.concatenate([values(table, "bm25") + gap, values(table, "bm25")])
    assert compare(table).loc[0, TEST].tolist() == pytest.approx([gap, gap, gap, p, p], nan_ok=True)


def test_corpus_distinct_gets_no_interval_and_no_test():
    table = tidy()
    row = compare(table.assign(distinct1=0.3 + (table.condition == "bm25") / 100), "distinct1").loc[
        0
    ]
    assert row[["mean", "net"]].tolist() == pytest.approx([0.31, 0.01])
    assert row[["low", "high", "net_low", "p"]].isna().all() and not row.significant


def test_one_reply_has_a_mean_and_nothing_more():
    with pytest.warns(LongtalkWarning):
        row = compare(tidy([1])).loc[0]
    assert row["mean"] == tidy([1]).pi[0] and row.n == 1
    assert row[["low", "high", "net_low", "p", "p_holm"]].isna().all() and not row.significant


def test_an_empty_table_gives_an_empty_result():
    result = compare(tidy()[:0])
    assert result.empty and list(result.columns) == list(compare(tidy()).columns)


@pytest.mark.parametrize("dtype", [bool, "boolean", object])
def test_booleans_are_shares(dtype):
    table = tidy()
    row = compare(table.assign(hit=(table.episode != "e9").astype(dtype)), "hit").loc[0]
    assert row["mean"] == pytest.approx(127 / 187)
    assert 0 <= row.low < row["mean"] < row.high == 1


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: pd.concat([t, t[:2]]), {}, "2 rows repeat a reply"),
        (lambda t: t, {"metric": "pie"}, "Did you mean 'pi'"),
        (lambda t: t, {"metric": []}, "at least one"),
        (lambda t: t, {"by": "budget"}, "Unknown column 'budget'"),
        (lambda t: t, {"by": "condition"}, "Cannot group"),
        (lambda t: t, {"against": "bm52"}, "Did you mean 'bm25'"),
        (lambda t: t.drop(columns="reply"), {}, "'reply' or a 'question'"),
        (lambda t: t.assign(episode=None), {}, "'episode' is empty"),
        (lambda t: t.assign(pi="high"), {}, "must hold numbers"),
        (lambda t: t.assign(pi=np.inf), {}, "infinite"),
        (lambda t: t.assign(reply=range(len(t))), {}, "No reply has a value under every"),
        (lambda t: t.to_dict(), {}, "must be a DataFrame"),
    ],
)
def test_bad_tables(change, options, message):
    with pytest.raises(LongtalkError, match=message):
        compare(change(tidy()), **options)


tables = st.builds(
    tidy, sizes=st.lists(st.integers(1, 12), min_size=5, max_size=8), seed=st.integers(0, 99)
)


@quick
@given(tables, st.floats(0.01, 100), st.floats(0, 100))
def test_row_order_and_units_do_not_matter(table, scale, shift):
    changed = table.assign(pi=table.pi * scale + shift).sample(frac=1, random_state=0)
    with warnings.catch_warnings(action="ignore", category=LongtalkWarning):
        before, after = (
            compare(t.rename(columns={"pi": "x"}), "x", bounds=(-np.inf, np.inf))
            .set_index("condition")
            .loc["bm25"]
            for t in (table, changed)
        )
    assert [after.low, after.net_high, after.p] == pytest.approx(
        [before.low * scale + shift, before.net_high * scale, before.p], abs=1e-8
    )
    assert (before.p < 0.05) == (not before.net_low <= 0 <= before.net_high)


@quick
@given(tables)
def test_estimate_of_a_mean_is_what_compare_gives(table):
    with warnings.catch_warnings(action="ignore", category=LongtalkWarning):
        row = compare(table).loc[0]
        found = estimate(table, lambda part: values(part, "bm25").mean())
    assert list(found) == pytest.approx(row[["mean", "low", "high", "n"]].tolist())


@given(st.lists(st.sampled_from([0.0, 0.01, 0.5, np.nan]) | st.floats(0, 1), max_size=8))
@quick
def test_holm_agrees_with_statsmodels_whatever_the_index(values):
    p = pd.Series(values, index=[7] * len(values), dtype=float)
    expected = p.copy()
    if p.notna().any():
        expected[p.notna()] = multipletests(p.dropna(), method="holm")[1]
    pd.testing.assert_series_equal(holm(p), expected)
