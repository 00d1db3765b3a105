"""What a run asks of the kernel that it is in."""

import os
import sys
from html import escape
from typing import NoReturn

from IPython import get_ipython
from IPython.display import display

# papermill takes an error of this name as a clean stop. The real one makes IPython print advice.
_Stop = type("SystemExit", (BaseException,), {"_render_traceback_": lambda self: []})


def stop() -> NoReturn:
    raise _Stop() if get_ipython() else SystemExit()


def running_cell() -> tuple[str | None, int]:
    """The id that JupyterLab gives the running cell, and which execution this is."""
    shell = get_ipython()
    request = getattr(shell, "parent_header", {})
    return request.get("metadata", {}).get("cellId"), getattr(shell, "execution_count", 0)


def show(text: str, html: str = "") -> None:
    if text or html:
        # The classes keep JupyterLab from reading two dollar signs as mathematics.
        markup = f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(text)}</p>{html}</div>'
        display({"text/html": markup, "text/plain": text}, raw=True)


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
