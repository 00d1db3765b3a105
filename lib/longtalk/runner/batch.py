"""The notebooks, two at a time where that is safe, past any that fail; and then the report."""

import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import groupby

import psutil

from longtalk.lm import engine
from longtalk.records.folders import Folders, Outcome
from longtalk.records.parameters import OF_THE_OUTPUT
from longtalk.report.page import write_report
from longtalk.runner.kernel import Kernel
from longtalk.runner.notebooks import ALL, BY_DEFAULT, Job, numbered
from longtalk.runner.progress import Progress, say

INDEPENDENT = ["00", "04", "15", "03", "05", "02", "06", "01"]
"""These need no other notebook's results. The tour goes first, and then the longest, in an order
that keeps apart 04 and 03, which hold the most models."""
_HARMLESS = {*OF_THE_OUTPUT, "data", "reader", "seed", "subset", "sessions", "max_context"}
"""Any other parameter, but a sample's size, may name a larger model, a server or a store."""
_KERNEL_BYTES = 2e9


def run_jobs(jobs: Sequence[Job], folders: Folders) -> list[Outcome]:
    """Run each job, write the report even after Ctrl-C, and return the outcomes that failed.

    One in which only a condition failed is among them, though its other results are published.
    """
    batch = _Batch(folders, len(jobs))
    try:
        for independent, group in groupby(jobs, _is_independent):
            some = list(group)
            threads = _threads_for_each_of_two() if independent and len(some) > 1 else None
            if threads:
                some.sort(key=lambda job: INDEPENDENT.index(job.notebook.name[:2]))
            batch.run([Kernel(job, threads) for job in some], at_once=2 if threads else 1)
    except KeyboardInterrupt:
        say("Stopped. Run it again to go on from the cached results.")
        raise
    finally:
        for outcome in batch.failed:
            cause = " ".join([*outcome.failures.values(), outcome.reason]).strip()
            say(f"Failed: {outcome.notebook}: {cause}")
        further = sorted({*numbered(ALL)} - {*numbered(BY_DEFAULT)})
        missing = [path.stem for path in further if not (folders.figures / path.stem).exists()]
        note = f"Run with --all to add {', '.join(missing)}." if missing else ""
        say(f"Report: {write_report(folders, note)}")
    return batch.failed


def _is_independent(job: Job) -> bool:
    harmless = all(key in _HARMLESS or key.startswith("n_") for key in job.values)
    return harmless and job.notebook.is_bundled and job.notebook.name[:2] in INDEPENDENT


def _threads_for_each_of_two() -> int | None:
    """Half the cores, or None if two notebooks would crowd the memory, a GPU or a cluster.

    Two processes do more than one with both halves. More than two would need over 4 GB.
    """
    own, limit = psutil.Process(), os.environ.get("OMP_NUM_THREADS", "")
    cores = int(limit) if limit.isdigit() else psutil.cpu_count(logical=False) or 1
    cores = min(cores, len(own.cpu_affinity())) if psutil.LINUX else cores
    # This process has read any corpus that was named, as each kernel will.
    fits = psutil.virtual_memory().available > 2 * (_KERNEL_BYTES + own.memory_info().rss)
    if cores < 2 or not fits or os.environ.get("LONGTALK_SCHEDULER"):
        return None
    return cores // 2 if engine.devices.chosen_device() == "cpu" else None


class _Batch:
    def __init__(self, folders: Folders, total: int) -> None:
        self.failed: list[Outcome] = []
        self._folders, self._warned, self._stopped = folders, set[str](), False
        self._numbers = iter([f"[{number + 1}/{total}]" for number in range(total)])

    def run(self, kernels: list[Kernel], at_once: int) -> None:
        with ThreadPoolExecutor(at_once) as pool:
            attempts = [pool.submit(self._attempt, kernel) for kernel in kernels]
            try:
                for attempt in attempts:
                    attempt.result()
            except BaseException:
                self._stopped = True
                while wait(attempts, timeout=0.1).not_done:  # One may be starting just now.
                    for kernel in kernels:
                        kernel.kill()
                raise

    def _attempt(self, kernel: Kernel) -> None:
        if self._stopped:
            return
        name, folders, clock = kernel.job.notebook.name, self._folders, time.monotonic()
        saved_as = folders.runs / f"{name}.ipynb"
        say(f"{next(self._numbers)} {name}")
        # Saved first, so that however this ends, the report cannot take older results for its own.
        Outcome(name).save(folders)
        cause = kernel.run(saved_as, Progress(name, self._warned))
        Progress.running.pop(name, None)
        if self._stopped:
            return
        outcome = Outcome.load(folders, name) or Outcome(name)
        took = f"{time.monotonic() - clock:.0f} s"
        if cause is None and outcome.status == "unfinished" and kernel.job.notebook.has_run:
            cause = "It published nothing: it must end with run.finish(), and keep its parameters."
        if cause is not None:
            outcome.status, outcome.reason = "failed", cause
            say(f"  failed after {took}; see {saved_as}")
        elif outcome.status == "skipped":
            say(f"  skipped {name}: {outcome.reason}")
        else:
            outcome.status = "finished"
            say(f"  done in {took}: {folders.figures / name if outcome.started else saved_as}")
        outcome.save(folders)
        if outcome.status == "failed" or outcome.failures:
            self.failed.append(outcome)
