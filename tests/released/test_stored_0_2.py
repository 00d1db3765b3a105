"""Files that release 0.2.0 wrote, by make_stored_0_2.py, still open with all that they hold."""

import base64
import json
import shutil
from datetime import datetime

import pandas as pd
import pytest

import longtalk as lt
from longtalk.analysis.ratings import Key, read_ratings
from longtalk.lm.checkpoint import Checkpoint
from longtalk.memory import Bank
from longtalk.records.folders import Folders
from longtalk.report.page import write_report
from longtalk.retrieval.dense import Dense

PYTHIA, REVISION = "EleutherAI/pythia-70m", "a39f36b100fe8a5377810d56c3f4789b9c53ac42"
PAIR = "Ann: Where is the kite?\nBob:", " In the shed."
RUN = "figures/quick/my_analysis"


@pytest.fixture
def stored(request, tmp_path):
    """A copy, since opening a file may lock or upgrade it."""
    return shutil.copytree(request.path.with_name("stored_0_2"), tmp_path / "stored")


def test_the_cache_serves_scores_generations_and_embeddings(stored, monkeypatch):
    def load(*_, **__):
        pytest.fail("The weights were loaded, so the stored result was not used.")

    monkeypatch.setattr("transformers.AutoModelForCausalLM.from_pretrained", load)
    monkeypatch.setattr(Dense, "load", load)
    cache = stored / "results.sqlite"
    lm = lt.LanguageModel(PYTHIA, revision=REVISION, device="cpu", cache=cache)
    [logprobs] = lm.token_logprobs([PAIR])
    assert logprobs == pytest.approx([-4.408325, -1.4765625, -10.490967, -2.3569336])
    assert lm.generate([PAIR[0]], lt.Decoding(max_tokens=8)) == ["I'm not sure."]
    [vector] = Dense(cache=cache).embed([PAIR[1]], query=False)
    assert vector[:3] == pytest.approx([0.01910917, 0.01372828, -0.01454165])


def test_a_trained_model_opens_with_its_record_and_scores_as_it_did(stored):
    written = json.loads((stored / "adapter/longtalk.json").read_text())
    del written["format"]
    assert written.items() <= Checkpoint(stored / "adapter").record.items()
    tuned = lt.LanguageModel(stored / "adapter", device="cpu", cache=False)
    [logprobs] = tuned.token_logprobs([PAIR])
    assert logprobs == pytest.approx([-1.756, -0.326, -0.001, -1.113], abs=0.02)


def test_a_runs_rows_are_read_whole_and_can_be_compared(stored):
    rows, written = lt.load_rows(stored / RUN, "overall"), stored / RUN / "rows/overall.parquet"
    columns = pd.read_parquet(written)
    pd.testing.assert_frame_equal(rows[columns.columns], columns)
    with pytest.warns(UserWarning):  # There are only four replies.
        means = lt.compare(rows).set_index("condition")["mean"]
    assert means.to_dict() == pytest.approx({"bm25": 0.053994, "bm25_placebo": -0.006365}, abs=1e-6)


def test_the_report_shows_a_run_and_its_outcome(stored):
    page = write_report(Folders(stored, "quick")).read_text(encoding="utf-8")
    texts = ["my_analysis", "Mean PI.", "All conditions.", "One line.", "BM25", "0.054", "0.131"]
    texts += ["Four replies settle nothing.", "BM25 was measured."]
    of_the_outcome = ["This is only a trial.", "<b>Ann: Hello.</b>"]
    assert [text for text in [*texts, *of_the_outcome] if text not in page] == []
    assert base64.b64encode((stored / RUN / "mean_pi.png").read_bytes()).decode() in page


def test_a_memory_bank_is_read_with_its_dates(stored):
    bank = Bank.load(stored / "bank.json")
    assert [
        (e.id, e.session, e.text, e.kind, e.owner, e.evidence, e.replaces, e.date)
        for e in bank.entries
    ] == [
        (
            0,
            1,
            "Ann lives in Oslo.",
            "persona",
            "Ann",
            ("D1:1",),
            None,
            datetime(2023, 5, 8, 13, 56),
        ),
        (1, 2, "Ann lives in Tromsø.", "persona", "Ann", (), 0, datetime(2023, 6, 1)),
    ]
    assert [(c.session, c.operation, c.text, c.target) for c in bank.log] == [
        (1, "add", "Ann lives in Oslo.", None),
        (2, "revise", "Ann moved.", 0),
        (2, "prune", "Bob says hello.", None),
    ]


def test_a_key_of_self_chats_is_read_and_unblinds_its_sheet(stored):
    written = json.loads((stored / "study/key.json").read_text(encoding="utf-8"))
    assert written.pop("format") == 2
    key = Key.load(stored / "study")
    assert written.items() <= (key.model_dump(mode="json") | {"study": key.study}).items()
    ratings = read_ratings(stored / "study")[["episode", "condition", "rating", "criterion"]]
    assert list(ratings.itertuples(index=False, name=None)) == [
        ("shed", condition, rating, criterion)
        for condition, rating in [("no_shared", 1), ("episode", 3)]
        for criterion in ("coherence", "engagingness", "closeness")
    ]
