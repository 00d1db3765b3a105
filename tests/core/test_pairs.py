import numpy as np
import pandas as pd
import pytest

import longtalk as lt
from longtalk.analysis import leaderboard


def rows(rng, nets, episodes=10, each=20, between=0.0):
    """Each condition's placebo has a level of its own, which its net must not show."""
    who = pd.DataFrame({"episode": np.repeat(range(episodes), each)}).assign(
        reply=lambda t: t.index
    )
    tables = []
    for level, (name, net) in enumerate(nets.items()):
        noise = rng.normal(size=len(who)) + np.repeat(between * rng.normal(size=episodes), each)
        tables += [who.assign(condition=name, pi=9 * level + net + noise)]
        tables += [who.assign(condition=f"{name}_placebo", pi=9.0 * level)]
    return pd.concat(tables)


def test_each_pair_is_tested_once_net_against_net():
    table = rows(np.random.default_rng(0), {"a": 2, "b": 0, "c": 1})
    pairs, nets = lt.head_to_head(table), lt.compare(table).set_index("condition")["net"]
    assert list(pairs["condition"] + pairs["against"]) == ["ab", "ac", "cb"]
    wanted = nets[pairs["condition"]].to_numpy() - nets[pairs["against"]].to_numpy()
    assert list(pairs["difference"]) == pytest.approx(wanted)
    assert pairs["p_holm"].min() == pytest.approx(3 * pairs["p"].min())
    assert (pairs["low"] > 0).all() and pairs["needed"].idxmin() == 0


def runs_of(samples, episodes):
    """A group of rows for each run, from each condition's array of runs by items."""
    runs, n = samples["a"].shape
    who = pd.DataFrame({"run": np.repeat(range(runs), n), "reply": np.tile(range(n), runs)})
    who["episode"] = who["reply"] % episodes
    return pd.concat(who.assign(condition=name, pi=own.ravel()) for name, own in samples.items())


def test_harming_its_placebo_does_not_lift_a_store():
    table = rows(np.random.default_rng(0), {"cheat": -0.1, "honest": 0.5})
    table.loc[table["condition"] == "cheat_placebo", "pi"] = -1.5
    [pair], nets = lt.head_to_head(table).itertuples(), leaderboard.nets(table)
    assert pair.condition == nets["condition"][0] == "honest" and pair.significant
    assert pair.difference == pytest.approx(nets["mean"][0] - nets["mean"][1])
    assert nets["mean"][1] == pytest.approx(table.query("condition == 'cheat'")["pi"].mean())


@pytest.mark.parametrize("placebos", [(0, 0), (0, 2), (0, -2)])
def test_equal_nets_are_seldom_told_apart_where_a_placebo_neither_helps_nor_harms(placebos):
    rng, samples = np.random.default_rng(0), {}
    for name, level in zip("ab", placebos, strict=True):
        samples[name] = 1 + max(level, 0) + rng.normal(size=(300, 10))
        samples[f"{name}_placebo"] = level + 2 * rng.normal(size=(300, 10))
    pairs = lt.head_to_head(runs_of(samples, 10), by="run")
    print(f"\nequal nets told apart {(pairs.p < 0.05).mean():.1%} with placebos at {placebos}")
    assert (pairs.p < 0.05).mean() <= 0.065
    assert list(pairs.p < 0.05) == list(pairs.low > 0)


@pytest.mark.parametrize("between", [0, 0.15])
def test_as_many_items_as_are_needed_from_these_episodes_give_the_promised_power(between):
    rng = np.random.default_rng(1)
    shifts = rng.normal(size=10)
    truth = 0.2 + between * (shifts - shifts.mean()) / shifts.std(ddof=1)

    def pairs(runs, each, exact):
        noise = rng.normal(size=(runs, 10 * each))
        gains = np.tile(truth, each) + noise - exact * noise.mean(axis=1, keepdims=True)
        return lt.head_to_head(runs_of({"a": gains, "b": 0 * gains}, 10), by="run")

    # Each pilot is shifted so that it shows the true difference.
    needed = pairs(200, 20, exact=True)["needed"].median()
    power = (pairs(300, round(needed / 10), exact=False)["p"] < 0.05).mean()
    print(f"\npower {power:.1%} with {needed:.0f} items and a spread of {between}")
    assert 0.72 < power < 0.9


