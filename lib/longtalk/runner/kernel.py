"""A notebook's kernel, which is this interpreter. It can start before its notebook's turn."""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync

from longtalk.records.notebook import OPEN_NOTEBOOK
from longtalk.runner.notebooks import bundled

# Imported before the kernel exists, tqdm.auto settles on text bars, which can be passed on to
# the terminal. The notebook's folder goes on the path because it would be there in JupyterLab.
# Nobody can ask a saved notebook for a traceback, so it gets the whole of it.
_LAUNCH = f"""import os, sys, tqdm.auto, longtalk
from ipykernel.kernelapp import IPKernelApp
os.environ["{OPEN_NOTEBOOK}"] = notebook = sys.argv.pop(1)
sys.path.append(os.path.dirname(notebook))
longtalk.LongtalkError.brief = False
app = IPKernelApp.instance()
app.initialize()
"""
# These take half of a cached notebook's time, so they are done while the one before it runs.
# Your own notebooks go without, since they may set a variable that a package reads on import.
# Any model's config brings in more of torch. Freezing keeps the garbage collector from going
# through all of those modules again, which would add seconds to each notebook.
_IMPORTS = """import gc, longtalk.report.run, longtalk.report.plots, longtalk.lm.model
from transformers import AutoConfig, AutoTokenizer, LlamaConfig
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
# On exit, ipykernel closes sockets that its control thread may still be writing to, and that race
# ends in a traceback or an abort on the terminal.
_SERVE = """app.start()
app.control_thread.join(timeout=2)
"""


class Kernel(AsyncKernelManager):
    """A kernel for this notebook, in the caller's working directory. Call `start`, then `stop`."""

    def __init__(self, notebook: Path, measures: bool = True) -> None:
        self._notebook, self._measures = notebook, measures
        self._sockets = tempfile.TemporaryDirectory(prefix="longtalk-")
        self._clients: list[Any] = []
        super().__init__(**_address(Path(self._sockets.name)))

    @property
    def kernel_spec(self) -> KernelSpec:
        script = _WATCH * (os.name == "posix") + _LAUNCH
        script += _IMPORTS * (self._measures and self._notebook in bundled()) + _SERVE
        launch = [sys.executable, "-P", "-c", script, str(self._notebook)]
        # Stopping a kernel interrupts it first, which it would log to the terminal as an error.
        launch += ["--log-level=CRITICAL", "--HistoryManager.hist_file=:memory:"]
        return KernelSpec(argv=[*launch, "-f", "{connection_file}"], language="python")

    def client(self, **options: Any) -> Any:
        """papermill does not close its client of a kernel that it was given, so `stop` does."""
        self._clients.append(super().client(**options))
        return self._clients[-1]

    def start(self) -> None:
        """Launch it if that is not yet done, without waiting for it to be ready."""
        if not self.has_kernel:
            run_sync(self.start_kernel)()

    def stop(self) -> None:
        """End it, if it still runs. One that has run nothing has nothing to tidy, and is killed."""
        try:
            if run_sync(self.is_alive)():
                run_sync(self.shutdown_kernel)(now=not self._clients)
        finally:
            run_sync(self.cleanup_resources)()
            while self._clients:
                self._clients.pop().stop_channels()
            self._sockets.cleanup()


def _address(folder: Path) -> dict[str, str]:
    """Sockets in a private folder, or loopback where their paths (104 bytes at most) cannot be."""
    if os.name == "posix" and len(bytes(folder)) < 90:
        return {"transport": "ipc", "ip": str(folder / "kernel")}
    return {"transport": "tcp", "ip": "127.0.0.1"}
