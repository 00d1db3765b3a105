"""The statistics behind the answers of notebooks 02 to 04 and 17, on rows whose truth is known."""

import math

import numpy as np
import pandas as pd
import pytest

import longtalk as lt
from longtalk import analysis
from longtalk.report import matching_tokens, pair_verdicts, paying_steps
from made_up import numbered

N = 200


def rows(condition, pi, **columns):
    who = {"episode": [f"e{i % 10}" for i in range(N)], "session": 2, "reply": range(N)}
    return pd.DataFrame(who | {"condition": condition, "pi": pi, "limit": ""} | columns)


def noise(seed, size=0.01):
    return np.random.default_rng(seed).normal(0, size, N)


def test_the_sources_of_a_gain_add_up_to_it():
    means = {"random_placebo": 0.02, "random": 0.03, "bm25": 0.08, "bm25_placebo": 0.04}
    table = pd.concat(rows(name, mean + noise(i)) for i, (name, mean) in enumerate(means.items()))
    found = analysis.sources_of_gain(table).set_index(["metric", "part"])["mean"]
    assert list(found["pi"]) == pytest.approx([0.02, 0.01, 0.05], abs=0.003)
    assert found["pi"].sum() == pytest.approx(table.query("condition == 'bm25'")["pi"].mean())
    assert found["share_of_gain"].sum() == pytest.approx(1)
    with pytest.raises(lt.LongtalkError, match="need `random`"):
        analysis.sources_of_gain(table[table["condition"].str.startswith("bm25")])


def test_the_tails_hold_what_their_replies_give():
    pi = np.r_[4.0, 2.0, -1.0, -1.0, [0.5] * (N - 4)]
    found = analysis.weight_of_tails(pd.concat([rows("a", pi), rows("a_placebo", 0.0)]))
    assert list(found["mean"]) == pytest.approx([6 / N, 98 / N, -2 / N, 6 / 102])


def test_no_share_is_given_of_a_net_that_may_be_nothing():
    found = analysis.weight_of_tails(
        pd.concat([rows("a", noise(0)), rows("a_placebo", noise(0)[::-1])])
    )
    assert set(found["metric"]) == {"net"}


def curve(name, gains, seed, size=0.01):
    return pd.concat(
        rows(name + twin, budget and share * gain + noise([seed, budget, len(twin)], size)).assign(
            budget=budget, recalled_tokens=budget
        )
        for budget, gain in {0: 0.0, **gains}.items()
        for twin, share in (("", 1), ("_placebo", 0.5))
    )


def test_history_pays_up_to_its_last_step_with_a_net_gain():
    steps = analysis.gain_by_step(curve("history", {100: 0.04, 500: 0.1, 2000: 0.1}, 0))
    assert list(zip(steps["start"], steps["budget"], strict=True))[1:] == [(100, 500), (500, 2000)]
    assert list(steps["net_per_1k"]) == pytest.approx([0.2, 0.075, 0], abs=0.02)
    assert paying_steps(steps).endswith("ends at 500 tokens.")


def matches(seed, gains, size=0.05):
    both = pd.concat(
        [curve("history", {8000: 0.1}, 2 * seed, size), curve("bm25", gains, 2 * seed + 1, size)]
    )
    return analysis.tokens_to_match(analysis.curves(both, ["pi"]), rows=both), both


def test_the_interval_of_the_matching_tokens_holds_the_truth():
    found = pd.concat(matches(seed, {100: 0.05, 300: 0.15, 500: 0.25})[0] for seed in range(10))
    assert ((found["low"] < found["tokens"]) & (found["tokens"] < found["high"])).all()
    assert ((found["low"] < 200) & (found["high"] > 200)).mean() >= 0.9
    assert (found["low"].median(), found["high"].median()) == (100, 300)
    assert list(found.loc[:, "tokens":"high"]) == ["tokens", "low", "high"]


def test_the_interval_holds_the_truth_of_a_curve_that_flattens():
    """The gain rises with the logarithm of the tokens, and meets the window's at 256."""
    found, _ = matches(0, {128: 0.05, 512: 0.15, 2048: 0.25}, size=0.005)
    assert ((found["low"] < 256) & (found["high"] > 256)).all()


def test_no_match_is_claimed_or_denied_that_the_rows_leave_open():
    found, _ = matches(0, {100: 0.02, 300: 0.099})
    short = found[:1].assign(tokens=math.nan)
    assert "BM25 is not shown to match it or to fall short" in matching_tokens(short)
    found, _ = matches(0, {100: 0.5}, size=5)
    assert matching_tokens(found[:1].assign(window_pi=0.1)).endswith("may be no gain to match.")


