"""Notebooks 00, 01, 03 and 04: on tiny models, and on rows whose truth is known."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest

import longtalk as lt
from command import run
from longtalk.records.folders import to_parquet
from published import check_run, record

NOTEBOOKS = ["00_tour", "01_corpus", "03_context_length", "04_oracles"]
N = 200


@pytest.fixture(scope="module")
def figures(home, models):
    shared = {"data": "talks", "n_replies": 4, "max_tokens": 2, **models}
    shared["retrievers"] = ["bm25", "mine.py:Mine"]
    lengths = {"history_budgets": [32, 64], "retrieved_budgets": [32], "second_budgets": [32]}
    lengths |= {"n_retrieved": 3, "n_questions": 2, "question_budgets": [16], "context_sizes": [1]}
    lengths |= {"generation_budgets": [0, 32], "generation_sizes": [1]}
    oracles = {"oracles": ["bow_oracle"], "n_whole_past": 2, "n_checked": 1}
    oracles |= {"whole_past_retrievers": ["bm25"], "generation_context": 0}
    profile = {"all": shared, "03_context_length": lengths, "04_oracles": oracles}
    return run(home, profile, *NOTEBOOKS)


@pytest.mark.parametrize("notebook", NOTEBOOKS)
def test_it_publishes_and_replays(figures, notebook, tmp_path):
    check_run(figures / notebook, tmp_path)


def test_the_current_session_is_measured_against_no_context(figures):
    folder = figures / "03_context_length"
    rows = lt.load_rows(folder, "context")
    none, one = (own for _, own in rows.groupby("budget"))
    points = pd.read_csv(folder / "recent_history.csv").query("condition == 'context'")
    means = points.set_index(["metric", "budget"])["mean"]
    assert len(one) == 3
    assert list(one["pi"]) == pytest.approx(none["loss"].to_numpy() - one["loss"].to_numpy())
    assert means["pi", 1] == pytest.approx(none["loss"].mean() - one["loss"].mean(), abs=1e-5)
    pooled = (one["loss"] * one["tokens"]).sum() / one["tokens"].sum()
    assert means["perplexity", 1] == pytest.approx(np.exp(pooled), rel=1e-5)


def test_replies_are_generated_after_the_turns_that_the_oracle_picked(figures):
    picked, shown = (
        lt.load_rows(figures / "04_oracles", table).query("condition == 'pi_oracle'")["recalled"]
        for table in ("exhaustive", "generation")
    )
    assert list(picked) == list(shown)


def test_the_pi_oracle_agrees_with_pi(figures):
    rows = lt.load_rows(figures / "04_oracles", "ranking").query("condition == 'pi_oracle'")
    assert rows[["recall@1", "spearman"]].to_numpy() == pytest.approx(np.ones((4, 2)))


def test_one_chat_alone_gets_raw_pi_beside_random(sample, models, tmp_path):
    said = [utterance.text[:40] for utterance in sample[0].utterances][:28]
    lines = (
        f"{13 + n // 4}/03/2024, 10:{n:02} - {['Ann', 'Bob'][n % 2]}: {text}\n"
        for n, text in enumerate(said)
    )
    (tmp_path / "chat.txt").write_text("".join(lines), "utf-8")
    shared = {"data": "chat.txt", "max_tokens": 2, "retrievers": ["bm25"], **models}
    lengths = {"history_budgets": [16, 64], "retrieved_budgets": [16, 32], "second_budgets": [32]}
    lengths |= {"context_sizes": [1], "generation_budgets": [0, 32], "generation_sizes": [1]}
    oracles = {"oracles": [], "n_whole_past": 6, "n_checked": 1, "whole_past_retrievers": ["bm25"]}
    profile = {"all": shared, "03_context_length": lengths, "04_oracles": oracles}
    figures = run(tmp_path, profile, "0", "3", "4")

    for folder in figures.glob("0*"):
        (scratch := tmp_path / folder.name).mkdir()
        check_run(folder, scratch)
        texts = [
            str(record(folder)["results"]),
            *(f.read_text("utf-8") for f in folder.glob("*.tex")),
        ]
        assert "raw PI" in texts[0]
        assert not re.search(r"(?i)\bnets?\b|placebo", " ".join(texts))
        for table in folder.glob("*.csv"):
            assert pd.read_csv(table).filter(like="net").isna().all(axis=None), table.name
    for name in ("00_tour/retrievers", "03_context_length/retrieved", "04_oracles/ranking"):
        table = pd.read_csv(figures / f"{name}.csv")
        assert "random" in set(table["condition"]) and table["low"].notna().all(), name
    points = pd.read_csv(figures / "03_context_length/retrieved.csv")
    assert list(points.query("condition == 'random'")["budget"]) == [0, 16, 32, 64]

    # A tiny model's oracle gains too little for a share to be given.
    known = {"exhaustive": made_up({"bm25": 0.2, "random": 0.1, "pi_oracle": 0.5})}
    folder = replayed_with(
        figures / "04_oracles", tmp_path, known, ["whole_past", "shortlist_check"]
    )
    assert list(pd.read_csv(folder / "shares.csv")["mean"]) == pytest.approx([0.4, 0.2])


def made_up(gains, **columns):
    """Rows of ten episodes, in which each condition has that mean PI and a little noise."""
    noise = np.random.default_rng(columns.get("budget", 0)).normal(0, 0.01, (len(gains), N))
    who = {"episode": [f"e{i % 10}" for i in range(N)], "session": 2, "reply": range(N)}
    return pd.concat(
        pd.DataFrame(who | columns).assign(condition=name, pi=gain + own - own.mean())
        for (name, gain), own in zip(gains.items(), noise, strict=True)
    )


def replayed_with(folder, scratch, tables, without):
    origin = shutil.copytree(folder, scratch / "origin" / folder.name)
    for name, rows in tables.items():
        (origin / f"rows/{name}.parquet").write_bytes(to_parquet(rows))
    for name in without:
        (origin / f"rows/{name}.parquet").unlink()
    return run(scratch, {"all": {"replay": str(origin)}}, folder.name) / folder.name


def test_the_steps_and_the_matching_tokens_of_known_curves(figures, tmp_path):
    def curve(name, nets):
        about = {"limit": "", "loss": 1.0, "tokens": 5}
        return pd.concat(
            made_up({name: net + 0.1, f"{name}_placebo": 0.1}, budget=budget, **about).assign(
                recalled_tokens=budget
            )
            for budget, net in {0: 0, **nets}.items()
        )

    retrieved = [curve("bm25", {100: 0.02, 200: 0.08}), curve("recent", {100: 0.01, 200: 0.02})]
    tables = {"history": curve("history", {100: 0.05, 800: 0.05})}
    tables["retrieved"] = pd.concat(retrieved)
    folder = figures / "03_context_length"
    folder = replayed_with(folder, tmp_path, tables, ["questions", "second_model"])
    steps = pd.read_csv(folder / "steps.csv")
    assert list(steps["difference"]) == pytest.approx([0.05, 0])
    assert list(steps["significant"]) == [True, False]
    matches = pd.read_csv(folder / "tokens_to_match.csv")[["tokens", "low", "high"]]
    np.testing.assert_array_equal(matches, [[150, 100, 200], [np.nan, 200, np.inf]])


def test_a_share_is_given_only_of_a_gain_that_is_shown(figures, tmp_path):
    gains = {"bm25": 0.2, "bm25_placebo": 0.1}
    luck = made_up(gains | {"pi_oracle": 0.5, "pi_oracle_placebo": 0.5})
    gains |= {"shortlist_oracle": 0.8, "shortlist_oracle_placebo": 0.3}
    tables = {"exhaustive": luck, "whole_past": made_up(gains, candidates=9)}
    folder = replayed_with(figures / "04_oracles", tmp_path, tables, ["shortlist_check"])
    early, late = (
        dict(pd.read_csv(folder / f"{name}.csv").set_index("metric")["mean"])
        for name in ("shares", "whole_past_shares")
    )
    assert early == pytest.approx({"share": 0.2 / 0.5})
    assert late == pytest.approx({"share": 0.2 / 0.8, "net_share": 0.1 / 0.5})
    [answer] = [result["text"] for result in record(folder)["results"] if result.get("answer")]
    assert "Share of its net: BM25 20%" in answer
