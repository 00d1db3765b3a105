"""The leaderboard as a user meets it: the manual's page, own questions, and served models."""

import json
import re

import pandas as pd
import pytest

import longtalk as lt
from command import longtalk_run, run
from echo_server import echoing
from longtalk.files import bundled, corpus_folders
from servers import mock, no_settings_from_outside  # noqa: F401

pytestmark = pytest.mark.filterwarnings("ignore:Where there are fewer")
SMALL = {"n_questions": 6, "n_replies": 2, "budget": 64}


def test_the_manual_takes_a_store_to_its_place_on_the_figure(tmp_path, tiny_model, sample):
    page = bundled("docs/own-system.md").read_text("utf-8").replace("\n   ", "\n")
    (tmp_path / "mine.py").write_text(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0])
    lines = [
        json.dumps({"episode": e.id, "question": q.text, "recalled": q.text, "correct": True})
        for e in sample
        for q in e.questions[::2]
    ]
    (tmp_path / "vendor.jsonl").write_text("\n".join(lines))
    settings = SMALL | {"data": "sample", "model": str(tiny_model()), "seed": 3, "n_published": 5}
    settings |= {"systems": ["random", "bm25"], "published": ["vendor.jsonl"]}
    saved = run(tmp_path, {"all": settings | {"published_budgets": [16, 32]}}, "15")
    (tmp_path / "vendor.jsonl").unlink()

    words = re.search(r"run_all.sh (--rank .*)", page)[1].split()
    longtalk_run(tmp_path, *words, "-p", "rivals", "figures/tiny", "--model", str(tiny_model()))
    folder = tmp_path / "figures/ranked/15_leaderboard"
    for table in ("questions", "published"):
        rows, theirs = (lt.load_rows(f, table) for f in (folder, saved / folder.name))
        assert list(rows["pi"][~rows["new"]]) == list(theirs["pi"])
        assert rows.groupby(["condition", "budget"]).size().nunique() == 1
    nets = pd.read_csv(folder / "ranking.csv")
    assert set(nets["condition"]) == {"random", "bm25", "MyStore"} and set(nets["n"]) == {6}
    for table, rivals in (("pairs", 2), ("published_pairs", 3 * 2)):
        pairs = pd.read_csv(folder / f"{table}.csv")[["condition", "against"]]
        assert pairs.eq("MyStore").to_numpy().sum() == len(pairs) == rivals
    machines = pd.read_csv(folder / "times.csv").set_index("condition")["machine"]
    assert machines["MyStore"] == "This run's" and machines["bm25"].startswith("Another run's")
    report = (tmp_path / "runs/ranked/report.html").read_text("utf-8")
    assert "MyStore did worst" in report and "Shaded: yours" in report


@pytest.mark.parametrize(
    "more", [["15"], ["--profile", "paper"], ["-p", "published", "[a]"], ["-p", "systems", "[]"]]
)
def test_rank_takes_nothing_that_it_would_ignore(tmp_path, more):
    assert "--rank takes no" in longtalk_run(tmp_path, "--rank", "recent", *more, exit_code=2)


def test_one_chat_with_own_questions_a_file_of_recalls_and_a_failing_store(tmp_path, tiny_model):
    things = ["kite", "boat", "shed", "harp"]
    lines = [f"{n},Ann,What is new?\n{n},Bob,I made a {t}." for n, t in enumerate(things, 1)]
    (tmp_path / "talk.csv").write_text("session,speaker,text\n" + "\n".join(lines))
    questions = {f"What did Bob make in week {n}?": thing for n, thing in enumerate(things, 1)}
    table = pd.DataFrame([*questions.items(), ("Who won?", "")], columns=["question", "answer"])
    table.to_csv(tmp_path / "talk.questions.csv", index=False)
    recalls = table.assign(episode="talk", recalled="Bob made things.")
    recalls.to_json(tmp_path / "elsewhere.jsonl", orient="records", lines=True)
    (tmp_path / "mine.py").write_text(
        "class Down:\n    def add(self, session): 1 / 0\n    def search(self, query): ...\n"
    )
    settings = SMALL | {"data": "talk.csv", "model": str(tiny_model()), "n_questions": None}
    settings |= {"systems": ["bm25", "evidence", "elsewhere.jsonl", "mine.py:Down"]}
    folder = run(tmp_path, {"all": settings}, "15", exit_code=1) / "15_leaderboard"

    assert json.loads((folder / "run.json").read_text())["failed"] == ["Down"]
    pairs = pd.read_csv(folder / "pairs.csv")  # A lone chat has no placebo, and gets `random`.
    assert {*pairs["condition"], *pairs["against"]} == {"bm25", "elsewhere", "random"}
    means = lt.load_rows(folder, "questions").groupby("condition")["pi"].mean()
    leads = pd.read_csv(folder / "ranking.csv").set_index("condition")["mean"]
    assert leads.to_dict() == pytest.approx((means.drop("random") - means["random"]).to_dict())


def test_two_notebooks_score_through_a_server(tmp_path, tiny_model, mock, monkeypatch):  # noqa: F811
    mock.answer = echoing(folder := tiny_model())
    monkeypatch.setenv("OPENAI_BASE_URL", mock.url)
    settings = SMALL | {"data": "sample", "model": str(folder), "served_as": "big"}
    settings |= {"retrievers": ["bm25"], "systems": ["bm25"], "n_questions": 2}
    figures = run(tmp_path, {"all": settings}, "2", "15")
    assert {body["model"] for body in mock.bodies} == {"big"}
    local = lt.measure(
        lt.load("sample"), lt.LanguageModel(folder), ["bm25"], task="questions", n=2, budget=64
    )
    served = pd.read_parquet(figures / "15_leaderboard/rows/questions.parquet")
    assert list(served["pi"]) == pytest.approx(list(local["pi"]), abs=1e-4)
    for notebook in ("02_pi_histograms", "15_leaderboard"):
        models = json.loads((figures / notebook / "run.json").read_text())["models"]
        assert [model["name"] for model in models if model.get("scores")] == ["big"]


def test_longmemeval_goes_through_the_leaderboard(tmp_path, tiny_model):
    path = corpus_folders()[0] / "longmemeval_slice/oracle_sample.json"
    if not path.is_file():
        pytest.skip("The slice of LongMemEval is not on disk; set LONGTALK_DATA")
    (tmp_path / "some.json").write_text(json.dumps(json.loads(path.read_bytes())[::12]))
    settings = SMALL | {"data": "some.json", "model": str(tiny_model())}
    figures = run(tmp_path, {"all": settings}, "15")
    found = pd.read_csv(figures / "15_leaderboard/questions.csv").set_index("condition")
    assert set(found["n"]) == {6} and found["recalled_tokens"].between(1, 64).all()
