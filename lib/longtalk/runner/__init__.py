"""Runs notebooks in batch: choose them, check their parameters, execute them, report."""

from longtalk.runner.batch import run_jobs
from longtalk.runner.notebooks import choose, copy_bundled
from longtalk.runner.plan import plan
from longtalk.runner.profiles import load_profile, sweep
from longtalk.runner.workers import on_cluster

__all__ = ["choose", "copy_bundled", "load_profile", "on_cluster", "plan", "run_jobs", "sweep"]
