"""Every notebook runs through papermill, at tiny settings."""

import hashlib
import json

import nbformat
import numpy as np
import pandas as pd
import pytest
import yaml
from matplotlib.image import imread

import longtalk as lt
from command import run
from longtalk import runner
from longtalk.analysis.training import check_target
from longtalk.files import bundled, corpus_folders
from longtalk.report.figures import redraw_folder
from longtalk.report.page import Folders
from longtalk.report.parameters import declared

NOTEBOOKS = sorted(path.stem for path in bundled("notebooks").glob("*.ipynb"))
EXPECTED = {
    "00_tour": ("retrievers", "longest_placebo", "pi"),
    "01_corpus": ("sessions", "session", "utterances"),
    "02_pi_histograms": ("overall", "bm25_placebo", "pi"),
    "03_context_length": ("retrieved", "bow_oracle_placebo", "perplexity@128"),
    "04_oracles": ("whole_past", "shortlist_oracle_placebo", "pi"),
    "05_locomo_select": ("selected", "bm25_placebo", "pi"),
    "06_evidence_recall": ("all", "hybrid", "recall@10"),
    "07_response_models": ("pi", "keynext_placebo", "pi"),
    "08_pi_retriever": ("ranking", "proposed", "recall@1"),
    "09_memory_modules": ("selection", "random", "f1"),
    "10_memory_responses": ("stages", "extractor_oracle", "net"),
    "11_multi_session": ("measures", "no_shared", "repetition"),
    "12_human_evaluation": ("simulated_means", "episode", "closeness"),
    "13_build_dataset": ("sessions", "session", "utterances"),
    "14_speed": ("unrelated", "minicons", "seconds"),
    "15_leaderboard": ("questions", "Mine", "net"),
    "16_validity": ("padding", "padded_names", "net"),
    "17_side_by_side": ("BM25", "seed 1", "net"),
}
TRAINING = {"n_triplets": 8, "n_train": 8, "n_dev": 4, "n_labelled": 4, "n_test": 4, "n_wide": 4}
MEMORY = {
    "data": "sample",
    "n_examples": dict.fromkeys(["extractor", "summariser", "responder", "selector"], 4),
    "span": 16,
    "n_labelled": 1,
    "n_episodes": 1,
}
# Only a trained model selects for a reason, and this is the quickest.
PYTHIA = "EleutherAI/pythia-70m"
CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"
PLUG_IN = """
class Mine:
    def __init__(self):
        self.lines = []

    def add(self, session):
        self.lines += [u.line for u in session.utterances]

    def search(self, query):
        return self.lines[::-1]
"""
SELECT = {"model": PYTHIA, "n_sessions": None, "check_episodes": 1, "n_selected": 3}


@pytest.fixture(scope="module")
def models(tiny_model):
    return {"model": str(tiny_model("llama")), "second_model": str(tiny_model("gpt2"))}


@pytest.fixture(scope="module")
def talks(tmp_path_factory):
    """Three episodes of the sample, cut to three sessions."""
    folder = tmp_path_factory.mktemp("a user's folder")
    (folder / "talks").mkdir()
    for name in ("allotment.yaml", "boat.yaml", "band.yaml"):
        talk = yaml.safe_load((bundled("data/sample") / name).read_text("utf-8"))
        talk["sessions"] = talk["sessions"][:3]
        talk["questions"] = [q for q in talk["questions"] if max(q["evidence"]) < "D4"]
        (folder / "talks" / name).write_text(yaml.safe_dump(talk))
    return folder / "talks"


