"""The command in a process of its own, with real kernels."""

import json
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import nbformat
import psutil
import pytest

from runner.throwaway import write_notebook

COMMAND = [
    *(sys.executable, "-c"),
    "from longtalk import cli, runner; runner.progress.LOG_EVERY = 0; cli.app()",
    "run",
]
GOOD = """import sys, pathlib, pandas, matplotlib.pyplot as plt, neighbour
from tqdm.auto import tqdm
from longtalk.errors import warn
list(tqdm(range(3), desc="Scoring"))
warn("Said once.")
figure, axes = plt.subplots()
run.figure("f", figure, pandas.DataFrame({"x": [1]}), n=1)
pathlib.Path("kernel.txt").write_text(sys.executable)
run.finish()"""


def start(name):
    return f'import longtalk as lt\nrun = lt.Run("{name}", globals())'


@pytest.fixture(scope="module")
def batch(tmp_path_factory):
    here = tmp_path_factory.mktemp("batch") / "a {b} c"
    books = here / "note books"
    chosen = [
        write_notebook(books / "broken.ipynb", "raise ValueError('two\\nlines')"),
        write_notebook(books / "killed.ipynb", "import os; os._exit(1)"),
        write_notebook(books / "skips.ipynb", start("skips"), "run.skip('No dates.')", "1 / 0"),
        write_notebook(
            books / "good.ipynb", start("good"), GOOD, parameters="on = True\nk: int | None = 4"
        ),
    ]
    (books / "neighbour.py").touch()
    (here / "mine.yaml").write_text("good: {k: null}")
    options = ["--profile", "mine.yaml", "--out", "my out", "-p", "on", "false", "-p", "seed", "-1"]
    done = subprocess.run([*COMMAND, *chosen, *options], cwd=here, capture_output=True, text=True)
    runs, figures = (here / "my out" / kind / "mine" for kind in ("runs", "figures"))
    return SimpleNamespace(done=done, here=here, runs=runs, figures=figures)


def test_it_goes_past_failures_names_them_and_ends_with_the_report(batch):
    assert (batch.done.returncode, batch.done.stderr) == (1, "")
    assert batch.done.stdout.splitlines()[-3:] == [
        "Failed: broken: ValueError: two lines",
        "Failed: killed: The kernel died, most often for lack of memory.",
        f"Report: {batch.runs / 'report.html'}",
    ]
    report = (batch.runs / "report.html").read_text(encoding="utf-8")
    for part in ("ValueError: two lines", ">skipped<", "No dates.", "Said once.", "image/png"):
        assert part in report


def test_the_kernel_is_this_interpreter_in_the_callers_folder_with_typed_values(batch):
    assert (batch.here / "kernel.txt").read_text() == sys.executable
    record = json.loads((batch.figures / "good" / "run.json").read_text())
    assert record["parameters"] == {
        "data": None,
        "seed": -1,
        "profile": "mine",
        "on": False,
        "k": None,
    }


def test_the_terminal_shows_bars_warnings_and_where_figures_landed(batch):
    assert "cell 4/4  Scoring" in batch.done.stdout
    assert batch.done.stdout.count("Warning: Said once.") == 1
    assert str(batch.figures / "good") in batch.done.stdout


def test_a_figure_shows_once_and_a_skip_shows_no_traceback(batch):
    def outputs(name):
        cells = nbformat.read(batch.runs / f"{name}.ipynb", as_version=4).cells
        return [output for cell in cells for output in cell.get("outputs", [])]

    assert sum("image/png" in output.get("data", {}) for output in outputs("good")) == 1
    [shown] = outputs("skips")
    assert shown.data["text/plain"] == "Skipped: No dates."


def test_ctrl_c_leaves_neither_the_running_kernel_nor_the_next(tmp_path):
    cell = "import os, time\nos.symlink(str(os.getpid()), 'pid')\ntime.sleep(600)"
    notebook, pid = write_notebook(tmp_path / "slow.ipynb", cell), tmp_path / "pid"
    (tmp_path / "mine.yaml").touch()
    process = subprocess.Popen(
        [
            *COMMAND,
            notebook,
            write_notebook(tmp_path / "next.ipynb", "1"),
            "--profile",
            "mine.yaml",
            "--out",
            ".",
        ],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # A shell starts a background job with SIGINT ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    while not pid.is_symlink() and process.poll() is None:
        time.sleep(0.1)
    kernels = psutil.Process(process.pid).children()
    assert len(kernels) == 2
    process.send_signal(signal.SIGINT)
    _, errors = process.communicate(timeout=60)
    assert (process.returncode, errors) == (130, b"")
    assert not any(kernel.is_running() for kernel in kernels)
    assert ">unfinished<" in (tmp_path / "runs/mine/report.html").read_text(encoding="utf-8")


def test_a_kernel_finishes_answering_before_it_closes_its_sockets(tmp_path):
    slow = """import atexit, pathlib, sys, threading, time
flush, control = sys.stderr.flush, get_ipython().kernel.control_thread
sys.stderr.flush = lambda: time.sleep(0.3 * (threading.current_thread() is control)) or flush()
atexit.register(lambda: pathlib.Path("busy.txt").write_text(str(control.is_alive())))"""
    notebook = write_notebook(tmp_path / "slow.ipynb", slow)
    done = subprocess.run([*COMMAND, notebook], cwd=tmp_path, capture_output=True, text=True)
    assert done.stderr == "" and (tmp_path / "busy.txt").read_text() == "False"
