import base64
import re
import shutil
from types import SimpleNamespace

import matplotlib.pyplot as plt
import pandas as pd
import pytest

import longtalk as lt
from longtalk.errors import warn
from longtalk.records.folders import Outcome
from longtalk.report import names
from longtalk.report.page import write_report

SCRIPT = "<script>alert(1)</script>"


@pytest.fixture
def run(start):
    run = start(profile="a b.model=x,seed=1", label=SCRIPT)
    frame = pd.DataFrame({"condition": [SCRIPT, "bm25"], "pi": [0.123456, 2.0]})
    run.finding(f"The finding {SCRIPT}")
    run.figure("f", plt.figure(figsize=(2, 1)), frame, caption=f"The figure {SCRIPT}")
    names.rename({"bm25": "Okapi"})
    run.table("t", frame, caption=f"The table {SCRIPT}")
    names.rename({"bm25": None})
    run.example(SimpleNamespace(_repr_html_=lambda: "<mark>corpus text</mark>"))
    run.answer("The answer.")
    warn(f"The warning {SCRIPT}")
    run.finish()
    return run


def page(run):
    return write_report(run.folders).read_text(encoding="utf-8")


def test_the_page_holds_everything_in_order_as_text(run):
    html = page(run)
    parts = [
        "The answer",
        "The warning",
        "The finding",
        "The figure",
        "The table",
        "Okapi",
        "<mark>",
    ]
    assert sorted(parts, key=html.index) == parts
    assert ">0.123<" in html and "<script" not in html


def test_its_files_are_embedded_and_nothing_is_linked(run):
    links = re.findall(r'(?:src|href)="([^"]*)', page(run))
    embedded = [base64.b64decode(link.partition(";base64,")[2]) for link in links]
    assert embedded == [(run.folder / name).read_bytes() for name in ("f.png", "f.pdf", "t.tex")]


def test_a_run_that_only_starts_hides_nothing(run, start):
    start(profile=run.folders.profile)
    warn("A later one.")
    html = page(run)
    assert "The figure" in html and "<mark>" in html and "A later one" not in html


@pytest.mark.parametrize("status", ["failed", "unfinished"])
def test_older_results_are_not_shown_for_a_later_attempt(run, status):
    Outcome("nb", status, reason="The cause.").save(run.folders)
    html = page(run)
    assert f">{status}</span>" in html and "The cause." in html and "The finding" not in html


def test_committed_figures_are_shown_without_their_runs_folder(run):
    shutil.rmtree(run.folders.runs)
    assert "The figure" in page(run) and "corpus text" not in page(run)


@pytest.mark.parametrize("content", ['{"format": 99}', "{"])
def test_an_unreadable_record_is_marked(run, content):
    (run.folder / "run.json").write_text(content)
    assert "run its notebook again" in page(run)


def test_an_example_escapes_the_corpus():
    texts = dict.fromkeys(["episode", "reply", "recalled_text", "prompt"], SCRIPT)
    rows = pd.DataFrame([texts | {"condition": "a", "pi": 1, "gains": [1], "target": [SCRIPT]}])
    html = lt.examples(rows, "a")._repr_html_()
    assert "&lt;script&gt;" in html and "<script" not in html