@pytest.fixture(scope="module")
def figures(talks, models, tiny_encoder):
    profile = {
        "all": {"data": "talks", "n_replies": 4, "max_tokens": 4, **models, **TRAINING},
        "05_locomo_select": SELECT | {"version": 2},
    }
    for notebook in ("07_response_models", "08_pi_retriever"):
        profile[notebook] = {"data": "sample", "encoder": tiny_encoder}
    profile["08_pi_retriever"] |= {"n_seeds": 2}
    measured = MEMORY | {"n_sessions": 2, "bertscore_model": "distilbert/distilbert-base-uncased"}
    profile["09_memory_modules"] = measured | {"n_replies": 20}
    profile["10_memory_responses"] = measured | {"n_written": 4, "n_questions": 3}
    profile["10_memory_responses"] |= {"systems": ["episode", "rsum"], "steps": ["episode_dated"]}
    profile["11_multi_session"] = MEMORY | {"n_trials": 4, "systems": ["no_shared", "episode"]}
    # Single replies are rated in test_own_data.py.
    profile["12_human_evaluation"] = {"self_chats": ["no_shared", "episode"]}
    profile["13_build_dataset"] = MEMORY | {"data": None, "n_episodes": 3, "n_sessions": 1}
    del profile["13_build_dataset"]["n_labelled"]
    profile["14_speed"] = {"session": 2, "n_turns": 1, "n_memories": 2, "n_pairs": 2, "repeats": 1}
    profile["14_speed"] |= {"timed": ["unrelated"], "peers": ["minicons"], "oracle_session": 2}
    (talks.parent / "mine.py").write_text(PLUG_IN)
    for notebook in ("02_pi_histograms", "04_oracles", "06_evidence_recall"):
        profile[notebook] = {"retrievers": ["random", "bm25", "hybrid", "mine.py:Mine"]}
    profile["11_multi_session"]["systems"] += ["mine.py:Mine"]
    profile["15_leaderboard"] = {"systems": ["bm25", "evidence", "mine.py:Mine"], "n_curve": 4}
    profile["15_leaderboard"] |= {"n_questions": 6}
    counts = ["n_choosing", "n_questions", "n_second", "n_written", "n_padded"]
    profile["16_validity"] = {"data": "sample", "answer_model": CHAT} | dict.fromkeys(counts, 8)
    profile["16_validity"] |= {"n_chosen_on": 2, "budget": 48, "systems": ["random", "evidence"]}
    profile["03_context_length"] = {"n_retrieved": 3, "n_questions": 4}
    profile["04_oracles"] |= {"n_whole_past": 6, "n_checked": 3, "whole_past_retrievers": ["bm25"]}
    profile["04_oracles"] |= {"generation_context": 0}
    run(talks.parent, profile, "2", "--sweep", "seed", "[1]")
    return run(talks.parent, profile, *NOTEBOOKS)


@pytest.mark.parametrize("notebook", NOTEBOOKS)
def test_a_notebook_writes_its_figures_numbers_and_record(figures, notebook):
    folder = figures / notebook
    record = json.loads((folder / "run.json").read_text())
    drawn = [result["name"] for result in record["results"] if result["kind"] == "figure"]
    assert record["status"] == "finished" and drawn
    assert all(
        (folder / f"{name}.{kind}").stat().st_size
        for name in drawn
        for kind in ("pdf", "png", "csv")
    )
    summary = pd.read_csv(folder / "summary.csv").set_index(["table", "condition", "metric"])
    assert summary.loc[EXPECTED[notebook], ["mean", "n"]].notna().all()


@pytest.mark.parametrize("notebook", NOTEBOOKS)
def test_every_figure_is_drawn_again_from_the_numbers_beside_it(figures, notebook, tmp_path):
    list(redraw_folder(figures / notebook, tmp_path))
    for saved in (figures / notebook).glob("*.png"):
        assert np.array_equal(imread(tmp_path / saved.name), imread(saved)), saved.name


def test_no_corpus_text_reaches_the_figures_folder(figures, sample):
    written = "".join(
        pd.read_parquet(f).to_csv() if f.suffix == ".parquet" else f.read_text("utf-8")
        for f in figures.rglob("*.*")
        if f.suffix not in (".png", ".pdf")
    )
    said = [u.text for e in sample for u in e.utterances if len(u.text) > 30]
    assert written and not [text for text in said if text[:30] in written]
    assert "Recalled" in (figures.parents[1] / "runs/tiny/report.html").read_text("utf-8")


@pytest.mark.parametrize("notebook", NOTEBOOKS)
def test_a_notebook_saves_its_rows(figures, notebook):
    saved = [pd.read_parquet(path) for path in (figures / notebook).glob("rows/*.parquet")]
    assert saved and all(len(rows) and rows.attrs == {"format": 1} for rows in saved)


