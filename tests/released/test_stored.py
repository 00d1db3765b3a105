"""Files that release 0.1.0 wrote, by make_stored.py, still open with all that they hold."""

import base64
import csv
import json
import shutil
from dataclasses import replace

import pandas as pd
import pytest

import longtalk as lt
from longtalk.analysis import select
from longtalk.analysis.ratings import Key, read_ratings
from longtalk.lm import Checkpoint
from longtalk.memory import Bank
from longtalk.records.folders import Folders
from longtalk.report.page import write_report

PYTHIA, REVISION = "EleutherAI/pythia-70m", "a39f36b100fe8a5377810d56c3f4789b9c53ac42"
PAIR = "Ann: Where is the boat?\nBob:", " In the harbour."
RUN = "figures/quick/my_analysis"


@pytest.fixture
def stored(request, tmp_path):
    """A copy, since opening a file may lock or upgrade it."""
    return shutil.copytree(request.path.with_name("stored"), tmp_path / "stored")


@pytest.fixture
def weightless(stored, monkeypatch):
    """Pythia with the stored cache. The test fails if any weights are loaded."""
    from transformers import AutoModelForCausalLM

    def load(*_, **__):
        pytest.fail("The weights were loaded, so the stored result was not used.")

    monkeypatch.setattr(AutoModelForCausalLM, "from_pretrained", load)
    return lt.LanguageModel(
        PYTHIA, revision=REVISION, device="cpu", cache=stored / "results.sqlite"
    )


def test_the_cache_serves_scores(weightless):
    [logprobs] = weightless.token_logprobs([PAIR])
    assert logprobs == pytest.approx([-4.5039062, -1.1694336, -7.8363037, -2.9820557])


def test_the_cache_serves_generations(weightless):
    assert weightless.generate([PAIR[0]], lt.Decoding(max_tokens=8)) == ["I'm not sure."]
    sampled = lt.Decoding(max_tokens=8, temperature=0.8, seed=1)
    assert weightless.generate([PAIR[0]], sampled) == ["Where is the boat?"]


def test_a_result_that_is_not_stored_needs_the_weights(weightless):
    with pytest.raises(pytest.fail.Exception, match="weights were loaded"):
        weightless.loglikelihood([(PAIR[0], " At sea.")])


def test_a_trained_models_record_is_read(stored):
    written = json.loads((stored / "adapter/longtalk.json").read_text())
    del written["format"]
    assert written.items() <= Checkpoint(stored / "adapter").record.items()


def test_a_trained_model_is_neither_trained_nor_scored_again(stored, weightless):
    from longtalk.lm.lora import Lora, train_adapter
    from longtalk.lm.training import Training

    training = Training(epochs=2, batch_size=1, learning_rate=0.01, max_length=32, warmup=0)
    lora, folder = Lora(rank=1, targets=["dense"]), stored / "adapter"
    tuned = train_adapter(weightless, [PAIR], folder, training, lora, episodes=["harbour"])
    assert tuned.name == f"{PYTHIA} + adapter"
    [logprobs] = tuned.token_logprobs([PAIR])
    assert logprobs == pytest.approx([-1.164917, -0.71533203, -0.01574707, -0.0201416])


def test_the_report_shows_a_run_and_its_outcome(stored):
    page = write_report(Folders(stored, "quick")).read_text(encoding="utf-8")
    picture = base64.b64encode((stored / RUN / "mean_pi.png").read_bytes()).decode()
    cells = ["BM25", "0.500 [0.250, 0.750]", "Most recent", "0.125 [−0.250, 0.500]"]
    texts = ["my_analysis", "Mean PI.", "All conditions.", "BM25 is ahead.", "One line."]
    texts += ["n = 8."]
    of_the_outcome = ["These numbers are made up.", "<b>Ann: Hello.</b>"]
    shown = [*texts, *of_the_outcome, *(f">{cell}<" for cell in cells)]
    assert [text for text in shown if text not in page] == []
    assert picture in page


def test_select_labels_are_read(stored, sample):
    episodes = [replace(e, sessions=e.sessions[:2], questions=()) for e in sample[:2]]
    labels = select.read_selection(stored / "select.csv", episodes)
    header, *rows = csv.reader((stored / "select.csv").read_text().splitlines())
    read = labels[header].astype(object).itertuples(index=False)
    assert [["" if pd.isna(cell) else str(cell) for cell in row] for row in read] == rows
    assert select.keys_of(labels[labels["selected"]]) == {
        ("allotment", "D2:5"),
        ("bakery", "D2:2"),
        ("bakery", "D2:8"),
    }
    about = {"model": PYTHIA, "revision": REVISION, "dtype": "float32", "threshold": 2.0}
    assert (about | {"budget": 1000, "language": "en", "seed": 0}).items() <= labels.attrs.items()
    assert select.read_selection(stored / "select.csv", sample[:2]) is None


def test_a_memory_bank_is_read(stored):
    bank = Bank.load(stored / "bank.json")
    assert [
        (e.id, e.session, e.text, e.kind, e.owner, e.evidence, e.replaces, e.follows)
        for e in bank.entries
    ] == [
        (0, 1, "Ann lives in Oslo.", "persona", "Ann", ("D1:1",), None, None),
        (1, 1, "Bob buys a boat.", "personal_event", "Bob", ("D1:2", "D1:4"), None, None),
        (2, 2, "Ann lives in Tromsø.", "persona", "Ann", (), 0, None),
        (3, 2, "They sail.", "mutual_event", None, ("D2:3",), None, 1),
    ]
    assert [(c.session, c.operation, c.text, c.target) for c in bank.log] == [
        (1, "add", "Ann lives in Oslo.", None),
        (1, "add", "Bob buys a boat.", None),
        (2, "revise", "Ann moved.", 0),
        (2, "link", "They sail.", 1),
        (2, "duplicate", "Bob has a boat.", 1),
        (2, "prune", "Bob says hello.", None),
    ]
    assert [entry.id for entry in bank.active] == [1, 2, 3]


def test_a_rating_key_is_read_and_unblinds_its_sheet(stored):
    key = Key.load(stored / "study")
    written = json.loads((stored / "study/key.json").read_text(encoding="utf-8"))
    del written["format"]
    fields = key.model_dump(mode="json", exclude={"rubric": {"unit"}})
    assert written.items() <= (fields | {"study": key.study}).items()
    columns = ["episode", "session", "reply", "condition", "rating", "criterion", "rater"]
    ratings = read_ratings(stored / "study")
    assert list(ratings[columns].itertuples(index=False, name=None)) == [
        (*row, criterion, "rater_1")
        for row in [
            ("harbour", 2, "D2:2", "none", 1),
            ("harbour", 2, "D2:2", "bm25", 3),
            ("garden", 3, "D3:2", "none", 2),
            ("garden", 3, "D3:2", "bm25", 2),
        ]
        for criterion in ("consistency", "coherence", "engagingness")
    ]
    assert ratings["confident"].all()
