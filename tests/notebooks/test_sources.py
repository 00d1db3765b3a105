"""The notebooks as they are stored, and the reference runs' replays in notebooks/executed/."""

import ast
import json
import re
import subprocess
import sys

import nbformat
import pandas as pd
import pytest

from longtalk import runner
from longtalk.files import bundled
from longtalk.records.folders import Folders

NOTEBOOKS = sorted(path.stem for path in bundled("notebooks").glob("*.ipynb"))
REFERENCE = sorted(
    (path.parent.name, sweep)
    for sweep in ("", ".data=msc")
    for path in bundled(f"figures/reference{sweep}").glob("*/rows")
)


def cells(path):
    return nbformat.read(bundled(f"notebooks/{path}.ipynb"), 4).cells


def names(sources, use):
    nodes = (node for source in sources for node in ast.walk(ast.parse(source)))
    return {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, use)}


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_source_has_no_outputs_and_no_cell_overwrites_a_parameter(name):
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells(name))
    first, *rest = (cell.source for cell in cells(name) if cell.cell_type == "code")
    assert not names([first], ast.Store) & names(rest, ast.Store)
    # Profiles differ in parameters only. The one that gathers runs finds them by it.
    assert "profile" not in names(rest, ast.Load) or name == "17_side_by_side"


@pytest.mark.parametrize("profile", ["quick", "reference", "paper"])
def test_a_profile_fits_the_notebooks(tmp_path, profile):
    chosen, folders = runner.choose(NOTEBOOKS), Folders(tmp_path, profile)
    jobs = runner.plan(chosen, runner.load_profile(profile), {"data": "sample"}, folders)
    assert len(jobs) == len(NOTEBOOKS)


def test_episode_is_the_paper_s_unless_a_profile_says_otherwise():
    assert any("\nverbatim = 0 " in cell.source for cell in cells("10_memory_responses"))


@pytest.mark.parametrize(("name", "sweep"), REFERENCE)
def test_an_executed_notebook_is_in_step_with_its_source_and_its_figures(name, sweep):
    executed = [cell for cell in cells(f"executed/{name}{sweep}") if cell.id != "replay"]
    advice = f"Run python notebooks/make_executed.py {name}"
    assert [cell.source for cell in executed] == [cell.source for cell in cells(name)], advice
    outputs = [output for cell in executed for output in cell.get("outputs", [])]
    shown = "\n".join(str(o.get("data", {}).get("text/plain", o.get("text"))) for o in outputs)
    record = bundled(f"figures/reference{sweep}/{name}/run.json")
    results = json.loads(record.read_bytes())["results"]
    assert all(result["text"] in shown for result in results if "text" in result), advice
    pictures = sum("image/png" in output.get("data", {}) for output in outputs)
    assert pictures == sum(result["kind"] == "figure" for result in results) > 0, advice
    assert not re.search(r"(^|[\s'\"])/\w+/", shown) and "Traceback" not in shown


def test_the_executed_notebooks_quote_no_corpus(locomo):
    stored = "".join(path.read_text("utf-8") for path in bundled("notebooks").glob("executed/*"))
    words = set(re.findall(r"(?=\b((?:\w+ ){6}))", stored))
    said = (re.findall(r"(?:\w+ ){6}", u.text) for e in locomo for u in e.utterances)
    assert words and not [quote for quotes in said for quote in quotes if quote in words]


def test_the_four_analyses_replay_to_the_committed_numbers_with_no_model(tmp_path):
    for module in ("torch", "transformers"):
        (tmp_path / f"{module}.py").write_text("raise ImportError('A replay needs no model.')")
    script = f"""import os, sys
os.environ["PYTHONPATH"] = os.pathsep.join([{str(tmp_path)!r}, *sys.path])
os.environ |= dict.fromkeys(["LONGTALK_DATA", "LONGTALK_CACHE"], "nowhere")
from longtalk.cli import app
app("run 2 3 4 5 -p replay reference --out .".split())"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stdout
    assert b"n_replies = 1500;" in (tmp_path / "runs/quick/02_pi_histograms.ipynb").read_bytes()
    tables = list(bundled("figures/reference").glob("0[2-5]_*/*.csv"))
    assert len(tables) > 20 and not (tmp_path / "nowhere").exists()
    for path in tables:
        again = tmp_path / "figures/quick" / path.parent.name / path.name
        pd.testing.assert_frame_equal(pd.read_csv(again), pd.read_csv(path), obj=path.name)
