"""Notebook after notebook, past any that fail, and then the report."""

import time
from collections.abc import Sequence

from longtalk.records.folders import Folders, Outcome
from longtalk.report.page import write_report
from longtalk.runner.execution import execute
from longtalk.runner.kernel import Kernel
from longtalk.runner.notebooks import ALL, BY_DEFAULT, numbered
from longtalk.runner.plan import Job
from longtalk.runner.progress import Progress


def run_jobs(jobs: Sequence[Job], folders: Folders) -> list[Outcome]:
    """Run each job, write the report even after Ctrl-C, and return the outcomes that failed.

    One in which only a condition failed is among them, though its other results are published.
    """
    progress, failed = Progress(), []
    kernels = [Kernel(job.notebook.path, measures=not job.values.get("replay")) for job in jobs]
    try:
        for place, job in enumerate(jobs):
            progress.say(f"[{place + 1}/{len(jobs)}] {job.notebook.name}")
            # The next notebook's kernel starts too, and does its imports in the meantime.
            for kernel in kernels[place : place + 2]:
                kernel.start()
            outcome = _attempt(job, kernels[place], folders, progress)
            kernels[place].stop()
            if outcome.status == "failed" or outcome.failures:
                failed.append(outcome)
    except KeyboardInterrupt:
        progress.say("Stopped. Run it again to go on from the cached results.")
        raise
    finally:
        # An interrupted cell's kernel goes last, or the cell would go on to log its death.
        for kernel in reversed(kernels):
            kernel.stop()
        for outcome in failed:
            cause = " ".join([*outcome.failures.values(), outcome.reason]).strip()
            progress.say(f"Failed: {outcome.notebook}: {cause}")
        progress.say(f"Report: {write_report(folders, _note(folders))}")
    return failed


def _attempt(job: Job, kernel: Kernel, folders: Folders, progress: Progress) -> Outcome:
    name, clock = job.notebook.name, time.monotonic()
    saved_as = folders.runs / f"{name}.ipynb"
    # Saved first, so that however this ends, the report cannot take older results for its own.
    Outcome(name).save(folders)
    cause = execute(job, kernel, saved_as, progress)
    outcome = Outcome.load(folders, name) or Outcome(name)
    took = f"{time.monotonic() - clock:.0f} s"
    if cause is None and outcome.status == "unfinished" and job.notebook.has_run:
        cause = "It published nothing: it must end with run.finish(), and keep its parameters."
    if cause is not None:
        outcome.status, outcome.reason = "failed", cause
        progress.say(f"  failed after {took}; see {saved_as}")
    elif outcome.status == "skipped":
        progress.say(f"  skipped: {outcome.reason}")
    else:
        outcome.status = "finished"
        progress.say(f"  done in {took}: {folders.figures / name if outcome.started else saved_as}")
    outcome.save(folders)
    return outcome


def _note(folders: Folders) -> str:
    """How to get the notebooks that a default run leaves out."""
    further = sorted({*numbered(ALL)} - {*numbered(BY_DEFAULT)})
    missing = [path.stem for path in further if not (folders.figures / path.stem).exists()]
    return f"Run with --all to add {', '.join(missing)}." if missing else ""
