"""One notebook through papermill."""

import logging
from pathlib import Path

import nbformat
import papermill
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode

from longtalk.dialogue import one_line
from longtalk.runner.kernel import Kernel
from longtalk.runner.plan import Job
from longtalk.runner.progress import Progress


def execute(job: Job, kernel: Kernel, saved_as: Path, progress: Progress) -> str | None:
    """Run it in a kernel that has been started. Returns the cause, on one line, if it fails."""
    cells: list[int] = []

    def on_start(notebook: NotebookNode) -> None:
        cells.extend(i for i, cell in enumerate(notebook.cells) if cell.cell_type == "code")

    def on_cell(cell: NotebookNode, cell_index: int) -> None:
        progress.at(f"cell {cells.index(cell_index) + 1}/{len(cells)}")

    # It would call an annotated parameter unknown, and repeat the errors that are returned here.
    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    try:
        executed = papermill.execute_notebook(
            _literal(job.notebook.path),
            _literal(saved_as),
            job.values,
            kernel_name="python3",
            language="python",
            km=kernel,
            start_timeout=300,
            progress_bar=False,
            stderr_file=progress,
            coalesce_streams=True,
            on_notebook_start=on_start,
            on_cell_execute=on_cell,
        )
    except papermill.PapermillExecutionError as error:
        own = error.ename in ("LongtalkError", "CorpusUnavailable", "ConditionFailed")
        return one_line(error.evalue if own else f"{error.ename}: {error.evalue}")
    except DeadKernelError:
        return "The kernel died, most often for lack of memory."
    except RuntimeError as error:
        return one_line(str(error))
    _hide_skip(executed, saved_as)
    return None


def _hide_skip(notebook: NotebookNode, path: Path) -> None:
    """papermill learns of a skip by an error, which JupyterLab would draw as a red box."""
    for cell in notebook.cells:
        kept = [output for output in cell.get("outputs", []) if output.get("ename") != "SystemExit"]
        if len(kept) < len(cell.get("outputs", [])):
            cell.outputs = kept
            nbformat.write(notebook, path)


def _literal(path: Path) -> str:
    """papermill takes a path as a format string."""
    return str(path).replace("{", "{{").replace("}", "}}")
