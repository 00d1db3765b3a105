"""One notebook through papermill, in a kernel that is this interpreter."""

import logging
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode

from longtalk.dialogue import one_line
from longtalk.report.source import OPEN_NOTEBOOK
from longtalk.runner.plan import Job
from longtalk.runner.progress import Progress

# Imported before the kernel exists, tqdm.auto settles on text bars, which can be passed on to
# the terminal. The notebook's folder goes on the path because it would be there in JupyterLab.
# Nobody can ask a saved notebook for a traceback, so it gets the whole of it.
_LAUNCH = f"""import os, sys, tqdm.auto, longtalk
from ipykernel.kernelapp import launch_new_instance
os.environ["{OPEN_NOTEBOOK}"] = notebook = sys.argv.pop(1)
sys.path.append(os.path.dirname(notebook))
longtalk.LongtalkError.brief = False
launch_new_instance()"""
# ipykernel's own watch can miss a runner that is killed during start-up, and leaves whatever the
# notebook has started. The kernel leads a process group, so this ends both.
_WATCH = """import os, signal, threading, time
def watch(runner):
    while os.getppid() == runner:
        time.sleep(0.5)
    os.killpg(os.getpid(), signal.SIGKILL)
threading.Thread(target=watch, args=[int(os.environ.pop("JPY_PARENT_PID"))], daemon=True).start()
"""


def execute(job: Job, saved_as: Path, progress: Progress) -> str | None:
    """Run it in the caller's working directory. Returns the cause, on one line, if it fails."""
    script = _WATCH + _LAUNCH if os.name == "posix" else _LAUNCH
    launch = [sys.executable, "-P", "-c", script, str(job.notebook.path)]
    # Stopping a kernel interrupts it first, which it would log to the terminal as an error.
    launch += ["--log-level=CRITICAL", "-f", "{connection_file}"]
    managers: list[AsyncKernelManager] = []
    cells: list[int] = []

    class Manager(AsyncKernelManager):
        kernel_spec = KernelSpec(argv=launch, language="python")

        def __init__(self, **options: Any) -> None:
            super().__init__(**options, **_address(Path(sockets)))
            managers.append(self)

    def on_start(notebook: NotebookNode) -> None:
        cells.extend(i for i, cell in enumerate(notebook.cells) if cell.cell_type == "code")

    def on_cell(cell: NotebookNode, cell_index: int) -> None:
        progress.at(f"cell {cells.index(cell_index) + 1}/{len(cells)}")

    # It would call an annotated parameter unknown, and repeat the errors that are returned here.
    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    with tempfile.TemporaryDirectory(prefix="longtalk-") as sockets:
        try:
            executed = papermill.execute_notebook(
                _literal(job.notebook.path),
                _literal(saved_as),
                job.values,
                kernel_name="python3",
                language="python",
                kernel_manager_class=Manager,
                start_timeout=300,
                progress_bar=False,
                stderr_file=progress,
                coalesce_streams=True,
                on_notebook_start=on_start,
                on_cell_execute=on_cell,
            )
        except papermill.PapermillExecutionError as error:
            own = error.ename in ("LongtalkError", "CorpusUnavailable", "OutOfDate")
            return one_line(error.evalue if own else f"{error.ename}: {error.evalue}")
        except DeadKernelError:
            return "The kernel died, most often for lack of memory."
        except RuntimeError as error:
            return one_line(str(error))
        finally:
            # papermill stops the kernel itself, except after Ctrl-C during start-up.
            for manager in managers:
                if manager.has_kernel:
                    run_sync(manager.shutdown_kernel)(now=True)
    _hide_skip(executed, saved_as)
    return None


def _hide_skip(notebook: NotebookNode, path: Path) -> None:
    """papermill learns of a skip by an error, which JupyterLab would draw as a red box."""
    for cell in notebook.cells:
        kept = [output for output in cell.get("outputs", []) if output.get("ename") != "SystemExit"]
        if len(kept) < len(cell.get("outputs", [])):
            cell.outputs = kept
            nbformat.write(notebook, path)


def _address(folder: Path) -> dict[str, str]:
    """Sockets in a private folder, or loopback where their paths (104 bytes at most) cannot be."""
    if os.name == "posix" and len(bytes(folder)) < 90:
        return {"transport": "ipc", "ip": str(folder / "kernel")}
    return {"transport": "tcp", "ip": "127.0.0.1"}


def _literal(path: Path) -> str:
    """papermill takes a path as a format string."""
    return str(path).replace("{", "{{").replace("}", "}}")
