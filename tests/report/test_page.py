import os
import re
import shutil
from types import SimpleNamespace

import matplotlib.pyplot as plt
import pandas as pd
import pytest

from longtalk.errors import warn
from longtalk.report import Run
from longtalk.report.page import Outcome, write_report

SCRIPT = "<script>alert(1)</script>"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())
    with plt.rc_context():
        run = Run("nb", {"profile": "t", "out": tmp_path, "label": SCRIPT})
        frame = pd.DataFrame({"name": [SCRIPT, "=1+1"], "pi": [0.123456, 2.0]})
        run.finding(f"The finding {SCRIPT}")
        run.figure("f", plt.figure(figsize=(2, 1)), frame, caption=f"The figure {SCRIPT}")
        run.table("t", frame, caption=f"The table {SCRIPT}")
        run.example(SimpleNamespace(_repr_html_=lambda: "<mark>corpus text</mark>"))
        warn(f"The warning {SCRIPT}")
        run.finish()
        yield run


def page(run):
    return write_report(run.folders).read_text(encoding="utf-8")


def test_the_page_holds_everything_in_order_as_text_and_links_to_nothing(run):
    html = page(run)
    parts = ["The warning", "The finding", "The figure", "The table", "<td>=1+1</td>", "<mark>"]
    assert sorted(parts, key=html.index) == parts
    assert "<td>0.123</td>" in html
    assert "<script" not in html
    assert re.findall(r'(?:src|href)="(#|data:image/png|[^"]*)', html) == ["#", "data:image/png"]


def test_examples_never_reach_the_figures_folder(run):
    assert not any(b"corpus text" in path.read_bytes() for path in run.folder.iterdir())


@pytest.mark.parametrize("status", ["failed", "unfinished"])
def test_older_results_are_not_shown_for_a_later_attempt(run, status):
    Outcome("nb", status, reason="The cause.").save(run.folders)
    html = page(run)
    assert f">{status}</span>" in html
    assert "The cause." in html
    assert "The finding" not in html


def test_committed_figures_are_shown_without_their_runs_folder(run):
    shutil.rmtree(run.folders.runs)
    html = page(run)
    assert "The figure" in html
    assert "corpus text" not in html


@pytest.mark.parametrize("content", ['{"format": 99}', "{"])
def test_an_unreadable_record_is_marked(run, content):
    (run.folder / "run.json").write_text(content)
    assert "run its notebook again" in page(run)
