"""Cells run in any order in one live kernel, which is sent what JupyterLab sends."""

import json
import os
import random
import sys
from types import SimpleNamespace

import nbformat
import pandas as pd
import pytest
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import KernelManager
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

CELLS = {
    "parameters": """data = "talk.csv"
model = "first"
retrievers = ["bm25"]
n_replies: int | None = 4
bins = 2
language = None
seed = 0
profile = "quick"
out = '.'""",
    "setup": """import time, types, pandas as pd, longtalk as lt
from longtalk.lm.checkpoint import record_use
def Model(name):
    record_use(name=name, revision="1")
    return types.SimpleNamespace(name=name)
run = lt.Run("mine", globals())
episodes = run.load(data)
lm = run.use(Model(model))""",
    "score": """names = list(lt.core.resolve(retrievers))
pi = pd.DataFrame({"condition": names, "model": lm.name, "n": n_replies})
run.rows("pi", pi)""",
    "table": 'shown = pi.assign(bins=bins)\nrun.table("shown", shown)\nrun.finding("Found.")',
    "last": 'run.table("last", pi)\nrun.finish()',
}
TALK = "session,speaker,text\n1,Ann,Hi.\n1,Bob,Ho.\n2,Ann,Well?\n2,Bob,Yes.\n"
FIGURE = """import matplotlib.pyplot as plt
run.figure("f", plt.figure(figsize=(2, 1)), pi, caption={!r})"""
RETRIEVER = "class Mine:\n    name = 'mine'\n    def scores(self, context, turns): return {}\n"
FRESH = """import os, longtalk.report.watching as w
from longtalk import core, lm
lm.checkpoint._used.clear(), core.plugins._used.clear()
shell = get_ipython()
for watcher in shell.ast_transformers:
    shell.events.unregister("pre_run_cell", watcher._before)
    shell.events.unregister("post_run_cell", watcher._after)
shell.ast_transformers.clear()
w._watcher.cache_clear()
os.chdir({!r})
shell.reset()"""


@pytest.fixture(scope="module")
def kernel():
    class Manager(KernelManager):
        command = (sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}")
        kernel_spec = KernelSpec(argv=[*command, "--HistoryManager.hist_file=:memory:"])

    manager = Manager(ip="127.0.0.1")
    manager.start_kernel(env=os.environ | {"JPY_SESSION_NAME": "mine.ipynb"})
    client = manager.client()
    client.start_channels()
    client.wait_for_ready(timeout=300)
    yield manager, client
    client.stop_channels()
    manager.shutdown_kernel(now=True)


class Lab:
    """A notebook as someone has it open. Imports are slow, so its kernel is only emptied."""

    def __init__(self, kernel, folder):
        self.manager, self.client = kernel
        self.root, self.folder, self.cells = folder, folder / "figures/quick/mine", dict(CELLS)
        self.ids = True
        (folder / "talk.csv").write_text(TALK)
        self.save()
        assert self.send(FRESH.format(str(folder)), {}).ok

    def save(self):
        cells = [new_code_cell(source, id=name) for name, source in self.cells.items()]
        cells[0].metadata.tags = ["parameters"]
        notebook = new_notebook(cells=[new_markdown_cell("# Does it help?"), *cells])
        nbformat.write(notebook, self.root / "mine.ipynb")

    def send(self, code, metadata):
        content = {"code": code, "silent": False, "store_history": True, "stop_on_error": False}
        self.client.shell_channel.send(
            self.client.session.msg("execute_request", content, metadata=metadata)
        )
        outputs = []
        while (got := self.client.get_iopub_msg(timeout=300))["content"].get(
            "execution_state"
        ) != "idle" or got["parent_header"].get("msg_type") != "execute_request":
            if got["msg_type"] in ("stream", "error", "display_data", "update_display_data"):
                outputs.append(got["content"] | {"type": got["msg_type"]})
                if got["content"].get("text") == "waiting\n":
                    self.manager.interrupt_kernel()
        while (reply := self.client.get_shell_msg(timeout=300))["msg_type"] != "execute_reply":
            pass
        texts = (
            o.get("text")
            or o.get("data", {}).get("text/plain")
            or "\n".join(o.get("traceback", []))
            for o in outputs
        )
        return SimpleNamespace(
            ok=reply["content"]["status"] == "ok", outputs=outputs, text="\n".join(texts)
        )

    def cell(self, name, source=None, **metadata):
        self.cells[name] = source or self.cells[name]
        return self.send(self.cells[name], metadata | ({"cellId": name} if self.ids else {}))

    def run(self, *names):
        for name in names or CELLS:
            done = self.cell(name)
            assert done.ok, done.text
        return done

    def edit(self, old, new, name="parameters"):
        assert old in self.cells[name]
        return self.cell(name, self.cells[name].replace(old, new))

    @property
    def record(self):
        return json.loads((self.folder / "run.json").read_text())

    @property
    def files(self):
        return {path.name: path.read_bytes() for path in self.folder.rglob("*.*")}

    def assert_true_record(self):
        record, shown = self.record, pd.read_csv(self.folder / "shown.csv")
        given = record["parameters"]
        expected = [[name, given["model"], given["n_replies"]] for name in given["retrievers"]]
        rows = pd.read_parquet(self.folder / "rows/pi.parquet")
        for table in (rows, shown.drop(columns="bins"), pd.read_csv(self.folder / "last.csv")):
            assert table.to_numpy().tolist() == expected
        assert set(shown["bins"]) == {given["bins"]}
        assert [model["name"] for model in record["models"]] == [given["model"]]
        assert [r.get("name") for r in record["results"]][:4] == ["pi", "shown", None, "last"]


