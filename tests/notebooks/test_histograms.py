import hashlib

import pandas as pd
import pytest

import longtalk as lt
from command import run
from published import PLUG_IN, check_run, record

FAILING = """
class Broken:
    def add(self, session):
        raise ValueError(session.utterances[0].text)

    def search(self, query):
        return []
"""


@pytest.fixture(scope="module")
def folder(home, models):
    (home / "broken.py").write_text(FAILING)
    settings = {"data": "talks", "model": models["model"], "n_replies": 6}
    settings["retrievers"] = ["random", "bm25", "mine.py:Mine", "broken.py:Broken"]
    return run(home, {"all": settings}, "2", exit_code=1) / "02_pi_histograms"


def test_it_publishes_and_replays(folder, tmp_path):
    check_run(folder, tmp_path)


def test_a_failed_store_fails_the_command_but_the_others_are_kept(folder):
    assert record(folder)["failed"] == ["Broken"]
    assert {"bm25", "Mine_placebo"} <= set(pd.read_csv(folder / "overall.csv")["condition"])
    assert "ValueError" in (folder.parents[2] / "runs/tiny/report.html").read_text("utf-8")
    assert "ValueError" not in (folder / "run.json").read_text()


def test_the_rows_under_runs_have_their_text(folder):
    whole = pd.read_parquet(folder.parents[2] / "runs/tiny/rows" / folder.name / "overall.parquet")
    assert "Earlier:" in lt.examples(whole, "Mine")._repr_html_()


def test_the_record_names_a_plug_in_with_the_digest_of_its_source(folder):
    digest = hashlib.sha256(PLUG_IN.encode()).hexdigest()
    assert {"name": "mine.py:Mine", "sha256": digest} in record(folder)["plugins"]
