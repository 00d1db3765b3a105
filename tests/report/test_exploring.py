"""Cells run in any order in one live kernel, which is sent what JupyterLab sends."""

import json
import os
import sys

import nbformat
import pytest
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import KernelManager
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

CELLS = {
    "parameters": 'data = "sample"\nsize = 4\nprofile = "quick"\nout = "."',
    "setup": 'import pandas as pd, longtalk as lt\nrun = lt.Run("mine", globals())',
    "measure": 'run.rows("pi", pd.DataFrame({"episode": "e", "reply": range(size), "pi": 1.0}))',
    "draw": 'rows = run.read("pi")\nrun.figure("spread", rows["pi"].plot(), rows)',
    "table": 'run.table("first", rows[:1])',
    "finish": "run.finish()",
}


@pytest.fixture(scope="module")
def client():
    class Manager(KernelManager):
        command = (sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}")
        kernel_spec = KernelSpec(argv=[*command, "--HistoryManager.hist_file=:memory:"])

    manager = Manager(ip="127.0.0.1")
    manager.start_kernel(env=os.environ | {"JPY_SESSION_NAME": "mine.ipynb"})
    client = manager.client()
    client.start_channels()
    client.wait_for_ready(timeout=300)
    yield client
    client.stop_channels()
    manager.shutdown_kernel(now=True)


class Lab:
    """A notebook as someone has it open."""

    def __init__(self, client, root):
        self.client, self.root, self.cells = client, root, dict(CELLS)
        self.save()
        self.run(f"import os; os.chdir({str(root)!r})")

    def save(self):
        cells = [new_code_cell(source, id=name) for name, source in self.cells.items()]
        notebook = new_notebook(cells=[new_markdown_cell("# Does it help?"), *cells])
        nbformat.write(notebook, self.root / "mine.ipynb")

    def run(self, *cells):
        """Cells by their ids, or scratch code. Returns all that they showed."""
        shown = []
        for cell in cells:
            content = {"code": self.cells.get(cell, cell), "silent": False, "stop_on_error": False}
            request = self.client.session.msg("execute_request", content, metadata={"cellId": cell})
            self.client.shell_channel.send(request)
            while True:
                got = self.client.get_iopub_msg(timeout=300)
                shown.append(str(got["content"]) * (got["msg_type"] != "execute_input"))
                ours = got["parent_header"].get("msg_id") == request["header"]["msg_id"]
                if ours and got["content"].get("execution_state") == "idle":
                    break
        return " ".join(shown)

    def run_all(self):
        return self.run(*self.cells)

    @property
    def record(self):
        path = self.root / "figures/quick/mine/run.json"
        return json.loads(path.read_text()) if path.exists() else None


@pytest.fixture
def lab(client, tmp_path):
    return Lab(client, tmp_path)


def test_run_all_publishes_each_time_also_with_an_edit_that_is_not_saved(lab):
    assert "Published" in lab.run_all()
    lab.cells["parameters"] = CELLS["parameters"].replace("4", "6")
    assert "Published" in lab.run_all()
    assert lab.record["parameters"] == {"data": "sample", "size": 6, "profile": "quick"}
    assert lab.record["results"][1]["stamp"] == "n = 6 replies"
    assert lab.record["question"] == "Does it help?"


@pytest.mark.parametrize(
    "cells",
    [
        ["setup", "finish"],
        ["draw", "finish"],
        ["data = 'other'", "measure", "draw", "table", "finish"],
        ["setup", "measure", "draw", "rows = rows[:2]", "table", "finish"],
        ["setup", "measure", "draw", "draw", "table", "finish"],
        ["setup", "measure", "table", "draw", "finish"],
    ],
    ids=" ".join,
)
def test_no_cell_is_blocked_but_only_a_whole_run_is_published(lab, cells):
    lab.run_all()
    before, shown = lab.record, lab.run(*cells)
    assert "Nothing was published" in shown and "traceback" not in shown
    assert lab.record == before


@pytest.mark.parametrize("code", ["raise KeyboardInterrupt", "size = 9"])
def test_a_run_with_an_interrupt_or_a_changed_parameter_is_not_published(lab, code):
    lab.cells["table"] = code
    assert "Nothing was published" in lab.run_all() and lab.record is None


def test_an_interrupt_and_a_cell_that_is_run_too_early_are_told_in_a_line(lab):
    lab.run("parameters", "setup")
    assert "Traceback" not in lab.run("raise KeyboardInterrupt")
    assert "cells above" in lab.run("never_made")


def test_a_figure_that_is_only_tried_out_is_kept_as_a_draft_with_its_own_n(lab):
    lab.run_all()
    assert "n = 2 replies" in lab.run('run.figure("few", rows[:2]["pi"].plot(), rows[:2])')
    assert (lab.root / "runs/quick/drafts/mine/few.pdf").exists()
    assert not (lab.root / "figures/quick/mine/few.pdf").exists()


def test_a_deleted_cells_results_are_not_published(lab):
    lab.run_all()
    del lab.cells["table"]
    lab.save()
    lab.run_all()
    assert [result["name"] for result in lab.record["results"]] == ["pi", "spread"]
