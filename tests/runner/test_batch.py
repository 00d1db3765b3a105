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

from longtalk.records.folders import Folders
from longtalk.runner import batch as batches
from longtalk.runner import choose
from longtalk.runner.notebooks import Job
from runner.throwaway import bundle, write_notebook

COMMAND = [
    *(sys.executable, "-c"),
    "from longtalk import cli; from longtalk.runner import progress as p; p.LOG_EVERY=0; cli.app()",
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


def test_ctrl_c_ends_the_running_kernel_and_starts_no_other(tmp_path):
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
    assert len(kernels) == 1
    process.send_signal(signal.SIGINT)
    _, errors = process.communicate(timeout=60)
    assert (process.returncode, errors) == (130, b"")
    assert not any(kernel.is_running() for kernel in kernels)
    assert not (tmp_path / "runs/mine/next.outcome.json").exists()
    assert ">unfinished<" in (tmp_path / "runs/mine/report.html").read_text(encoding="utf-8")


def test_a_kernel_finishes_answering_before_it_closes_its_sockets(tmp_path):
    slow = """import atexit, pathlib, sys, threading, time
flush, control = sys.stderr.flush, get_ipython().kernel.control_thread
sys.stderr.flush = lambda: time.sleep(0.3 * (threading.current_thread() is control)) or flush()
atexit.register(lambda: pathlib.Path("busy.txt").write_text(str(control.is_alive())))"""
    notebook = write_notebook(tmp_path / "slow.ipynb", slow)
    done = subprocess.run([*COMMAND, notebook], cwd=tmp_path, capture_output=True, text=True)
    assert done.stderr == "" and (tmp_path / "busy.txt").read_text() == "False"


@pytest.fixture
def two_cores(tmp_path, monkeypatch):
    bundle(tmp_path, monkeypatch)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setenv("LONGTALK_DEVICE", "cpu")
    monkeypatch.setattr(psutil.Process, "cpu_affinity", lambda _: [0, 1], raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=64e9))


def test_independent_notebooks_run_side_by_side_with_half_the_threads(two_cores, tmp_path):
    meet = """import os, time, pathlib
assert os.environ["OMP_NUM_THREADS"] == "1"
pathlib.Path(f"{os.getpid()}.here").touch()
for _ in range(1200):
    time.sleep(0.1 * (alone := len([*pathlib.Path().glob("*.here")]) < 2))
assert not alone"""
    for name in ("00_tour", "02_pi"):
        write_notebook(tmp_path / f"notebooks/{name}.ipynb", meet)
    jobs = [Job(notebook, {"seed": 1}) for notebook in choose(["0", "2"])]
    assert batches.run_jobs(jobs, Folders(tmp_path, "t")) == []


@pytest.mark.parametrize(
    ("chosen", "values", "variables", "memory"),
    [
        (["2"], {}, {}, 64e9),
        (["2", "7", "6"], {}, {}, 64e9),
        (["2", "00_own.ipynb"], {}, {}, 64e9),
        (["0", "2"], {"model": "large"}, {}, 64e9),
        (["0", "2"], {"retrievers": ["mine.py:Store"]}, {}, 64e9),
        (["0", "2"], {"served_as": "served"}, {}, 64e9),
        (["0", "2"], {}, {"LONGTALK_DEVICE": "meta"}, 64e9),
        (["0", "2"], {}, {"LONGTALK_SCHEDULER": "tls://127.0.0.1:1"}, 64e9),
        (["0", "2"], {}, {"OMP_NUM_THREADS": "1"}, 64e9),
        (["0", "2"], {}, {}, 3e9),
    ],
)
def test_any_others_run_in_order_with_all_threads(
    two_cores, tmp_path, monkeypatch, chosen, values, variables, memory
):
    write_notebook(tmp_path / "00_own.ipynb")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=memory))
    ran = []

    def kernel(job, threads):
        return SimpleNamespace(job=job, run=lambda *_: ran.append((job, threads)))

    monkeypatch.setattr(batches, "Kernel", kernel)
    jobs = [Job(notebook, values) for notebook in choose(chosen)]
    batches.run_jobs(jobs, Folders(tmp_path, "t"))
    assert ran == [(job, None) for job in jobs]
