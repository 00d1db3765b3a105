import os
import re
import shutil
from types import SimpleNamespace
from urllib.parse import unquote

import matplotlib.pyplot as plt
import pandas as pd
import pytest

import longtalk as lt
from longtalk.errors import warn
from longtalk.lm import checkpoint
from longtalk.report import Run, interval, sections
from longtalk.report.names import condition_label, recorded
from longtalk.report.page import Outcome, write_report

SCRIPT = "<script>alert(1)</script>"
NET = {"net": 0.1, "net_low": -0.1, "net_high": 0.3, "significant": False, "unit": "questions"}
NETS = {"few": NET | {"n": 10, "needed": 900}, "reference": NET | {"n": 600, "needed": 50}}


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())
    with plt.rc_context():
        run = Run("nb", {"profile": "a b.model=x,seed=1", "out": tmp_path, "label": SCRIPT})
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


def test_the_page_holds_everything_in_order_as_text(run):
    html = page(run)
    parts = ["The finding", "<dt>Net", "The warning", "The figure", "The table", ">=1+1<", "<mark>"]
    assert sorted(parts, key=html.index) == parts
    assert "<td>0.123</td>" in html
    assert "<script" not in html


def test_its_links_lead_to_the_files_under_a_sweeps_name(run):
    links = re.findall(r'(?:src|href)="(?!#|data:image/png)([^"]*)', page(run))
    found = [(run.folders.runs / unquote(link)).resolve() for link in links]
    assert found == [run.folder / n for n in ("f.pdf", "f.csv", "t.tex", "t.csv", "run.json")]


def test_a_table_keeps_the_names_that_it_was_shown_with(run):
    with recorded({"bm25": "Okapi"}):
        run.table("named", pd.DataFrame({"condition": ["bm25"], "mean": [0.5]}))
    run.finish()
    assert ">Okapi<" in page(run)


def test_a_run_that_only_starts_hides_nothing(run):
    Run("nb", {"profile": run.folders.profile, "out": run.folders.root})
    warn("A later one.")
    html = page(run)
    assert "The figure" in html and "<mark>" in html and "A later one" not in html


@pytest.mark.parametrize(("marked", "expected"), [(False, "Second."), (True, "Third.")])
def test_a_section_has_its_notebooks_question_and_then_its_answer(run, marked, expected):
    run = Run("01_corpus", {"profile": run.folders.profile, "out": run.folders.root})
    run.finding("First.")
    run.table("t", pd.DataFrame({"x": [1]}))
    run.finding("The 40 replies come from 9 sessions.")
    run.finding("Second.")
    (run.answer if marked else run.finding)("Third.")
    run.finish()
    findings, section = page(run).split('<section id="01_corpus">')
    heading = "1. How much past is there to draw on?</h2>"
    assert section.split(heading)[1].split()[:2] == ["<p", f'class="answer">{expected}</p>']
    assert expected in findings and "First." not in findings and section.count(expected) == 1


def test_a_small_sample_gets_the_size_needed_and_the_reference_result(run):
    whole = lt.load_rows("15_leaderboard", "questions")
    few = whole.groupby(["episode", "condition"]).head(1)
    run = Run("15_leaderboard", {"profile": run.folders.profile, "out": run.folders.root})
    run.rows("questions", few)
    run.finding("The answer.")
    run.finish()
    box = page(run).split('<div class="undecided">')[1].split("</section>")[0]
    box = box.replace("\xa0", " ")
    lines = {name: cells for name, *cells in re.findall("<tr>" + "<td>(.*?)</td>" * 4, box)}
    tests, reference = (
        lt.compare(r).dropna(subset="p").set_index("condition") for r in (few, whole)
    )
    assert "10 questions are too few" in box and "The reference run" in box
    assert f"10 questions leave {len(lines)} of 6 nets undecided" in page(run)
    assert lines and list(lines) == [*map(condition_label, tests.index[~tests["significant"]])]
    net, needed, known = lines[condition_label("random")]
    assert [net, known] == [interval(t.loc["random"], net=True) for t in (tests, reference)]
    twins = few[few["condition"].str.startswith("random")]
    twins = twins.assign(condition=twins["condition"].replace("random_placebo", "twin"))
    exact = lt.head_to_head(twins)["needed"].item()
    assert int(re.sub(r"\D", "", needed)) == pytest.approx(max(exact, 10), rel=0.05)


@pytest.mark.parametrize("own", [False, True])
def test_the_size_needed_is_for_the_references_effect_only_with_its_models(run, monkeypatch, own):
    used = [{"name": name} for name in ["HuggingFaceTB/SmolLM2-135M", "mine"][: 1 + own]]
    monkeypatch.setattr(checkpoint, "_used", used)
    monkeypatch.setattr(sections, "_nets", lambda run, _: {"BM25": NETS[run.folder.parent.name]})
    run = Run("15_leaderboard", {"profile": "few", "out": run.folders.root})
    run._history.note("corpora", {"name": "locomo"})
    run.rows("questions", pd.DataFrame({"pi": [0.0]}))
    run.finish()
    html = page(run)
    assert ("about 900" in html, "about 50" in html) == (own, not own)
    assert ("as large as the reference's" in html) != own


def test_an_answer_is_put_down_to_the_model_of_its_own_figure(run):
    for model in ("selector", "scorer"):
        run.figure(model, plt.figure(figsize=(2, 1)), pd.DataFrame({"x": [1]}), n=9, models=[model])
    run.answer("The answer.")
    run.finish()
    assert '<p class="small">scorer · 1 warning</p>' in page(run)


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
