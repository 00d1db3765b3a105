import json
import shutil

import pandas as pd
import pytest
from scipy.stats import mannwhitneyu

import longtalk as lt
from command import run
from longtalk.analysis.ratings import Key
from published import PLUG_IN, check_run, record

STORES = f"""{PLUG_IN}

class QuestionsOnly(Mine):
    def search(self, query):
        assert query.endswith("?")
        return self.lines
"""


@pytest.fixture(scope="module")
def figures(home, models):
    (home / "stores.py").write_text(STORES)
    verdicts = [
        {"episode": e.id, "question": q.text, "recalled": f"{q.answer}" if n % 3 else q.text}
        | {"correct": n % 2 == 0}
        for e in lt.load(home / "talks")
        for n, q in enumerate(e.questions)
    ]
    (home / "judged.jsonl").write_text("\n".join(map(json.dumps, verdicts)))
    writer = shutil.copytree(models["model"], home / "writer")
    (writer / "chat_template.jinja").write_text(
        "{% for m in messages %}{{ m.content }}{% endfor %}"
    )
    systems = ["bm25", "evidence", "stores.py:Mine"]
    profile = {
        "all": {"data": "talks", "budget": 48, "n_questions": 6, "max_tokens": 3, **models},
        "15_leaderboard": {"systems": [*systems, "stores.py:QuestionsOnly"], "n_replies": 6},
        "16_validity": {"systems": systems, "n_second": 6, "n_written": 2},
        "12_human_evaluation": {"n_replies": 4, "max_context": 1},
    }
    profile["15_leaderboard"] |= {"published": ["judged.jsonl"], "n_published": 8}
    profile["15_leaderboard"] |= {"published_budgets": [24, 48]}
    profile["16_validity"] |= {"answer_model": "writer"}
    return run(home, profile, "12", "15", "16", exit_code=1)


@pytest.mark.parametrize("notebook", ["12_human_evaluation", "15_leaderboard", "16_validity"])
def test_it_publishes_and_replays(figures, notebook, tmp_path):
    check_run(figures / notebook, tmp_path)


def test_a_store_that_fails_on_replies_keeps_its_questions_and_the_others_their_replies(figures):
    folder = figures / "15_leaderboard"
    assert record(folder)["failed"] == ["QuestionsOnly"]
    assert "QuestionsOnly" in set(pd.read_csv(folder / "ranking.csv")["condition"])
    assert set(pd.read_csv(folder / "replies.csv")["condition"]) == {"random", "bm25", "Mine"}


def test_each_own_store_has_its_times_and_its_worst_cases(figures):
    folder = figures / "15_leaderboard"
    shown = " ".join(r["caption"] for r in record(folder)["results"] if r["kind"] == "example")
    assert "Mine did worst" in shown and "QuestionsOnly did worst" in shown
    assert "Evidence" not in shown
    assert list(pd.read_csv(folder / "times.csv")["condition"][:2]) == ["bm25", "Mine"]


def test_published_recalls_stand_raw_beside_the_others_with_their_own_verdicts(figures, home):
    rows = lt.load_rows(figures / "15_leaderboard", "published")
    assert set(rows["condition"]) == {"judged", "bm25", "Mine", "QuestionsOnly"}
    assert set(rows.groupby(["condition", "budget"]).size()) == {8}
    theirs = rows["condition"] == "judged"
    assert list(rows["correct"][theirs]) == list(rows["question"][theirs] % 2)
    assert rows["correct"][~theirs].isna().all()
    assert set(pd.read_csv(figures / "15_leaderboard/published_pairs.csv")["basis"]) == {"raw"}


def test_auc_is_mann_whitneys_with_ties_halved(figures):
    rows = lt.load_rows(figures / "16_validity", "judge")
    right, wrong = (rows["answer_overlap"][rows["correct"] == verdict] for verdict in (True, False))
    aucs = pd.read_csv(figures / "16_validity/judge.csv").set_index("condition")["mean"]
    expected = mannwhitneyu(right, wrong).statistic / len(right) / len(wrong)
    assert aucs["answer_overlap"] == pytest.approx(expected)


def test_recalls_that_another_model_scored_are_left_out(figures, home, models, tmp_path):
    board = shutil.copytree(figures / "15_leaderboard", tmp_path / "figures/tiny/15_leaderboard")
    rows = lt.load_rows(board, "published")
    rows.assign(setup_model="another").to_parquet(board / "rows/published.parquet")
    used = record(figures / "16_validity")["parameters"]
    settings = {key: used[key] for key in ("budget", "n_questions", "n_written", "max_tokens")}
    settings |= {"data": str(home / "talks"), "systems": ["bm25"], "n_second": 2, **models}
    folder = run(tmp_path, {"all": settings | {"answer_model": str(home / "writer")}}, "16")
    assert not (folder / "16_validity/judge.csv").exists()


def test_raters_see_the_context_and_simulated_ratings_favour_neither_system(figures, home):
    [path] = home.glob("runs/tiny/12_human_evaluation/*/key.json")
    key, folder = Key.load(path.parent), figures / "12_human_evaluation"
    replies = {reply.key: reply for e in lt.load(home / "talks") for reply in e.replies()}
    assert key.systems == ("none", "bm25") and len(key.pairs) == 4
    for pair in key.pairs:
        shown = replies[pair.episode, pair.reply].context
        assert pair.context == "\n".join(u.line for u in shown)
    assert set(pd.read_csv(folder / "simulated_means.csv")["net"].dropna()) == {0}
    results = [r for r in record(folder)["results"] if r["kind"] in ("figure", "table")]
    assert len(results) == 4 and all(r["caption"].startswith("SIMULATED") for r in results)


def test_self_chats_are_rated_blind_and_their_ids_stay_private(tmp_path):
    chats = pd.DataFrame(
        {"condition": name, "episode": "+49 170 5550123", "session": n, "reply": n}
        | {"prompt": "Ann: Hello.", "generated": f"Bob: {said}", "recalled_text": "A secret."}
        for name, said in (("good", "Fine."), ("poor", "Dull."))
        for n in range(2, 7)
    )
    (saved := tmp_path / "runs/tiny/rows/11_multi_session").mkdir(parents=True)
    chats.to_parquet(saved / "self_chats.parquet")
    settings = {"self_chats": ["poor", "good"], "sessions": [3, 4, 5, 6], "n_self_chats": 3}
    run(tmp_path, {"all": settings | {"n_raters": 1, "simulate": False}}, "12")
    [sheet] = tmp_path.glob("runs/tiny/12_human_evaluation/*/sheets/rater_1.csv")
    blank = sheet.read_bytes().decode()
    assert not any(word in blank for word in ("good", "poor", "secret"))
    filled = blank.replace('Fine.","","",""', 'Fine.","3","3","3"')
    sheet.write_bytes(filled.replace('Dull.","","",""', 'Dull.","1","1","1"').encode())

    folder = run(tmp_path, {"all": {"sheets": str(sheet.parents[1])}}, "12") / "12_human_evaluation"
    means = pd.read_csv(folder / "collected_means.csv")[["condition", "mean", "n"]]
    assert set(means.itertuples(index=False, name=None)) == {("poor", 1, 3), ("good", 3, 3)}
    assert "555" not in lt.load_rows(folder, "ratings").to_csv()
    assert "SIMULATED" not in (folder / "run.json").read_text("utf-8")
