"""The rows that runs save, and how they are read back with no model and no corpus."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from longtalk import files
from longtalk.errors import LongtalkError, unknown
from longtalk.records.folders import read_record
from longtalk.records.parameters import OF_THE_OUTPUT

ROWS_FORMAT = 1


def to_parquet(rows: pd.DataFrame) -> bytes:
    """Rows as a file that records its format, which pandas gives back in `attrs`."""
    rows = rows.reset_index(drop=True)
    rows.attrs = {"format": ROWS_FORMAT}
    return rows.to_parquet(compression="zstd")


def load_rows(run: str | Path | Sequence[str | Path], table: str) -> pd.DataFrame:
    """The rows behind one of a notebook's tables, as `measure` gave them but without any text.

    run: a notebook's name for its reference run, or the folder of any run's figures. A list of
        those gives all their rows, with a `run` column that says how their parameters differ.
    table: the name of a file in that folder's `rows/`.

    >>> lt.compare(lt.load_rows("15_leaderboard", "questions"))
    """
    if not isinstance(run, str | Path):
        named = zip(run, _run_names([*map(_folder, run)]), strict=True)
        return pd.concat(
            [load_rows(one, table).assign(run=n) for one, n in named], ignore_index=True
        )
    known = {path.stem: path for path in _folder(run).glob("rows/*.parquet")}
    if not known:
        raise LongtalkError(f"{run} has no rows. Run its notebook again to save them.")
    if table not in known:
        raise unknown(f"table of {Path(run).name}:", table, known)
    try:
        rows = pd.read_parquet(known[table])
    except ValueError as error:
        raise LongtalkError(f"{known[table]} is damaged; run its notebook again.") from error
    if rows.attrs.get("format", ROWS_FORMAT) > ROWS_FORMAT:
        raise LongtalkError(f"{known[table]} was written by a newer longtalk.")
    return rows


def _folder(run: str | Path) -> Path:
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


def _run_names(folders: list[Path]) -> list[str]:
    """The shortest that tell the runs apart: by model, corpus and seed, and then by any setting."""
    if not folders:
        raise LongtalkError("The list of runs is empty.")
    settings = []
    for record in (read_record(folder / "run.json") for folder in folders):
        given, corpora = record["parameters"], record["corpora"]
        settings.append(
            {
                "model": str(given.get("model")).rpartition("/")[2],
                "data": " and ".join(corpus["name"] for corpus in corpora),
                "seed": f"seed {record['seed']}",
                **{
                    k: f"{k} {v}"
                    for k, v in given.items()
                    if k not in ("model", "data", *OF_THE_OUTPUT)
                },
                "checksum": " ".join(corpus["checksum"][:8] for corpus in corpora),
                "profile": f"profile {given.get('profile')}",
            }
        )
    table, naming = pd.DataFrame(settings).fillna(""), list[str]()
    for key in table:
        differs = table[key].nunique() > 1
        splits = len(table.value_counts([*naming, key])) > len(table.value_counts(naming or [key]))
        if differs and (key in ("model", "data", "seed") or not naming or splits):
            naming.append(key)
    names = table[naming or ["data"]].agg(", ".join, axis="columns")
    if names.duplicated().any():
        raise LongtalkError("Two of these runs have the same parameters, so give only one of them.")
    return list(names)
