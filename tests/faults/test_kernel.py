import os
import select
import signal
from contextlib import suppress

from faults.children import KILLED, PATIENCE, Child
from longtalk.records.folders import Folders
from longtalk.runner import run_jobs
from longtalk.runner.notebooks import Job, read_notebook
from runner.throwaway import write_notebook

# The pipe closes only when the kernel and the process that it starts have both ended.
CELL = """import os, subprocess, time
pipe = os.open("pipe", os.O_WRONLY)
worker = subprocess.Popen(["sleep", "600"], stdout=pipe)
os.write(pipe, f"{os.getpid()} {worker.pid}".encode())
time.sleep(600)"""


def test_a_killed_runner_leaves_no_kernel_and_nothing_that_it_started(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    job = Job(read_notebook(write_notebook(tmp_path / "slow.ipynb", CELL)), {})
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as pipe:
        runner = Child(run_jobs, [job], Folders(tmp_path, "mine"))
        select.select([pipe], [], [], PATIENCE)
        kernel, worker = map(int, pipe.read().split())
        runner.process.kill()
        assert runner.result() == KILLED
        if not select.select([pipe], [], [], PATIENCE)[0]:
            for pid in (kernel, worker):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            raise AssertionError("A process outlived the runner.")
