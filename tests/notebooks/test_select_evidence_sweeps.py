"""The notebooks of Select, of evidence recall, and of runs side by side."""

import json
import shutil

import pandas as pd
import pytest
import yaml

import longtalk as lt
from command import run
from longtalk.analysis.select_rule import find_threshold
from longtalk.files import bundled
from published import check_run, record

SELECT, EVIDENCE, SIDE_BY_SIDE = "05_locomo_select", "06_evidence_recall", "17_side_by_side"


@pytest.fixture(scope="module")
def three_chats(home):
    """The rule needs one stranger, and the placebos another."""
    talk = yaml.safe_load((bundled("data/sample") / "band.yaml").read_text("utf-8"))
    talk |= {"id": "gig", "sessions": talk["sessions"][:3], "questions": []}
    folder = shutil.copytree(home / "talks", home / "three")
    (folder / "band.yaml").write_text(yaml.safe_dump(talk))
    return str(folder)


def test_select_labels_a_users_chats_and_compares_on_its_picks(home, three_chats, models, tmp_path):
    # Only a trained model selects for a reason, and this is the quickest.
    settings = {"data": three_chats, "model": "EleutherAI/pythia-70m", "n_selected": 3}
    settings |= {"second_model": models["model"], "retrievers": ["bm25", "mine.py:Mine"]}
    settings |= {"history_budgets": [32], "sessions": [2]}
    folder = run(home, {"all": settings}, "5") / SELECT
    check_run(folder, tmp_path)
    labels, rows = lt.load_rows(folder, "labels"), lt.load_rows(folder, "ranking")
    assert f"At {find_threshold(labels):g} nats" in (folder / "run.json").read_text()
    groups = rows.merge(labels, on=["episode", "reply"]).groupby("group")["selected"].mean()
    assert groups.to_dict() == {"matched": 0, "selected": 1}


def test_the_versions_are_checked_only_where_the_second_was_not_developed(tmp_path):
    folder = run(tmp_path, {"all": {"replay": "reference"}}, "5") / SELECT
    labels = lt.load_rows(SELECT, "labels")
    labels = labels[~labels["episode"].isin(["conv-26", "conv-30", "conv-41"])]
    picks = labels[labels["selected_v2"]]
    listed = pd.read_csv(bundled("data/locomo_select_callbacks.csv"))
    right = picks.merge(listed, on=["episode", "reply"])
    found = pd.read_csv(folder / "versions.csv").set_index(["condition", "metric"])
    assert found.loc[("select_v2", "precision"), "mean"] == pytest.approx(len(right) / len(picks))


def test_evidence_recall_takes_a_users_store(home, models, tmp_path):
    settings = {"data": "talks", "model": models["model"], "n_replies": 4}
    folder = run(home, {"all": settings | {"retrievers": ["bm25", "mine.py:Mine"]}}, "6") / EVIDENCE
    check_run(folder, tmp_path)
    # That store gives back all that was said, which is fewer than 50 utterances.
    assert pd.read_csv(folder / "all.csv", index_col=0).loc["Mine", "recall@50"] == 1


def test_the_committed_sweeps_stand_side_by_side(tmp_path):
    runs = ["reference", "reference.model=SmolLM2-1.7B-Instruct", "reference.data=gapchat"]
    folder = run(tmp_path, {"all": {"runs": runs}}, "17") / SIDE_BY_SIDE
    (tmp_path / "again").mkdir()
    check_run(folder, tmp_path / "again")
    alone = lt.compare(lt.load_rows("02_pi_histograms", "overall")).set_index("condition")
    assert pd.read_csv(folder / "nets.csv")["net"][0] == pytest.approx(alone.loc["bm25", "net"])
    # Only the two on one corpus are paired, on the smaller one's replies.
    assert list(pd.read_csv(folder / "pairs.csv")["n"]) == [200]


def test_runs_without_a_placebo_are_set_against_a_random_turn(tmp_path):
    rows = lt.load_rows("02_pi_histograms", "overall").query("condition in ['random', 'bm25']")
    is_bm25 = rows["condition"] == "bm25"
    for name, shifted in {"tiny": rows["pi"], "tiny.model=big": rows["pi"] + 1 + is_bm25}.items():
        folder = tmp_path / "figures" / name / "02_pi_histograms"
        (folder / "rows").mkdir(parents=True)
        facts = record(bundled("figures/reference/02_pi_histograms"))
        facts["parameters"]["model"] = name
        (folder / "run.json").write_text(json.dumps(facts))
        rows.assign(pi=shifted).to_parquet(folder / "rows/overall.parquet")
    pairs = pd.read_csv(run(tmp_path, {"all": {}}, "17") / SIDE_BY_SIDE / "pairs.csv")
    assert list(pairs["difference"]) == pytest.approx([1])


def test_the_four_analyses_stand_side_by_side_with_their_own_nets(tmp_path):
    for seed in (0, 1):
        for source in bundled("figures/reference").glob("0[2-5]_*"):
            copy = shutil.copytree(source, tmp_path / f"figures/mine.seed={seed}" / source.name)
            about = (copy / "run.json").read_text("utf-8")
            (copy / "run.json").write_text(about.replace('"seed": 0', f'"seed": {seed}'), "utf-8")
    runs = [str(folder) for folder in sorted(tmp_path.glob("figures/mine.seed=*"))]
    folder = run(tmp_path, {"all": {"runs": runs}}, "17") / SIDE_BY_SIDE
    nets = pd.read_csv(folder / "analyses.csv").query(
        "analysis.str.endswith('the best one') and run == 'seed 1'"
    )
    own = lt.compare(lt.load_rows("04_oracles", "whole_past")).dropna(subset="net")
    assert list(nets["net"]) == pytest.approx(list(own["net"]))
    early = lt.load_rows(SELECT, "labels").query("session <= 4 and position <= 11")
    rates = pd.read_csv(folder / "callbacks.csv")["mean"]
    assert list(rates) == pytest.approx([early["selected"].mean()] * 2)
