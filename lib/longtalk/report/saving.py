"""What a run's record lists, and its folders written whole."""

import json
import re
import shutil
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from longtalk.errors import LongtalkError
from longtalk.files import replace_bytes, replacing_folder
from longtalk.lm.checkpoint import training_episodes
from longtalk.report.history import History
from longtalk.report.notebook import caution
from longtalk.report.page import Folders, Outcome
from longtalk.report.results import Results


def hides_nothing(folders: Folders, notebook: str) -> bool:
    """Whether an attempt can be put down as unfinished, without hiding results in the report."""
    with suppress(LongtalkError):
        if (earlier := Outcome.load(folders, notebook)) and earlier.status == "unfinished":
            return True
    return not (folders.figures / notebook / "run.json").exists()


def overlaps(history: History, models: list[dict[str, Any]]) -> list[str]:
    """A warning for each model that is measured on what it learnt from."""
    held_out, loaded = (history.facts(k, history.standing()) for k in ("held out", "loaded"))
    measured, opened = set().union(*held_out or loaded), {model["name"] for model in models}
    return [
        f"{name} was trained on {shared} of the episodes that this run draws from, so results on "
        "them flatter it."
        for name, learnt in training_episodes().items()
        if name.partition("/")[2] in opened and (shared := len(learnt & measured))
    ]


def save(folders: Folders, record: dict[str, Any], results: Results) -> None:
    """Replace the notebook's folder under figures/, and its rows under runs/, each as a whole."""
    notebook, contents = record["notebook"], results.files()
    contents["run.json"] = (json.dumps(record, indent=1, default=str) + "\n").encode()
    _keep_what_would_be_lost(folders, notebook, set(contents))
    with replacing_folder(folders.figures / notebook) as new:
        for name, content in contents.items():
            replace_bytes(new / name, content)
    with replacing_folder(folders.runs / "rows" / notebook) as new:
        for result in results.kept:
            if result.private is not None:
                replace_bytes(new / f"{result.entry['name']}.parquet", result.private)


def _keep_what_would_be_lost(folders: Folders, notebook: str, coming: set[str]) -> None:
    """After a skip or a part of a notebook, the folder is copied with the record that fits it."""
    folder = folders.figures / notebook
    there = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file())
    lost = [path for path in there if path.as_posix() not in coming and not _hidden(path)]
    if lost:
        now = re.sub(r"\D", "-", datetime.now(UTC).isoformat()[:23])
        copy = shutil.copytree(folder, folders.runs / "earlier" / notebook / now)
        if (rows := folders.runs / "rows" / notebook).is_dir():
            shutil.copytree(rows, copy / "rows_with_text")
        names = ", ".join(dict.fromkeys(path.stem for path in lost))
        caution(f"This run did not make {names}. The folder as it was is now in {copy}.")


def _hidden(path: Path) -> bool:
    """JupyterLab leaves checkpoints beside a file that it opens."""
    return any(part.startswith(".") for part in path.parts)
