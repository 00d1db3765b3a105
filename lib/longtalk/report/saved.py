"""The rows that runs have saved, read back with no model and no corpus."""

import glob
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from longtalk import files
from longtalk.errors import LongtalkError, unknown
from longtalk.report.page import Folders, read_record
from longtalk.report.tables import read_rows

Place = str | Path


def load_rows(run: Place | Sequence[Place], table: str) -> pd.DataFrame:
    """The rows behind one of a notebook's tables, as `measure` gave them but without any text.

    run: a notebook's name for its reference run, or the folder of any run's figures. A list of
        those gives all their rows, with a `run` column that says how their parameters differ.
    table: the name of a file in that folder's `rows/`.

    >>> lt.compare(lt.load_rows("15_leaderboard", "questions"))
    """
    if isinstance(run, str | Path):
        return _read(_folder(run), table)
    names = run_settings(run)["run"]
    tables = [load_rows(one, table).assign(run=name) for one, name in zip(run, names, strict=True)]
    return pd.concat(tables, ignore_index=True)


def run_settings(runs: Sequence[Place]) -> pd.DataFrame:
    """A row for each run, with its `corpus`, its `seed`, and the parameters that differ.

    Its name, `run`, is the shortest that tells it from the others: the model, corpus and seed as
    far as they differ, and only then any other parameter.
    """
    if not runs:
        raise LongtalkError("The list of runs is empty.")
    table = pd.DataFrame(_settings(read_record(_folder(run) / "run.json")) for run in runs)
    table = table.fillna("")
    differing = [name for name in table if table[name].nunique() > 1]
    naming = [name for name in ("model", "corpus", "seed") if name in differing]
    for name in differing:
        if _count_distinct(table, [*naming, name]) > _count_distinct(table, naming):
            naming.append(name)
    if _count_distinct(table, naming) < len(table):
        raise LongtalkError("Two of these runs have the same parameters, so give only one of them.")
    names = [
        ", ".join(_worded(name, row[name]) for name in naming or ["corpus"])
        for _, row in table.iterrows()
    ]
    shown = list(dict.fromkeys(["corpus", "seed", *differing]))
    return pd.DataFrame({"run": names}).join(table[shown])


def swept_runs(folders: Folders, notebook: str) -> list[Path]:
    """The folders of a notebook's finished runs, under this profile and under its sweeps."""
    sweeps = folders.figures.parent.glob(f"{glob.escape(folders.profile)}.*=*")
    found = [folder / notebook for folder in (folders.figures, *sweeps)]
    started = {
        run: record["started"]
        for run in found
        if (run / "run.json").is_file()
        and (record := read_record(run / "run.json"))["status"] == "finished"
    }
    return sorted(started, key=lambda run: (run != found[0], started[run]))


def _count_distinct(table: pd.DataFrame, names: list[str]) -> int:
    return len(table[list(dict.fromkeys(names))].drop_duplicates()) if names else 1


def _settings(record: dict[str, Any]) -> dict[str, str]:
    corpus = " and ".join(corpus["name"] for corpus in record["corpora"])
    given = {k: v for k, v in record["parameters"].items() if k not in ("data", "profile")}
    # Two files of one name are told apart by their content, and two alike runs by their profile.
    digest = " ".join(corpus["checksum"][:8] for corpus in record["corpora"])
    last = {"checksum": digest, "profile": record["parameters"].get("profile")}
    return {
        k: str(v) for k, v in ({"corpus": corpus, "seed": record["seed"]} | given | last).items()
    }


def _worded(name: str, value: str) -> str:
    return value.rpartition("/")[2] if name in ("model", "corpus") else f"{name} {value}"


def _folder(run: Place) -> Path:
    path = Path(run).expanduser()
    if (path / "run.json").is_file():
        return path
    known = {p.parent.name: p.parent for p in files.bundled("figures/reference").glob("*/rows")}
    for name, folder in known.items():
        if str(run).zfill(2) in (name, *name.split("_", 1)):
            return folder
    if len(path.parts) > 1:
        raise LongtalkError(f"There is no run.json in {path.resolve()}.")
    raise unknown("reference run", str(run), known)


def _read(folder: Path, table: str) -> pd.DataFrame:
    known = {path.stem: path for path in folder.glob("rows/*.parquet")}
    if not known:
        raise LongtalkError(f"{folder} has no rows. Run its notebook again to save them.")
    if table not in known:
        raise unknown(f"table of {folder.name}:", table, known)
    return read_rows(known[table])
