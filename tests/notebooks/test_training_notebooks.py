import json
import shutil

import numpy as np
import pandas as pd
import pytest

import longtalk as lt
from command import run
from longtalk.corpora import split_episodes
from longtalk.files import bundled
from published import check_run, record

FIRST, SECOND = "07_response_models", "08_pi_retriever"
ADAPTERS = ["nopast", "keynext", "proposed"]


@pytest.fixture(scope="module")
def figures(tmp_path_factory, models, tiny_encoder):
    settings = {"data": "sample", "model": models["model"], "encoder": tiny_encoder}
    settings |= {"n_triplets": 8, "n_train": 8, "max_tokens": 4, "n_seeds": 2, "curve": [0.5]}
    settings |= dict.fromkeys(["n_dev", "n_pools", "n_replies", "n_test", "n_control"], 4)
    settings |= {"n_wide": 400, "budget": 24}
    return run(tmp_path_factory.mktemp("training"), {"all": settings}, "7", "8")


@pytest.mark.parametrize("notebook", [FIRST, SECOND])
def test_it_publishes_and_replays(figures, notebook, tmp_path):
    check_run(figures / notebook, tmp_path)


def test_the_second_reuses_the_firsts_models(figures):
    runs = figures.parents[1] / "runs/tiny"
    assert {path.name for path in runs.glob("adapters/[!.]*")} == set(ADAPTERS)
    assert not list(runs.glob("retrievers/*.earlier-*"))
    assert not [text for text in record(figures / SECOND)["warnings"] if "train" in text]


def test_the_report_quotes_the_reference_runs_on_msc(figures):
    report = (figures.parents[1] / "runs/tiny/report.html").read_text()
    assert report.count("The larger reference run, on msc") == 2


def test_each_stage_learns_from_its_own_episodes(figures, sample):
    splits = split_episodes(sample, 0.1, 0.2, 0)
    for stage, part in {
        "retrievers/keynext": splits.train,
        "retrievers/keynext_half_a": splits.half_a,
        "adapters/nopast": splits.train,
        "adapters/keynext": splits.train,
        "adapters/proposed": splits.half_a,
        "retrievers/proposed": splits.half_b,
        "retrievers/reference_ablation": splits.half_b,
        "rerankers/seed_0": splits.train,
    }.items():
        saved = json.loads(
            (figures.parents[1] / "runs/tiny" / stage / "longtalk.json").read_bytes()
        )
        assert set(saved["episodes"]) == {episode.id for episode in part}, stage
    measured = lt.load_rows(figures / SECOND, "target")["episode"]
    assert set(measured) <= {episode.id for episode in splits.test}


@pytest.mark.parametrize("name", ["keynext", "proposed"])
def test_a_system_works_after_it_is_moved_and_the_run_is_gone(figures, sample, tmp_path, name):
    runs, test = figures.parents[1] / "runs", split_episodes(sample, 0.1, 0.2, 0).test
    asked = {"n": 3, "placebo": False}
    lm = lt.LanguageModel(runs / "tiny/adapters" / name, cache=False)
    parts = lt.core.System(name, lm, str(runs / "tiny/retrievers" / name))
    expected = lt.generate(test, lm, [parts], max_context=1, **asked)
    moved = shutil.copytree(runs / "tiny/systems" / name, tmp_path / "moved")
    hidden = runs.rename(runs.with_name("hidden"))
    try:
        base = lt.LanguageModel(lm.checkpoint.source, cache=False)
        found = lt.generate(test, base, [str(moved)], **asked)
        chat = lt.Chat(moved, ["Ann", "Bob"])
        chat.say("Ann", "I fly a kite.")
        chat.end_session()
        chat.say("Ann", "What do I fly?")
        chat.reply("Bob")
    finally:
        hidden.rename(runs)
    columns = ["recalled_text", "generated"]
    assert found[columns].equals(expected[columns]) and "kite" in str(chat.recalled)


def test_every_seed_is_compared_with_one_turn_and_at_an_equal_budget(figures):
    target, control = (lt.load_rows(figures / SECOND, name) for name in ("target", "equal_budget"))
    assert set(target["condition"]) == {"bm25", "dense", "proposed", "reranker"}
    assert set(control["condition"]) == {"bm25", "dense", "equal_weights", "reranker"}
    assert control["recalled_tokens"].between(12, 24).all() and len(control) == 4 * 4
    assert set(target["seed"]) == set(control["seed"]) == {0, 1}
    assert control.groupby(["episode", "reply"])["seed"].nunique().eq(1).all()


