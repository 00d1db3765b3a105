import re
import shutil

import numpy as np
import pandas as pd
import pytest

import longtalk as lt
from command import run
from longtalk.records.folders import to_parquet
from published import check_run, record
from servers import asked, completion

LESSONS = dict.fromkeys(["extractor", "summariser", "responder", "selector"], 4)
MODULES = {"data": "sample", "n_lessons": LESSONS, "span": 16, "n_episodes": 1}
MEASURED = MODULES | {"n_first_sessions": 2}


def whole_rows(folder, table):
    return pd.read_parquet(folder.parents[2] / "runs/tiny/rows" / folder.name / f"{table}.parquet")


@pytest.fixture(scope="module")
def figures(home, models):
    measured = MEASURED | {"bertscore_model": "distilbert/distilbert-base-uncased"}
    responses = {"systems": ["episode", "individual", "episode_tuned"], "two_folds": True}
    responses |= {"n_questions": 3, "n_generated": 4, "n_replies": 6, "max_tokens": 2}
    responses |= {"curve_budgets": [8]}
    profile = {
        "all": models,
        "09_memory_modules": measured | {"n_replies": 20, "n_scored": 8},
        "10_memory_responses": measured | responses | {"convention": "share", "verbatim": 20},
    }
    return run(home, profile, "9", "10")


@pytest.mark.parametrize("notebook", ["09_memory_modules", "10_memory_responses"])
def test_it_publishes_and_replays(figures, notebook, tmp_path):
    check_run(figures / notebook, tmp_path)


def test_selection_is_pooled_over_memories(figures):
    folder = figures / "09_memory_modules"
    total = lt.load_rows(folder, "selection_past").query("condition == 'pi_selector'").sum()
    table = pd.read_csv(folder / "selection.csv").set_index(["condition", "metric"])
    f1 = 2 * total["hits"] / (total["picked"] + total["wanted"])
    assert 0 < f1 == pytest.approx(table.loc[("pi_selector", "f1"), "mean"])


def test_the_selector_its_oracle_and_the_systems_have_equal_budgets(figures):
    rows = lt.load_rows(figures / "09_memory_modules", "selection_pi")
    assert rows["condition"].nunique() == 6 and rows["recalled_tokens"].between(1, 32).all()
    assert rows["oracle"].all()  # Every bank is gold.
    rows = lt.load_rows(figures / "10_memory_responses", "budgets")
    assert set(rows["budget"]) == {8, 64} and (rows["recalled_tokens"] <= rows["budget"]).all()
    assert rows.query("condition == 'episode'")["recalled_tokens"].all()


def test_each_fold_asks_about_its_first_sessions_alone(figures, sample):
    rows = lt.load_rows(figures / "10_memory_responses", "questions")
    questions = {item.key: item.question for item in lt.sample_questions(sample)}
    keys = zip(rows["episode"], rows["question"].astype(str), strict=True)
    assert {id[:3] for key in keys for id in questions[key].evidence} <= {"D1:", "D2:"}
    assert rows["episode"].nunique() == 2 and "individual" not in set(rows["condition"])


def test_the_five_responders_are_cued_as_their_names_say(figures, sample):
    folder = figures / "10_memory_responses"
    replies = {reply.key: reply for episode in sample for reply in episode.replies()}
    rows = whole_rows(folder, "replies")
    for row in rows.itertuples():
        reply, cues = replies[row.episode, row.reply], set(row.recalled_text.splitlines())
        past, said = [m for s in reply.past for m in s.memories], reply.utterance
        allowed = {
            "predicted": {m.text for m in past},
            "individual": {m.text for m in past if m.owner in (said.speaker, None)},
            "gold_oracle": set(said.labels),
        }
        assert row.oracle == (row.condition in allowed) == bool(cues)
        assert cues <= allowed.get(row.condition, set())
    table, gold = pd.read_csv(folder / "replies.csv"), rows.query("condition == 'gold_oracle'")
    pooled = np.exp(np.average(gold["loss"], weights=gold["tokens"]))
    assert table["perplexity"][4] == pytest.approx(pooled)
    assert list(table["perplexity_with_prompt"].notna()) == [True] * 10


def test_a_saved_system_works_elsewhere_and_remembers_a_plain_fact(figures, tmp_path):
    runs = figures.parents[1] / "runs/tiny"
    names = sorted(folder.name for folder in (runs / "systems").iterdir())
    assert names == ["episode", "episode_tuned", "individual"]
    moved = shutil.copytree(runs / "systems/episode", tmp_path / "elsewhere")
    away = runs.rename(runs.with_name("away"))
    try:
        system = lt.memory.load_system(moved)
        told = lt.Session(1, (lt.Utterance("D1:1", "Ann", "My cat is called Miso."),))
        store = lt.store(moved)
        store.add(told)
        assert "Ann: My cat is called Miso." in store.search("How is your cat?")
        assert (system.layout, system.max_context) == ("before_reply", 2)
        assert system.lm.adapter.name == "responder"
    finally:
        away.rename(runs)