def test_a_retriever_that_never_matches_has_a_lower_bound_and_a_share():
    found, both = matches(0, {100: 0.02, 300: 0.04}, size=0.01)
    assert list(found["low"]) == [300, 300] and (found["high"] == math.inf).all()
    assert "does not match it, reaching 4" in matching_tokens(found[:1].assign(pi_at_most=0.045))
    shares = analysis.window_shares(both)
    assert list(shares["mean"]) == pytest.approx([0.2, 0.4] * 2, abs=0.05)


def test_a_share_leaves_out_the_whole_just_when_the_tokens_interval_does():
    """The window's gain is barely above 0 here, which is where other intervals of a ratio err."""
    checked = 0
    for seed in range(6):
        window = curve("history", {8000: 0.1}, 2 * seed, 0.3)
        both = pd.concat([window, curve("bm25", {100: 0.04, 300: 0.17}, 2 * seed + 1, 0.02)])
        found = analysis.tokens_to_match(analysis.curves(both, ["pi"]), rows=both).set_index("gain")
        for share in analysis.window_shares(both).dropna().itertuples():
            assert share.low < share.mean < share.high
            assert (share.high < 1) == (share.budget <= found["low"][share.gain])
            assert (share.low > 1) == (share.budget >= found["high"][share.gain])
            checked += 1
    assert checked >= 10


def test_the_earliest_replies_come_evenly_from_their_sessions():
    replies = lt.sample_replies([numbered("e", 2, 5, 5)])
    assert [(r.session, r.position) for r in analysis.earliest(replies, 3)] == [
        (2, 1),
        (2, 2),
        (3, 1),
    ]
    assert analysis.earliest(replies, None) == replies


def test_growth_is_the_rise_for_each_doubling_of_the_past():
    turns = np.arange(N) + 8
    table = pd.concat([rows("a", 0.03 * np.log2(turns)), rows("a_placebo", 0.01 * np.log2(turns))])
    growth = analysis.growth_with_past(table.assign(candidates=np.r_[turns, turns]))
    assert list(growth["mean"]) == pytest.approx([0.03, 0.01, 0.02])


def test_runs_are_paired_on_shared_items_and_never_across_corpora():
    def run(name, gain, n=N):
        own = [rows("bm25", gain + noise(0)), rows("bm25_placebo", 0.0)]
        return pd.concat(part[:n] for part in own).assign(run=name, base_loss=len(name))

    extra = rows("dense", 0.0, run="small")
    table = pd.concat([run("small", 0.02), extra, run("larger", 0.05, 50), run("gap", 0.3)])
    table = analysis.in_every_run(table)
    settings = pd.DataFrame(
        {"run": ["small", "larger", "gap"], "corpus": ["a", "a", "b"], "seed": 0}
    )
    nets = analysis.nets_by_run(table, settings)
    assert list(zip(nets["condition"], nets["n"], strict=True)) == [
        *[("small", N), ("small", 50), ("larger", 50), ("larger", 50), ("gap", N)]
    ]
    [pair] = analysis.run_against_run(table, settings).itertuples()
    assert (pair.condition, pair.against, pair.n) == ("larger", "small", 50)
    assert pair.difference == pytest.approx(0.03)


def test_a_small_run_takes_no_items_from_a_pair_of_large_ones():
    sizes = {"a": N, "b": N, "few": 50}
    table = pd.concat(
        part[:n].assign(run=name)
        for seed, (name, n) in enumerate(sizes.items())
        for part in (rows("bm25", noise(seed) - seed), rows("bm25_placebo", 0.0))
    )
    pairs = analysis.run_against_run(table, pd.DataFrame({"run": list(sizes), "seed": 0}))
    assert pairs[["condition", "against", "n"]].to_numpy().tolist() == [
        ["a", "b", N],
        ["a", "few", 50],
        ["b", "few", 50],
    ]
    assert pairs["p_holm"].min() / pairs["p"].min() == pytest.approx(3)
    assert pair_verdicts(pairs).startswith("On 50 to 200 items, 3 of the 3 pairs")
    drawn = analysis.pairs_as_conditions(pairs).set_index("condition")["mean"]
    assert drawn["a minus few"] == pytest.approx(2, abs=0.01)