def test_a_table_and_its_examples_can_be_made_again_from_the_saved_rows(figures):
    folder = figures / "02_pi_histograms"
    with pytest.warns(UserWarning, match="fewer than 5 episodes"):
        again = lt.compare(pd.read_parquet(folder / "rows/overall.parquet"))
    assert list(again["mean"]) == pytest.approx(list(pd.read_csv(folder / "overall.csv")["mean"]))
    whole = pd.read_parquet(figures.parents[1] / "runs/tiny/rows/02_pi_histograms/overall.parquet")
    assert "Earlier:" in lt.examples(whole, "Mine")._repr_html_()


def test_the_record_names_a_plug_in_with_the_digest_of_its_source(figures):
    record = json.loads((figures / "15_leaderboard/run.json").read_text())
    digest = hashlib.sha256(PLUG_IN.encode()).hexdigest()
    assert record["plugins"] == [{"name": "mine.py:Mine", "sha256": digest}]


def warnings_of(folder):
    return " ".join(json.loads((folder / "run.json").read_text())["warnings"])


def test_replies_are_generated_after_the_turns_that_the_oracle_picked(figures):
    picked, shown = (
        lt.load_rows(figures / "04_oracles", table).query("condition == 'pi_oracle'")["recalled"]
        for table in ("exhaustive", "generation")
    )
    assert list(picked) == list(shown)


def test_the_earlier_names_of_parameters_still_set_the_sizes(figures):
    assert lt.load_rows(figures / "09_memory_modules", "bank")["session"].max() == 2
    assert lt.load_rows(figures / "10_memory_responses", "replies")["reply"].nunique() <= 4
    assert lt.load_rows(figures / "13_build_dataset", "sessions")["session"].max() == 1


def test_the_second_training_notebook_reuses_the_firsts_models(figures):
    assert "trained again" not in warnings_of(figures / "08_pi_retriever")
    assert "flatter" not in warnings_of(figures / "08_pi_retriever")


@pytest.mark.filterwarnings("ignore:.*fewer than 5")
def test_the_target_rests_on_each_seeds_own_retriever(figures):
    folder = figures / "08_pi_retriever"
    assert pd.read_csv(folder / "weights.csv")["dense"].nunique() == 2
    again = check_target(pd.read_parquet(folder / "rows/target.parquet"), "listwise_signals")
    assert list(again["mean"]) == pytest.approx(list(pd.read_csv(folder / "target.csv")["mean"]))


def test_the_simpler_retrievers_stand_beside_the_one_that_the_target_measured(figures):
    folder = figures / "08_pi_retriever"
    own = "condition == 'listwise_signals'"
    measured = lt.load_rows(folder, "target").query(f"{own} and seed == 0")
    beside = lt.load_rows(folder, "signals").query(own)
    assert len(beside) and list(beside["pi"]) == pytest.approx(list(measured["pi"]))


def test_the_control_differs_from_the_proposed_system_only_in_its_training_turns(figures):
    adapters = figures.parents[1] / "runs/tiny/adapters"
    names = ["proposed", "proposed_ordinary_turns"]
    paper, control = (json.loads((adapters / n / "longtalk.json").read_bytes()) for n in names)
    assert paper["episodes"] == control["episodes"] and paper["training"] == control["training"]
    rows = lt.load_rows(figures / "08_pi_retriever", "swaps")
    paper, control = (list(rows[rows["condition"] == name]["recalled"]) for name in names)
    assert paper and list(map(list, paper)) == list(map(list, control))


def test_nothing_is_drawn_from_a_judge_or_a_measure_that_failed_its_trial(figures):
    folder = figures / "11_multi_session"
    trials = pd.read_csv(folder / "judge_trial.csv")
    assert list(trials["condition"]) == ["judge", "coherence_pi", "reflectiveness_pi"]
    assert not trials["passed"].any()
    assert [path.stem for path in folder.glob("*.png")] == ["measures"]
    assert set(pd.read_csv(folder / "summary.csv")["table"]) == {"measures", "judge_trial"}


