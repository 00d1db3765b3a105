"""What a run shows in its notebook: text, notes, and each warning once and on one line."""

import os
import re
import sys
import warnings
from html import escape
from pathlib import Path
from typing import Any, NoReturn

from IPython import get_ipython
from IPython.display import display

from longtalk.bars import running_cell
from longtalk.dialogue import one_line
from longtalk.errors import WARNING, LongtalkWarning

# papermill takes an error of this name as a clean stop. The real one makes IPython print advice.
_Stop = type("SystemExit", (BaseException,), {"_render_traceback_": lambda self: []})
SMALL = "opacity:.7;font-size:.9em"
_YELLOW = "border-left:4px solid #e69f00;background:#e69f0020;padding:.3em .8em"
_ABOUT_VERSIONS = (DeprecationWarning, PendingDeprecationWarning, FutureWarning)
_LIBRARY = re.compile(r"[/\\](site-packages|dist-packages|lib[/\\]longtalk)[/\\]|^<frozen ")
_NOISE = re.compile(r"IProgress not found|'pin_memory' argument is set as true but no accelerator")


def show(text: str, html: str = "", style: str = "") -> None:
    """Display `text` as text, and under it `html`, which the caller must have escaped."""
    # The classes keep JupyterLab from reading two dollar signs as mathematics.
    block = '<div class="tex2jax_ignore mathjax_ignore"><p style="{}">{}</p>{}</div>'
    if not get_ipython():
        print(text)
    elif text or html:
        display(
            {"text/html": block.format(style, escape(text), html), "text/plain": text}, raw=True
        )


def caution(text: str) -> None:
    """A warning. A batch passes stderr on to the terminal, but JupyterLab would draw it in red."""
    if running_cell():
        show(WARNING + text, style=_YELLOW)
    else:
        print(WARNING + text, file=sys.stderr, flush=True)


def stop() -> NoReturn:
    """End the cell, and with it those that are waiting to run."""
    raise _Stop() if get_ipython() else SystemExit()


def _in_a_line(shell: Any, kind: type[BaseException], error: Any, *_: Any, **__: Any) -> None:
    """In place of a traceback, which JupyterLab would draw as a long red box."""
    if kind is not _Stop:
        caution(
            f"{error}. Run the cells above first."
            if isinstance(error, NameError)
            else "Interrupted."
        )


class Notices:
    """Takes over Python's display of warnings. It hides only libraries' known noise."""

    def __init__(self) -> None:
        self.warnings: list[str] = []
        self.notes: list[str] = []
        # Python would show each only once, however many runs this kernel makes.
        for category in (LongtalkWarning, RuntimeWarning):
            warnings.simplefilter("always", category)
        warnings.showwarning = self._receive
        if running_cell():
            get_ipython().set_custom_exc((_Stop, NameError, KeyboardInterrupt), _in_a_line)
        os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
        os.environ.setdefault("HF_HUB_VERBOSITY", "error")
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")

    def _receive(
        self, message: Any, category: type[Warning], filename: str, lineno: int, *_: Any, **__: Any
    ) -> None:
        text = one_line(str(message))
        if _NOISE.match(text) or (
            _LIBRARY.search(filename) and issubclass(category, _ABOUT_VERSIONS)
        ):
            return
        if not isinstance(message, LongtalkWarning):
            place = "this cell" if "ipykernel_" in filename else Path(filename).name
            text = f"{category.__name__} in {place}, line {lineno}: {text}"
        if text in self.warnings or text in self.notes:
            return
        if getattr(message, "note", False):
            self.notes.append(text)
            show(f"Note: {text}", style=SMALL)
        else:
            self.warnings.append(text)
            caution(text)
