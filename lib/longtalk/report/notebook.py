"""What a run asks of the kernel that it is in."""

import os
import sys
from html import escape
from typing import Any, NoReturn

from IPython import get_ipython
from IPython.display import display

from longtalk.bars import running_cell

WARNING = "Warning: "
# papermill takes an error of this name as a clean stop. The real one makes IPython print advice.
_Stop = type("SystemExit", (BaseException,), {"_render_traceback_": lambda self: []})
# These keep JupyterLab from reading two dollar signs as mathematics.
_NO_MATHS = 'class="tex2jax_ignore mathjax_ignore"'
_SMALL = "opacity:.7;font-size:.9em"
_YELLOW = "border-left:4px solid #e69f00;background:#e69f0020;padding:.3em .8em"


def stop() -> NoReturn:
    """End the cell, and with it those that are waiting to run."""
    if running_cell():
        # JupyterLab draws any error that it is sent as a red box, so it is sent none.
        get_ipython().set_custom_exc((_Stop,), lambda *_, **__: None)
    raise _Stop() if get_ipython() else SystemExit()


def show(text: str, html: str = "") -> None:
    """Display `text` as text, and under it `html`, which the caller must have escaped."""
    if text or html:
        markup = f"<div {_NO_MATHS}><p>{escape(text)}</p>{html}</div>"
        display({"text/html": markup, "text/plain": text}, raw=True)


def _paragraph(text: str, style: str) -> dict[str, str]:
    return {"text/html": f'<p {_NO_MATHS} style="{style}">{escape(text)}</p>', "text/plain": text}


def remark(text: str) -> None:
    """A note in small print."""
    display(_paragraph(f"Note: {text}", _SMALL), raw=True)


def alert(text: str) -> None:
    """A line on stderr, which JupyterLab draws in red."""
    sys.stderr.write(f"{text}\n")
    sys.stderr.flush()


def caution(text: str) -> None:
    """A warning. A batch passes stderr on to the terminal, but JupyterLab would draw it in red."""
    if running_cell():
        display(_paragraph(WARNING + text, _YELLOW), raw=True)
    else:
        alert(WARNING + text)


class StatusLine:
    """It moves to the latest cell that has news, so no old one is left to mislead."""

    def __init__(self) -> None:
        self._output: Any = None

    def say(self, text: str, *, amiss: bool = False) -> None:
        if not running_cell():
            print(text)
            return
        self.clear()
        shown = _paragraph(text, _YELLOW if amiss else _SMALL)
        self._output = display(shown, raw=True, display_id=True)

    def clear(self) -> None:
        if self._output:
            self._output.update({}, raw=True)


def quieten_libraries() -> None:
    """Through the environment where a library is yet to be imported, which takes seconds."""
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    if hub := sys.modules.get("huggingface_hub.utils"):
        hub.logging.set_verbosity_error()
        hub.disable_progress_bars()
    if transformers := sys.modules.get("transformers.utils.logging"):
        transformers.set_verbosity_error()
        transformers.disable_progress_bar()
