"""Running the trials in turn, and the record of what they found."""

import warnings
from collections.abc import Callable, Collection
from contextlib import ExitStack
from functools import partial
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from longtalk import __version__
from longtalk.dialogue import one_line
from longtalk.errors import LongtalkError, LongtalkWarning, unknown
from longtalk.lm.check.trials import Finding, Trials
from longtalk.lm.engine.devices import choose, hardware
from longtalk.lm.model import LanguageModel
from longtalk.lm.shapes import random_model

CHECK_FORMAT = 1
DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M"
# `dtype` comes last, since the float32 copy that it may load is no part of the peak.
TRIALS = (
    *("tokenizer", "template", "weights", "scores", "generation"),
    *("speed", "lora", "memory", "dtype"),
)
_VERDICTS = {True: "ok", False: "FAILED", None: "skipped"}


def check(
    model: str | Path | None = None,
    *,
    shape: str | None = None,
    device: str | None = None,
    dtype: str | None = None,
    skip: Collection[str] = (),
    say: Callable[[str], None] = print,
) -> dict[str, Any]:
    """Try a model, or one of a `shape` with random weights, and `say` each finding as it comes.

    Returns the record, in JSON values. Its `passed` tells whether no trial failed, and `trials` has
    each one's `verdict`, `says`, `figures` and `warnings`. The result cache is not used.
    """
    if model is not None and shape is not None:
        raise LongtalkError("Give a model or a shape, not both.")
    if odd := [name for name in skip if name not in TRIALS]:
        raise unknown("trial", odd[0], TRIALS)
    device, dtype = choose(device, dtype)
    name = f"the {shape} shape" if shape is not None else str(model or DEFAULT_MODEL)
    record: dict[str, Any] = {"format": CHECK_FORMAT, "model": name, "revision": None}
    record |= {"device": device, "hardware": hardware(device), "dtype": dtype}
    packages = {package: version(package) for package in ("torch", "transformers", "peft")}
    record |= {"packages": {"longtalk": __version__, **packages}, "trials": {}}

    def attempt(trial: str, find: Callable[[], Finding]) -> bool:
        record["trials"][trial] = found = _outcome(find)
        say(f"{found['verdict']:8}{trial:12}{found['says']}")
        for warning in found["warnings"]:
            say(f"{'':20}Warning: {warning}")
        return found["verdict"] != _VERDICTS[False]

    def open_model() -> Finding:
        lm = LanguageModel(source, device=device, dtype=dtype, cache=False, scheduler="")
        opened.append(Trials(lm, must_share=shape is not None))
        record["revision"] = lm.checkpoint.revision
        return Finding(True, f"A {lm.config.model_type} model with a window of {lm.window:,}.")

    with ExitStack() as stack:
        source: str | Path = name
        if shape is not None:
            folder = stack.enter_context(
                TemporaryDirectory(prefix="longtalk-", ignore_cleanup_errors=True)
            )
            source = random_model(shape, Path(folder, shape))
        say(f"Checking {name} on {record['hardware']} in {dtype}")
        opened: list[Trials] = []
        usable = attempt("files", open_model)
        for trial in TRIALS:
            if trial in skip or not usable:
                why = "Left out, as asked." if usable else "The model did not load."
                attempt(trial, partial(Finding, None, why))
            elif not attempt(trial, getattr(opened[0], trial)) and trial == "weights":
                usable = False
        for trials in opened:
            trials.lm.unload()  # Windows cannot delete a file that is mapped.
    failed = [t for t, found in record["trials"].items() if found["verdict"] == _VERDICTS[False]]
    say(f"Failed: {', '.join(failed)}." if failed else "Passed.")
    return record | {"passed": not failed}


def _outcome(find: Callable[[], Finding]) -> dict[str, Any]:
    """Whatever goes wrong in a trial is its finding, and the next one still runs."""
    with warnings.catch_warnings(record=True, action="always", category=LongtalkWarning) as caught:
        try:
            found = find()
        except Exception as error:
            kind = "" if isinstance(error, LongtalkError) else f"{type(error).__name__}: "
            found = Finding(False, kind + one_line(str(error)))
    ours = [str(w.message) for w in caught if issubclass(w.category, LongtalkWarning)]
    return {
        "verdict": _VERDICTS[found.passed],
        "says": found.says,
        "figures": {
            name: np.asarray(value).item() for name, value in (found.figures or {}).items()
        },
        "warnings": list(dict.fromkeys(ours)),
    }