@pytest.fixture
def lab(kernel, tmp_path):
    return Lab(kernel, tmp_path)


@pytest.mark.parametrize("ids", [True, False])
def test_a_changed_parameter_is_saved_once_all_that_used_it_has_run(lab, ids):
    lab.ids = ids
    lab.run()
    before = lab.files
    said = lab.edit('["bm25"]', '["bm25", "recent"]').text
    assert "retrievers has changed" in said and "(names = list(" in said
    refused = lab.cell("table")
    assert not refused.ok and "(names = list(" in refused.text
    lab.run("score")
    stopped = lab.cell("last")
    assert stopped.ok == ids and "(shown = pi" in stopped.text and lab.files == before
    lab.run("table", "last")
    assert lab.record["parameters"]["retrievers"] == ["bm25", "recent"]
    assert lab.record["question"] == "Does it help?"
    lab.assert_true_record()


def test_the_record_is_true_after_every_step_of_a_random_walk(lab):
    lab.run()
    choose, saved = random.Random(0).choice, set()
    values = {"model": ["'a'", "'b'"], "bins": [2, 3], "n_replies": [4, 5]}
    for _ in range(40):
        if (step := choose(["change", "scratch", "down", *CELLS])) == "change":
            name = choose(list(values))
            lab.cell("parameters", f"{CELLS['parameters']}\n{name} = {choose(values[name])}")
        elif step == "scratch":
            lab.cell("scratch", f"bins = {choose([7, 8])}")
        else:
            for name in list(CELLS)[choose([1, 2, 3]) :] if step == "down" else [step]:
                lab.cell(name)
        lab.assert_true_record()
        saved.add(str(lab.record["parameters"]))
    assert len(saved) > 2
    assert lab.run().ok


def test_a_second_model_needs_the_set_up_cell_and_leaves_no_trace_of_the_first(lab):
    lab.run()
    lab.cell("figure", FIGURE.format(""))
    lab.edit('"first"', '"second"')
    assert (
        "model has changed. Run the notebook again from cell [2] (import" in lab.cell("score").text
    )
    lab.cell("tried", "other = Model('only tried')")
    lab.run("setup", "score", "table", "figure", "last")
    lab.assert_true_record()
    assert lab.record["results"][-1]["stamp"] == "talk.csv · second"


def test_a_model_that_is_swapped_in_by_hand_is_stamped_on_its_own_figures_only(lab):
    lab.run()
    lab.cell("swap", "lm = run.use(Model('second'))")
    for cells, name in [((), "first"), (("score",), "second")]:
        lab.run(*cells, "table")
        lab.cell("figure", FIGURE.format(""))
        lab.run("last")
        assert lab.record["results"][-1]["stamp"].split(" · ")[1:] == [name]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"bm25"]', '"mine.py:Mien"]', "In retrievers: There is no file mine.py"),
        ('["bm25"]', '"bm25"', "retrievers takes a list"),
        ("= 4", '= "4"', "n_replies takes a whole number"),
        ("retrievers =", "retreivers =", "Did you mean 'retrievers'?"),
    ],
)
def test_a_typo_is_named_at_once_in_a_line_and_is_gone_when_corrected(lab, old, new, message):
    lab.run()
    before = lab.record["parameters"]
    for done in (lab.edit(old, new), lab.cell("score"), lab.cell("setup")):
        assert message in done.text and len(done.text.strip().splitlines()) == 1
    assert "in __init__" in lab.cell("asking", "%tb").text
    lab.edit(new, old)
    lab.run("setup", "score", "table", "last")
    assert lab.record["parameters"] == before
    lab.assert_true_record()