def test_only_a_scorer_that_passes_its_trial_is_used(
    home, models, mock, sample, tmp_path, monkeypatch
):
    openings = ["\n".join(u.line for u in s.utterances[:10]) for e in sample for s in e.sessions]

    def judge(body):
        """Knows the real sessions by heart, and cannot rate closeness. It also extracts."""
        if "You rate" not in str(body):
            return completion("shared memory: They rowed.")
        real = any(opening in asked(body) for opening in openings)
        return completion("?" if "3: intimately" in asked(body) else "3" if real else "1")

    mock.answer = judge
    monkeypatch.setenv("OPENAI_BASE_URL", mock.url)
    settings = MODULES | {"model": models["model"], "max_tokens": 2, "n_trials": 14}
    settings |= {"systems": ["no_shared", "rsum", f"{home}/mine.py:Mine"]}
    settings |= {"judge_model": "judge", "judge_served": True}
    settings |= {"assistant": "judge", "assistant_served": True}
    settings["forms"] = {"extractor": "prompted", "summariser": "prompted"}
    folder = run(home, {"all": settings}, "11") / "11_multi_session"
    check_run(folder, tmp_path)
    trials = pd.read_csv(folder / "judge_trial.csv", index_col="condition")
    assert trials["passed"].to_dict() == {"judge": True, "coherence_pi": False}
    assert not (folder / "likelihoods.png").exists()
    scores = pd.read_csv(folder / "scores.csv")
    assert scores["criterion"].nunique() == 6
    assert list(scores["mean"]) == [3 if part == "up to 5" else 1 for part in scores["sessions"]]
    assert scores.groupby("sessions")["n"].max().tolist() == [1, 1, 1, 1]
    chats = whole_rows(folder, "self_chats")
    differences = pd.read_csv(folder / "differences.csv")
    assert list(differences["sessions"]) == list(differences["other_recall"]) == [4] * 3
    assert len(chats) == 12 and set(chats["session"]) == {3, 4, 5, 6}
    assert set(chats["prompt"].str.count("\n")) == {1}
    assert set(chats["generated"].str.count("\n")) == {7}

    # These are the rows of a corpus without shared memories.
    bare = shutil.copytree(folder, tmp_path / "bare")
    for path in (bare / "rows/measures.parquet", bare / "rows/differences.parquet"):
        rows = pd.read_parquet(path)
        path.write_bytes(to_parquet(rows[~rows.isin(["no_shared"]).any(axis=1)]))
    again = run(tmp_path, {"all": {"replay": str(bare)}}, "11") / "11_multi_session"
    assert list(pd.read_csv(again / "differences.csv")["other_recall"]) == ["4", "not applicable"]


def annotator(body):
    """Extracts one compound memory, splits it, and labels a session's first line alone."""
    if "Last to speak" in (text := asked(body)):
        return completion("1, 2" if re.search(r"Conversation:\n.*\n\n", text) else "none")
    split = "separate facts" in str(body)
    return completion(
        "- They rowed.\n- They sank." if split else "shared memory: They rowed and sank."
    )


def test_a_screenplay_becomes_a_corpus_that_keeps_its_split(models, mock, tmp_path, monkeypatch):
    mock.answer = annotator
    monkeypatch.setenv("OPENAI_BASE_URL", mock.url)
    settings = {"model": models["model"], "assistant": "annotator", "assistant_served": True}
    folder = run(tmp_path, {"all": settings}, "13") / "13_build_dataset"
    (tmp_path / "again").mkdir()
    check_run(folder, tmp_path / "again")
    corpus = lt.load(tmp_path / "runs/tiny/corpus")
    assert sorted(e.split for e in corpus) == ["test", *["train"] * 4, "valid"]
    for session in (session for episode in corpus for session in episode.sessions):
        first, *rest = session.utterances
        assert sorted(first.labels) == ["They rowed.", "They sank."]
        assert not any(u.labels for u in rest)
        assert {(m.kind, m.evidence) for m in session.memories} == {("shared_memory", (first.id,))}


def test_small_modules_annotate_where_there_is_no_assistant(home, models):
    settings = {"model": models["model"], "n_lessons": LESSONS, "span": 16}
    settings |= {"n_episodes": 1, "n_first_sessions": 1}
    folder = run(home, {"all": settings}, "13") / "13_build_dataset"
    assert record(folder)["status"] == "finished"
    assert list(lt.load_rows(folder, "unreadable")["module"]) == ["extractor"]
