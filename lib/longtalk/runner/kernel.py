"""A notebook's kernel, which is this interpreter, and its run through papermill."""

import logging
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient.exceptions import DeadKernelError

from longtalk.dialogue import one_line
from longtalk.runner.notebooks import Job
from longtalk.runner.progress import Progress

# Imported before the kernel exists, tqdm.auto settles on text bars, which can be passed on to
# the terminal. The notebook's folder goes on the path because it would be there in JupyterLab.
# Nobody can ask a saved notebook for a traceback, so it gets the whole of it.
_LAUNCH = """import gc, os, sys, tqdm.auto, longtalk
gc.disable()
from ipykernel.kernelapp import IPKernelApp
sys.path.append(os.path.dirname(os.environ["JPY_SESSION_NAME"]))
longtalk.LongtalkError.brief = False
app = IPKernelApp.instance()
app.initialize()
"""
# Your own notebooks go without, since they may set a variable that a package reads on import.
_IMPORTS = "import longtalk.report.run, longtalk.report.plots\n"
# Freezing keeps the garbage collector from going through all modules again, also on exit. There,
# ipykernel closes sockets that its control thread may still be writing to, which can abort it.
_SERVE = """gc.freeze()
gc.enable()
app.start()
app.control_thread.join(timeout=2)
gc.freeze()
"""
# ipykernel's own watch can miss a runner that is killed during start-up, and leaves whatever the
# notebook has started. The kernel leads a process group, so this ends both.
_WATCH = """import os, signal, threading, time
def watch(runner):
    while os.getppid() == runner:
        time.sleep(0.5)
    os.killpg(os.getpid(), signal.SIGKILL)
threading.Thread(target=watch, args=[int(os.environ.pop("JPY_PARENT_PID"))], daemon=True).start()
"""


class Kernel(AsyncKernelManager):
    """A kernel for one job, in the caller's working directory. `threads` of None is all of them."""

    def __init__(self, job: Job, threads: int | None) -> None:
        super().__init__()
        self.job, self._clients = job, list[Any]()
        self._variables = {"JPY_SESSION_NAME": str(job.notebook.path)}
        if threads:  # The second is for tokenizers.
            self._variables |= dict.fromkeys(["OMP_NUM_THREADS", "RAYON_NUM_THREADS"], str(threads))

    @property
    def kernel_spec(self) -> KernelSpec:
        script = _WATCH * (os.name == "posix") + _LAUNCH + _IMPORTS * self.job.notebook.is_bundled
        # Stopping a kernel interrupts it first, which it would log to the terminal as an error.
        options = ["--log-level=CRITICAL", "--HistoryManager.hist_file=:memory:"]
        launch = [sys.executable, "-P", "-c", script + _SERVE, *options, "-f", "{connection_file}"]
        return KernelSpec(argv=launch, language="python")

    def client(self, **options: Any) -> Any:
        """papermill does not close its client of a kernel that it was given, so `run` does."""
        self._clients.append(super().client(**options))
        return self._clients[-1]

    def run(self, saved_as: Path, progress: Progress) -> str | None:
        """Start, execute the notebook, and stop. Returns the cause, on one line, if it fails."""
        with tempfile.TemporaryDirectory(prefix="longtalk-") as folder:
            # A socket's path holds 104 bytes at most. Otherwise it listens on loopback.
            if os.name == "posix" and len(os.fsencode(folder)) < 90:
                self.transport, self.ip = "ipc", f"{folder}/kernel"
            try:
                run_sync(self.start_kernel)(env=os.environ | self._variables)
                self._execute(saved_as, progress)
            except papermill.PapermillExecutionError as error:
                own = error.ename in ("LongtalkError", "CorpusUnavailable", "ConditionFailed")
                return one_line(error.evalue if own else f"{error.ename}: {error.evalue}")
            except DeadKernelError:
                return "The kernel died, most often for lack of memory."
            except RuntimeError as error:
                return one_line(str(error))
            finally:
                if run_sync(self.is_alive)():
                    run_sync(self.shutdown_kernel)()
                run_sync(self.cleanup_resources)()
                for client in self._clients:
                    client.stop_channels()
        return None

    def kill(self) -> None:
        """From another thread, end it if it is running."""
        with suppress(AttributeError):  # It has no process before it starts, or once it has ended.
            run_sync(self.provisioner.kill)()  # type: ignore[union-attr]

    def _execute(self, saved_as: Path, progress: Progress) -> None:
        running: list[nbformat.NotebookNode] = []

        def on_cell(cell: nbformat.NotebookNode, cell_index: int) -> None:
            code = [one.cell_type == "code" for one in running[0].cells]
            progress.at(f"cell {sum(code[: cell_index + 1])}/{sum(code)}")

        # It would call an annotated parameter unknown, and repeat the errors that `run` returns.
        logging.getLogger("papermill").setLevel(logging.CRITICAL)
        saved_as.unlink(missing_ok=True)
        try:
            papermill.execute_notebook(
                _literal(self.job.notebook.path),
                _literal(saved_as),
                self.job.values,
                kernel_name="python3",
                language="python",
                km=self,
                start_timeout=300,
                progress_bar=False,
                request_save_on_cell_execute=False,  # twice for each cell, which takes seconds
                stderr_file=progress,
                coalesce_streams=True,
                on_notebook_start=lambda notebook: running.append(notebook),
                on_cell_execute=on_cell,
            )
        finally:
            for notebook in running:
                # papermill learns of a skip by an error, which JupyterLab would draw as a red box.
                for cell in filter(lambda cell: cell.cell_type == "code", notebook.cells):
                    cell.outputs = [out for out in cell.outputs if out.get("ename") != "SystemExit"]
                nbformat.write(notebook, saved_as)


def _literal(path: Path) -> str:
    """papermill takes a path as a format string."""
    return str(path).replace("{", "{{").replace("}", "}}")