def test_the_record_has_instances_and_new_parameters_but_no_other_global(lab):
    lab.cell("before", f"mine = 'private'\n{RETRIEVER.format('[]')}")
    lab.run()
    lab.edit('["bm25"]', '["bm25", Mine()]\nextra = range(2)\nhf_token = "private"')
    lab.run("score", "table", "last")
    given = lab.record["parameters"]
    assert (given["retrievers"], given["extra"]) == (["bm25", "<Mine>"], [0, 1])
    assert b"private" not in lab.files["run.json"]


def test_an_interrupted_cell_holds_up_the_saving_until_it_has_run(lab):
    lab.run()
    before = lab.files
    waits = "\nprint('waiting', flush=True)\ntime.sleep(600)"
    assert not lab.cell("table", CELLS["table"].replace("bins)", "9)") + waits).ok
    assert "(shown = pi.assign(bins=9)) again: it stopped early" in lab.cell("last").text
    assert lab.files == before
    lab.cell("table", CELLS["table"])
    lab.run("last")
    lab.assert_true_record()


def test_a_figure_that_is_redrawn_after_the_end_is_saved_in_its_place(lab):
    def captions():
        return [result.get("caption") for result in lab.record["results"]]

    lab.run("parameters", "setup", "score")
    lab.cell("figure", FIGURE.format("One"))
    lab.run("table", "last")
    assert "Saved in" in lab.edit("One", "Two", "figure").text
    assert captions() == [None, "Two", "", None, ""]
    lab.cell("new", FIGURE.format("Three"))
    assert captions() == [None, "Three", "", None, ""]
    assert "Three" in (lab.root / "runs/quick/report.html").read_text("utf-8")
    lab.cell("any", "1", deletedCells=["new"])
    assert captions() == [None, "Two", "", None, ""]


def test_the_set_up_cell_alone_or_with_the_last_loses_nothing(lab):
    lab.run()
    before = set(lab.files)
    lab.run("setup")
    assert (
        json.loads((lab.root / "runs/quick/mine.outcome.json").read_text())["status"] == "finished"
    )
    lab.run("last")
    assert set(lab.files) == before
    lab.assert_true_record()


def test_a_skip_is_no_error_output_and_keeps_the_earlier_figures(lab):
    lab.run()
    before = lab.files
    (lab.root / "one.csv").write_text("speaker,text\nAnn,Hello.\nBob,Hi.\n")
    lab.edit('"talk.csv"', '"one.csv"')
    skipped = lab.cell("setup")
    assert not skipped.ok and "error" not in [output["type"] for output in skipped.outputs]
    assert "Skipped: " in skipped.text and "did not make last, pi, shown" in skipped.text
    assert (lab.record["status"], lab.record["results"]) == ("skipped", [])
    assert [corpus["name"] for corpus in lab.record["corpora"]] == ["one.csv"]
    [kept] = (lab.root / "runs/quick/earlier/mine").iterdir()
    assert (kept / "run.json").read_bytes() == before["run.json"]
    lab.edit('"one.csv"', '"talk.csv"')
    lab.run("setup", "score", "table", "last")
    lab.assert_true_record()


def test_an_edited_plug_in_or_cell_outdates_what_was_made_from_it(lab):
    (lab.root / "mine.py").write_text(RETRIEVER.format("[]"))
    lab.cells["parameters"] = CELLS["parameters"].replace('"bm25"', '"mine.py:Mine"')
    lab.run()
    before = lab.record["plugins"]
    (lab.root / "mine.py").write_text(RETRIEVER.format("[0]"))
    assert "now makes it otherwise" in lab.run("score").text and lab.record["plugins"] == before
    lab.run("table", "last")
    assert len(lab.record["plugins"]) == 1 and lab.record["plugins"] != before
    assert "Saved in" in lab.edit("names =", "# A comment.\nnames =", "score").text
    assert "(shown = pi" in lab.edit("n_replies", "99", "score").text


def test_a_variable_that_a_later_cell_has_reused_is_not_drawn_as_the_first(lab):
    lab.cells["second"] = "pi = pi.assign(model='second')"
    lab.save()
    lab.run(*lab.cells)
    refused = lab.cell("table")
    assert not refused.ok and "something else in pi" in refused.text and "(names = " in refused.text
    lab.run("score", "table")
    lab.assert_true_record()


def test_a_notebook_that_reuses_a_parameters_name_still_runs_from_the_top(lab):
    lab.cells["table"] += "\nfor model in ['a', 'b']: pass\nseed = seed + 1"
    for _ in range(2):
        lab.run()
        lab.assert_true_record()
        assert lab.record["seed"] == 0
        assert [warning[:16] for warning in lab.record["warnings"]] == ["model is changed"]


