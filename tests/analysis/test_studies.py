"""The statistics behind the answers of notebook 17, on rows whose truth is known."""

import numpy as np
import pandas as pd
import pytest

from longtalk import analysis
from longtalk.report import pair_verdicts

N = 200


def rows(condition, pi, **columns):
    who = {"episode": [f"e{i % 10}" for i in range(N)], "session": 2, "reply": range(N)}
    return pd.DataFrame(who | {"condition": condition, "pi": pi, "limit": ""} | columns)


def noise(seed, size=0.01):
    return np.random.default_rng(seed).normal(0, size, N)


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