def test_the_self_chats_go_on_rating_sheets(figures):
    [path] = figures.parents[1].glob("runs/tiny/12_human_evaluation/*/key.json")
    key = json.loads(path.read_text("utf-8"))
    assert key["systems"] == ["no_shared", "episode"] and key["rubric"]["unit"] == "self-chats"
    assert [pair["session"] for pair in key["pairs"]] == [3, 4]


def test_trained_models_are_named_in_another_notebook_which_says_that_they_saw_its_data(
    figures, tmp_path
):
    trained = figures.parents[1] / "runs/tiny"
    settings = {"model": str(trained / "adapters/proposed"), "data": "sample", "n_replies": 4}
    settings["retrievers"] = [str(trained / "retrievers/proposed")]
    folder = run(tmp_path, {"all": settings}, "2") / "02_pi_histograms"
    assert set(pd.read_csv(folder / "summary.csv")["condition"]) == {"proposed", "proposed_placebo"}
    for name in ("adapters", "retrievers"):
        assert f"{name}/proposed was trained on" in warnings_of(folder)


def test_the_whole_chain_runs_in_japanese(tmp_path, models, tiny_encoder):
    if not any((folder / "real_persona_chat").is_dir() for folder in corpus_folders()):
        pytest.skip("RealPersonaChat is not on disk; set LONGTALK_DATA")
    settings = {"data": "real_persona_chat", "language": "ja", "encoder": tiny_encoder}
    settings |= {"max_tokens": 4, **models, **TRAINING}
    folder = run(tmp_path, {"all": settings}, "8") / "08_pi_retriever"
    assert len(pd.read_csv(folder / "claims.csv").dropna(subset="verdict")) == 9
    assert "Japanese" not in warnings_of(folder)


def test_every_notebook_takes_the_select_subset(tmp_path, talks, models):
    settings = {"data": str(talks), "subset": "select", "max_tokens": 2, "n_replies": 2, **models}
    cheap = {"retrievers": ["bm25"], "oracles": ["pi_oracle"], "history_budgets": [32]}
    cheap |= {"retrieved_budgets": [64], "generation_budgets": [0], "generation_sizes": [0]}
    # The other notebooks' subset is chosen by this model, and scored by theirs.
    selecting = SELECT | {"model": "HuggingFaceTB/SmolLM2-135M"}
    narrow = run(tmp_path, {"all": settings | cheap, "05_locomo_select": selecting})
    counts = pd.read_csv(narrow / "05_locomo_select/summary.csv").set_index("metric")
    selected = round(counts.loc["selected", ["mean", "n"]].iloc[0].prod())
    statistics = pd.read_csv(narrow / "01_corpus/statistics.csv", index_col=0)["talks"]
    assert statistics["Replies with a past"] == str(selected)
    tables = set(counts["table"])
    assert "selected" in tables and "matched" not in tables


@pytest.mark.parametrize("notebook", NOTEBOOKS)
def test_a_notebook_is_stored_without_outputs(notebook):
    cells = nbformat.read(bundled("notebooks") / f"{notebook}.ipynb", 4).cells
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)


@pytest.mark.parametrize("profile", ["quick", "reference", "paper"])
def test_a_profile_fits_the_notebooks(tmp_path, profile):
    chosen, folders = runner.choose(NOTEBOOKS), Folders(tmp_path, profile)
    jobs = runner.plan(chosen, runner.load_profile(profile), {"data": "sample"}, folders)
    assert len(jobs) == len(NOTEBOOKS)


@pytest.mark.parametrize("profile", ["reference", "paper"])
def test_a_profile_uses_no_earlier_name_which_would_override_what_is_typed(profile):
    sections = runner.load_profile(profile).sections
    for notebook in NOTEBOOKS:
        cells = nbformat.read(bundled("notebooks") / f"{notebook}.ipynb", 4).cells
        earlier = cells[1].source.partition("# Earlier names")[2].partition("\n\n")[0]
        given = sections["all"] | sections.get(notebook, {})
        assert not declared(f"#{earlier}").keys() & given.keys(), notebook
