"""Progress bars that leave nothing in a notebook. A widget would be broken when it is reopened."""

import io
import sys
from typing import Any

import tqdm as library


class tqdm(library.tqdm):
    """tqdm's bar, which in JupyterLab is one line of the cell's output that clears itself."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        if running_cell():
            options |= {"file": _Redrawn(), "ncols": 80, "ascii": False, "position": 0}
        super().__init__(*arguments, **options)


def running_cell() -> str | None:
    """The id that JupyterLab gives the cell that is running. papermill gives none."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return getattr(shell, "parent_header", {}).get("metadata", {}).get("cellId")


class _Redrawn(io.TextIOBase):
    """One output of the cell, which holds the latest line. stderr would be a red box."""

    _output: Any = None

    def write(self, text: str) -> int:
        from IPython.display import display

        line = text.strip()
        shown = {"text/plain": line} if line else {}
        if self._output:
            self._output.update(shown, raw=True)
        elif line:
            self._output = display(shown, raw=True, display_id=True)
        return len(text)