def test_a_lead_with_longer_turns_holds_only_if_it_does_at_an_equal_budget(figures, tmp_path):
    origin, rng = shutil.copytree(figures / SECOND, tmp_path / "origin"), np.random.default_rng(0)
    for table, means in {
        "target": {"reranker": 0.3},
        "equal_budget": {"reranker": 0.3, "dense": 0.31},
    }.items():
        rows = lt.load_rows(origin, table)
        rows = pd.concat(rows.assign(episode=rows["episode"] + f"-{n}") for n in range(10))
        rows["pi"] = rows["condition"].map(means).fillna(0) + rng.normal(0, 0.01, len(rows))
        if table == "target":
            rows["recalled_tokens"] = np.where(rows["condition"] == "reranker", 65, 51)
        rows.to_parquet(origin / f"rows/{table}.parquet", index=False)
    folder = run(tmp_path, {"all": {"replay": str(origin)}}, "8") / SECOND

    target = pd.read_csv(folder / "target.csv", index_col="against")
    assert target["verdict"].to_dict() == {"bm25": "holds", "dense": "may be length"}
    assert target["significant"].all() and set(target["extra_tokens"]) == {14}


def test_the_two_readings_of_figure_3_differ_in_their_first_term_alone(figures):
    one, other = (lt.load_rows(figures / SECOND, name) for name in ("pi", "own_model"))
    assert list(one["loss"]) == list(other["loss"])
    assert one.groupby(["episode", "reply"])["base_loss"].nunique().eq(1).all()
    assert other.groupby(["episode", "reply"])["base_loss"].nunique().eq(2).all()


def test_the_curve_is_measured_on_development_episodes(figures, sample):
    curve = lt.load_rows(figures / SECOND, "curve")
    assert set(curve["episode"]) <= {e.id for e in split_episodes(sample, 0.1, 0.2, 0).dev}
    assert list(curve["condition"].unique()) == ["0 pools", "2 pools", "4 pools"]


def test_the_verdicts_follow_the_rows(tmp_path):
    """The reference run's rows, with scores whose verdicts are known."""
    origin, rng = tmp_path / "origin", np.random.default_rng(0)
    shutil.copytree(bundled("figures/reference.data=msc") / SECOND, origin)

    def rewrite(table, **metrics):
        rows = lt.load_rows(origin, table)
        keys = rows["condition"] + (rows["seed"].astype(str) if "seed" in rows else "")
        for metric, means in metrics.items():
            rows[metric] = keys.map(means).fillna(0) + rng.normal(0, 0.01, len(rows))
        rows.to_parquet(origin / f"rows/{table}.parquet")

    ours = {f"reranker{seed}": mean for seed, mean in enumerate([0.3, 0.3, 0.05])}
    longer = {f"bm25{seed}": 1 for seed in range(3)}  # so the lead over it needs no control
    dense = {f"dense{seed}": 0.1 for seed in range(3)}
    rewrite("target", pi=ours | dense, recalled_tokens=longer)
    consistency = {"proposed": 0.3, "proposed_keynext_retriever": 0.4}
    rewrite("generation", rouge1={"keynext": 0.1, "proposed": 0.1}, consistency_rouge1=consistency)
    rewrite("pi", pi={"keynext": 1, "proposed": 1})
    rewrite("own_model", pi={"keynext": -1, "proposed": 1})
    rewrite("ranking", **{"recall@1": {"proposed": 0.2, "reference_ablation": 0.05}})
    folder = run(tmp_path, {"all": {"replay": str(origin)}}, "8") / SECOND

    # One seed is behind Dense, though the seeds' mean is well ahead.
    target = pd.read_csv(folder / "target.csv")
    assert list(target["verdict"]) == ["holds", "undecided"]
    assert target["significant"].all() and set(target["n"]) == {2000}
    verdicts = list(pd.read_csv(folder / "claims.csv")["verdict"])
    assert verdicts == [*["holds"] * 5, "fails", "undecided", "holds", "holds", "fails"]

    # Where neither label can be foreseen, the paper's contrast between them is not shown.
    rewrite("ranking", **{"recall@1": {"proposed": -0.01, "reference_ablation": -0.01}})
    folder = run(tmp_path, {"all": {"replay": str(origin)}}, "8") / SECOND
    assert list(pd.read_csv(folder / "claims.csv")["verdict"])[-2:] == ["fails", "undecided"]


def test_the_peers_are_timed_in_turn_and_give_the_scorers_values(home, models, tmp_path):
    settings = {"data": "talks", "model": models["model"], "session": 2, "repeats": 2}
    folder = run(home, {"all": settings}, "14") / "14_speed"
    check_run(folder, tmp_path)
    rows = lt.load_rows(folder, "repeats")
    assert list(rows["condition"]) == ["longtalk", "lm-eval"] * 4
    assert rows["difference"].max() < 2e-3