def test_no_number_of_items_is_enough_where_the_episodes_disagree():
    table = rows(np.random.default_rng(0), {"a": 0.2, "b": 0}, each=100, between=2)
    [pair] = lt.head_to_head(table).itertuples()
    assert pair.p > 0.05 and pair.needed == np.inf


@pytest.mark.parametrize(
    ("metric", "options", "best"),
    [
        ("loss", {}, "low"),
        ("whole_perplexity", {}, "low"),
        ("loss_removed", {}, "high"),
        ("typos", {"lower_is_better": True}, "low"),
    ],
)
def test_a_metric_knows_its_direction(metric, options, best):
    table = rows(np.random.default_rng(0), {"high": 1, "low": 0}).rename(columns={"pi": metric})
    [pair] = lt.head_to_head(table, metric, **options).itertuples()
    assert pair.condition == best and pair.significant and pair.needed < 200
    assert pair.low < pair.difference < pair.high and (pair.difference < 0) == (best == "low")
    assert options or leaderboard.nets(table, metric=metric)["condition"][0] == best


def test_a_condition_without_a_placebo_is_compared_raw_and_says_so():
    table = rows(np.random.default_rng(0), {"a": 0, "b": 0, "file": 0})
    with pytest.warns(UserWarning, match="compared raw"):
        pairs = lt.head_to_head(table.query("condition != 'file_placebo'"))
    assert list(pairs["basis"]) == ["net", "raw", "raw"] and pairs["difference"][1] > 17


def test_twins_of_one_condition_are_no_test_and_one_condition_is_no_pair():
    table = rows(np.random.default_rng(0), {"a": 1})
    copy = table.assign(condition=table["condition"].str.replace("a", "b", n=1))
    [pair] = lt.head_to_head(pd.concat([table, copy])).itertuples()
    assert pair.difference == 0 and pair.needed == np.inf and not pair.significant
    with pytest.raises(lt.LongtalkError, match="two conditions"):
        lt.head_to_head(table)


def joined(ours, theirs):
    table = rows(np.random.default_rng(0), {"a": 2, "b": 0})
    is_ours = table["condition"].str.startswith("a")
    return pd.concat([table[is_ours].assign(**ours), table[~is_ours].assign(**theirs)])


@pytest.mark.parametrize("function", [lt.compare, lt.head_to_head])
@pytest.mark.parametrize(
    ("ours", "theirs", "said"),
    [
        ({"budget": 32}, {"budget": 128}, "budget: a has 32, and b has 128"),
        ({"budget": 32}, {}, "budget: a has 32.*b has 'none'"),
        ({"setup_k": "1"}, {"setup_k": "5"}, "k: a has '1', and b has '5'"),
        ({"budget": 32, "setup_k": "1"}, {"budget": 32}, "another rule"),
        ({"base_loss": 2, "setup_k": "1"}, {"base_loss": 3}, "base_loss differs"),
    ],
)
def test_rows_of_unlike_runs_are_refused(function, ours, theirs, said):
    with pytest.raises(lt.LongtalkError, match=said):
        function(joined(ours, theirs))


def test_rows_that_state_no_setup_are_judged_by_their_budget_and_base_loss():
    old = {"budget": 32, "base_loss": 2}
    assert len(lt.head_to_head(joined(old, old))) == 1
    assert len(lt.head_to_head(joined({"base_loss": 2, "setup_k": "1"}, {"base_loss": 2}))) == 1
    with pytest.raises(lt.LongtalkError, match="base_loss differs"):
        lt.head_to_head(joined(old, old | {"base_loss": 3}))


def test_unlike_runs_may_be_compared_apart():
    assert len(lt.compare(joined({"setup_k": "1"}, {"setup_k": "5"}), by="setup_k")) == 4


def test_recalling_more_tokens_is_neither_better_nor_worse():
    assert [lt.core.direction(name) for name in ("recalled_tokens", "recall@5")] == [0, 1]
