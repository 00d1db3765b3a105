"""The notebook that is running: its file, and the cells that have run since its `Run` was made."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from IPython import get_ipython
from IPython.core.interactiveshell import ExecutionInfo, ExecutionResult

from longtalk import files
from longtalk.bars import running_cell

OPEN_NOTEBOOK = "JPY_SESSION_NAME"
"""The variable in which JupyterLab and `longtalk run` give a kernel its notebook's path."""


class Cell(NamedTuple):
    id: str | None
    """papermill does not tell the kernel."""
    source: str

    def matches(self, other: "Cell") -> bool:
        return self.id == other.id if self.id and other.id else self.source == other.source


class RunningNotebook:
    """Follows the kernel's cells from now on, to tell whether they make one whole run."""

    def __init__(self, name: str) -> None:
        self._name, self._failed = name, False
        self._ran: list[Cell] = []
        self.history: list[str] = []
        """The source of every cell that this kernel has run."""
        if shell := get_ipython():
            self.history = shell.history_manager.input_hist_raw
            self._ran.append(Cell(running_cell(), self.history[-1].strip()))
            for event, callback in (("pre_run_cell", self._before), ("post_run_cell", self._after)):
                # Those of an earlier run in this kernel give way.
                callbacks = shell.events.callbacks[event]
                callbacks[:] = [c for c in callbacks if c.__module__ != __name__] + [callback]

    @property
    def question(self) -> str:
        """Its first heading."""
        cells = self._saved() or self._saved(files.bundled(f"notebooks/{self._name}.ipynb"))
        prose = "\n".join("".join(c["source"]) for c in cells if c["cell_type"] == "markdown")
        return heading[1].strip() if (heading := re.search(r"(?m)^# +(.+)", prose)) else ""

    def why_not_whole(self) -> str:
        """Empty if each cell from the `Run`'s to this one has run once, in order, and no other."""
        if self._failed:
            return "A cell failed or was interrupted."
        code = [c for c in self._saved() if c["cell_type"] == "code"]
        cells = [Cell(c.get("id"), "".join(c["source"]).strip()) for c in code]
        cells, ran = ([cell for cell in some if cell.source] for some in (cells, self._ran))
        if not cells or not ran:  # Without the file, only a repetition shows.
            return "A cell has run twice." if len(set(ran)) < len(ran) else ""
        first = next(place for place, cell in enumerate(cells) if self._makes_the_run(cell.source))
        due = cells[first : first + len(ran)]
        if len(due) == len(ran) and all(map(Cell.matches, due, ran)):
            return ""
        return "The cells have not run once each, in the order of the saved notebook."

    def _saved(self, path: Path | None = None) -> list[dict]:
        """The file's cells. There are none if it is unknown, renamed, or another notebook's."""
        with suppress(OSError, ValueError, LookupError):
            cells = json.loads((path or Path(os.environ[OPEN_NOTEBOOK])).read_bytes())["cells"]
            code = ("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
            return cells if any(map(self._makes_the_run, code)) else []
        return []

    def _makes_the_run(self, source: str) -> bool:
        return bool(re.search(rf"""\bRun\(\s*["']{re.escape(self._name)}["']""", source))

    def _before(self, info: ExecutionInfo) -> None:
        if info.store_history:  # Extensions run code of their own, without history.
            self._ran.append(Cell(info.cell_id, (info.raw_cell or "").strip()))

    def _after(self, result: ExecutionResult) -> None:
        self._failed |= not result.success
