"""Scoring on a CPU, alone and beside one busy process, for each way that threads can wait.

Run it on a quiet machine. Each way has a process of its own, and they take turns, so that a drift
in the machine's speed falls on all alike. The targets: alone, under 1.1 times as long as with
OpenMP's usual spinning; beside the busy process, at most 3 times as long as alone.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from multiprocessing import get_context
from unittest.mock import patch

from workloads import Pairs, unrelated

import longtalk as lt

USUAL = "spinning"
# Setting either variable also keeps longtalk from watching the machine.
WAYS = {
    USUAL: {"GOMP_SPINCOUNT": "300000"},  # GNU OpenMP's own default
    "longtalk": {},
    "short spin": {"GOMP_SPINCOUNT": "10000"},
    "passive": {"OMP_WAIT_POLICY": "PASSIVE"},
}
# It ends with its parent, even one that is killed.
BUSY = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: sum(range(10**6))"


@contextmanager
def busy_process() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", BUSY]) as process:
        try:
            yield
        finally:
            process.kill()


@cache
def opened(model: str) -> lt.LanguageModel:
    return lt.LanguageModel(model, device="cpu", cache=False, scheduler="")


def seconds_to_score(model: str, pairs: Pairs) -> float:
    start = time.perf_counter()
    opened(model).loglikelihood(pairs)
    return time.perf_counter() - start


def rounds(timers: dict[str, Callable[[], float]], seconds: float) -> dict[str, list[float]]:
    """Each way's times, from as many whole rounds as begin within these seconds."""
    times, end = defaultdict(list), time.monotonic() + seconds
    while not times or time.monotonic() < end:
        for name, timer in timers.items():
            times[name].append(timer())
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M")
    parser.add_argument("--pairs", type=int, default=12)
    parser.add_argument("--seconds", type=float, default=40, help="alone; half of it when busy")
    options = parser.parse_args()
    for name in ("OMP_NUM_THREADS", "OMP_WAIT_POLICY", "GOMP_SPINCOUNT"):
        os.environ.pop(name, None)
    pairs = unrelated(lt.load("sample"), options.pairs)

    with ExitStack() as stack:
        timers = {}
        for name, variables in WAYS.items():
            pool = stack.enter_context(ProcessPoolExecutor(1, get_context("spawn")))
            timers[name] = lambda p=pool: p.submit(seconds_to_score, options.model, pairs).result()
            with patch.dict(os.environ, variables):
                timers[name]()  # The first call starts the process and loads the weights.
        alone = rounds(timers, options.seconds)
        with busy_process():
            busy = rounds({n: t for n, t in timers.items() if n != USUAL}, options.seconds / 2)
            busy |= rounds({USUAL: timers[USUAL]}, 0)  # Once, since it is so slow.

    print(f"{len(pairs)} pairs, {os.cpu_count()} cores. Medians of {len(alone[USUAL])} runs alone")
    print(f"and {len(busy['longtalk'])} beside a busy process, where {USUAL} has one.\n")
    print(f"{'':12}{'alone':>9}{'/ ' + USUAL:>24}{'busy':>10}{'/ alone':>10}")
    for name in WAYS:
        costs = [own / usual for own, usual in zip(alone[name], alone[USUAL], strict=True)]
        cost = f"{statistics.median(costs):.2f} ({min(costs):.2f} to {max(costs):.2f})"
        quiet, crowded = statistics.median(alone[name]), statistics.median(busy[name])
        print(f"{name:12}{quiet:7.2f} s{cost:>24}{crowded:8.2f} s{crowded / quiet:10.1f}")


if __name__ == "__main__":
    main()