def test_a_parameter_goes_back_to_none_and_changes_its_type_once_saved(lab):
    lab.cells["parameters"] = CELLS["parameters"].replace("language = None", "language = 'en'")
    lab.save()
    lab.run()
    assert "takes" not in lab.edit("'en'", "None").text
    assert "save the notebook" in lab.edit("bins = 2", "bins = 2.5").text
    lab.save()
    assert "takes" not in lab.cell("parameters").text
    lab.run()
    lab.assert_true_record()


def test_run_all_goes_on_to_a_table_that_was_added_below_the_end(lab):
    lab.cells["mine"] = 'run.table("mine", pi)'
    lab.run(*lab.cells)
    lab.edit('"first"', '"second"')
    assert "Saved in" in lab.run(*lab.cells).text
    assert set(pd.read_csv(lab.folder / "mine.csv")["model"]) == {"second"}
    lab.assert_true_record()


def test_run_all_is_not_held_up_by_variables_that_it_does_not_read(lab):
    lab.cells["table"] += "\nif bins > 2:\n    caption = 'Many.'\n    run.finding(caption)"
    lab.cells["define"] = "def later():\n    run.table('late', late)"
    lab.cells["use"] = "caption, late = str(bins), pi\nlater()"
    for bins in (1, 2):
        lab.cell("parameters", f"{CELLS['parameters']}\nbins = {bins}")
        lab.run(*lab.cells)
        assert lab.record["parameters"]["bins"] == bins
    lab.edit('["bm25"]', '["recent"]')
    lab.run("score")
    refused = lab.cell("again", "later()")
    assert not refused.ok and "(caption, late" in refused.text


@pytest.mark.parametrize("finding", ["Found.", "Seen."])
def test_the_results_of_cells_that_were_merged_count_once(lab, finding):
    lab.run()
    # JupyterLab gives the merged cell a new id, and does not report the old ones as deleted.
    merged = f"{lab.cells.pop('table')}\n{lab.cells.pop('last')}"
    lab.cells["merged"] = merged.replace("Found.", finding)
    lab.edit('"first"', '"second"')
    assert ("save the notebook" in lab.run(*lab.cells).text) == (finding == "Seen.")
    if finding == "Seen.":
        lab.save()
        lab.run("merged")
    assert [r["text"] for r in lab.record["results"] if "text" in r] == [finding]
    assert lab.record["parameters"]["model"] == "second"


def test_run_all_follows_a_cell_that_was_moved_up_since_the_notebook_was_saved(lab):
    lab.cells["sort"] = "pi = pi.sort_values('condition')"
    lab.save()
    lab.run("parameters", "setup", "score", "sort", "table", "last")
    lab.assert_true_record()


def test_a_scratch_cell_leaves_nothing_in_the_record(lab):
    (lab.root / "other.csv").write_text(f"{TALK}2,Ann,\n")
    lab.run()
    scratch = lab.cell("scratch", "import numpy\nnumpy.log(0), len(run.load('other.csv'))")
    assert scratch.text.count("Warning: ") >= 2
    lab.cell("figure", FIGURE.format(""))
    assert lab.record["results"][-1]["stamp"] == "talk.csv · first"
    assert lab.record["warnings"] == []


def test_a_cell_says_when_a_scratch_cell_has_taken_the_name_of_its_input(lab):
    lab.run()
    lab.cell("scratch", "for pi in [pi.head(0)]: pass")
    assert "pi now comes from cell [6] (for pi in" in lab.cell("table").text
    assert "now comes" not in lab.run("score", "table").text


def test_a_scratch_cell_that_takes_a_parameters_name_is_told_how_to_undo_it(lab):
    lab.run()
    assert "changed the parameter data. Its own cell" in lab.cell("scratch", "data = pi").text
    assert "Saved in" in lab.cell("parameters").text
    lab.assert_true_record()


def test_a_parameter_that_turns_a_table_on_is_not_saved_without_it(lab):
    lab.cells["extra"] = 'if seed:\n    run.table("extra", pi)'
    lab.run(*lab.cells)
    assert "(if seed:)" in lab.edit("seed = 0", "seed = 1").text and lab.record["seed"] == 0
    lab.run("extra")
    assert lab.record["seed"] == 1 and "extra.csv" in lab.files


def test_a_bar_is_text_that_vanishes(lab):
    code = "from longtalk.bars import tqdm\nlist(tqdm(range(3), 'Scoring', leave=False));"
    first, *_, last = lab.cell("bar", code).outputs
    assert list(first["data"]) == ["text/plain"] and "Scoring" in first["data"]["text/plain"]
    assert (last["type"], last["data"]) == ("update_display_data", {})
