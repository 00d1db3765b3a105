"""`longtalk run`, with real kernels that are forked from a process which has done the imports.

Imports take longer than most notebooks at tiny settings. Kernels start afresh, as a user's do, in
`runner/test_batch.py` and `test_wheel.py`.
"""

import gc
import importlib
import os
import signal
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, suppress
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

import psutil
import yaml
from typer.testing import CliRunner

from longtalk.cli import app

PRELOADED = [
    *("ipykernel.kernelapp", "seaborn", "statsmodels.api", "nltk", "bert_score"),
    *("sentence_transformers", "transformers.models.llama.modeling_llama"),
]


def run(folder, profile, *notebooks, exit_code=0):
    (folder / "tiny.yaml").write_text(yaml.safe_dump(profile))
    longtalk_run(folder, *notebooks, "--profile", "tiny.yaml", exit_code=exit_code)
    return folder / "figures/tiny"


def longtalk_run(folder, *words, exit_code=0):
    launch = "jupyter_client.provisioning.local_provisioner.launch_kernel"
    with chdir(folder), patch(launch, Kernel):
        done = CliRunner().invoke(app, ["run", *words, "--out", "."])
    assert done.exit_code == exit_code, f"{done.output}{done.exception!r}"
    return done.output


class Kernel:
    """As much of a `Popen` as jupyter_client uses. It sends signals to the process group."""

    stdin = stdout = stderr = None

    def __init__(self, command, env, **_):
        self.pid = _parent().submit(_fork, command, env, Path.cwd()).result()

    def poll(self):
        return None if psutil.pid_exists(self.pid) else 0

    def send_signal(self, number):
        with suppress(ProcessLookupError):
            os.kill(self.pid, number)

    wait = poll


@cache
def _parent():
    """Not multiprocessing's fork server: there is only one, and `faults/` gives it a mock hub."""
    return ProcessPoolExecutor(1, get_context("spawn"))


def _fork(command, environment, folder):
    for name in PRELOADED:
        importlib.import_module(name)
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # a kernel that ends leaves no zombie
    ready, say_ready = os.pipe()
    if pid := os.fork():
        os.close(say_ready)
        os.read(ready, 1)  # jupyter_client must not see it in the tests' own process group
        os.close(ready)
        return pid
    try:
        os.setsid()
        os.close(say_ready)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment, JPY_PARENT_PID=str(os.getppid()))
        script, *arguments = command[command.index("-c") + 1 :]
        sys.argv = ["-c", *arguments]
        exec(script, {})
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)
