"""Keeping torch's threads from spinning while another process wants their cores.

Between operations, GNU OpenMP's threads wait for each other by spinning for milliseconds. Alone,
that is the fastest way. Beside a busy process, they spin away the turn of the very thread that they
wait for. The setting for this is read only once, as torch is imported. But the library also stops
spinning whenever it has more threads than there are cores, so it is given some idle ones for as
long as the machine is crowded.

This holds for the whole process. Where torch has another OpenMP, as on macOS and Windows, nothing
is done. `benchmarks/busy.py` measures the effect.
"""

import ctypes
import os
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Thread

import torch

LOOK_SECONDS, YIELD_SECONDS = 0.2, 3.0
CROWDED = 0.2
"""The seconds in each second that this process's threads may spend in the queue for a core."""


def share_cores() -> None:
    """Start to watch the machine, unless the user has chosen how OpenMP waits."""
    chosen = {"OMP_WAIT_POLICY", "GOMP_SPINCOUNT"} & os.environ.keys()
    if sys.platform == "linux" and not chosen and torch.get_num_threads() > 1:
        _start()


@cache
def _start() -> None:
    with suppress(OSError):  # this build of torch has another OpenMP
        gomp = ctypes.CDLL("libgomp.so.1", os.RTLD_NOLOAD)
        Thread(target=_watch, args=[gomp], name="longtalk-cores", daemon=True).start()


def _watch(gomp: ctypes.CDLL) -> None:
    crowded = False
    while True:
        start, queued = time.monotonic(), _queued_seconds()
        if crowded:
            # The idle threads last as long as the one that made them.
            holder = Thread(target=_hold_idle_threads, args=[gomp], daemon=True)
            with suppress(RuntimeError):  # Python is exiting
                holder.start()
                holder.join()
        else:
            time.sleep(LOOK_SECONDS)
        crowded = _queued_seconds() - queued > CROWDED * (time.monotonic() - start)


def _hold_idle_threads(gomp: ctypes.CDLL) -> None:
    spare = max(0, len(os.sched_getaffinity(0)) - torch.get_num_threads())
    # The team, which includes this thread, runs a function that does nothing and then sleeps.
    gomp.GOMP_parallel(ctypes.CDLL(None).getpid, None, spare + 2, 0)
    time.sleep(YIELD_SECONDS)


def _queued_seconds() -> float:
    """How long this process's threads have been ready to run, but without a core."""
    nanoseconds = 0
    for task in Path("/proc/self/task").glob("*"):
        with suppress(OSError):  # it has ended, or the kernel keeps no such count
            nanoseconds += int((task / "schedstat").read_text().split()[1])
    return nanoseconds / 1e9
