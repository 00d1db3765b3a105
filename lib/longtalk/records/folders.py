"""What runs store: where it lies, how it is replaced, and how records and rows are read back."""

import json
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, Self

import pandas as pd

from longtalk import files
from longtalk.errors import LongtalkError, unknown
from longtalk.records.parameters import OF_THE_OUTPUT, reference_runs

FORMAT = 1
"""The version of run.json, of the files that it lists, and of an outcome."""
ROWS_FORMAT = 1


def plain_name(kind: str, name: object) -> str:
    """`name`, if it can only mean one visible file in the folder that it is joined to."""
    # A sweep's profiles are named as in reference.model=SmolLM2-360M.seed=1.
    marks = "_.+=,@-" if kind == "profile" else "_.+-"
    if not isinstance(name, str) or not re.fullmatch(rf"\w[\w {marks}]*", name):
        raise LongtalkError(
            f"The name of a {kind} may hold letters, digits, spaces and {marks} only, not {name!r}."
        )
    return name


def read_record(path: Path) -> dict[str, Any]:
    """A run.json or an outcome. One that is damaged or in another format is refused."""
    try:
        record = json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise LongtalkError(f"{path} is damaged; run its notebook again.") from error
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise LongtalkError(f"{path} is not in format {FORMAT}; run its notebook again.")
    return record


class Folders:
    """Where a profile's results go: `figures` is fit to publish, and `runs` quotes the corpus."""

    def __init__(self, out: str | Path | None, profile: str) -> None:
        self.profile = plain_name("profile", profile)
        self.root = Path(out or files.checkout() or ".").expanduser().resolve()
        self.figures = self.root / "figures" / profile
        self.runs = self.root / "runs" / profile

    def publish(
        self, notebook: str, public: Mapping[str, bytes], text_rows: Mapping[str, bytes] | None
    ) -> None:
        """Replace a notebook's folder under figures/, and any rows under runs/, each as a whole."""
        places = {self.figures / notebook: public, self.runs / "rows" / notebook: text_rows}
        for folder, contents in places.items():
            if contents is not None:
                with files.replacing_folder(folder) as new:
                    for name, content in contents.items():
                        files.replace_bytes(new / name, content)

    def keep_a_copy(self, notebook: str) -> Path:
        """Copy a notebook's results to `earlier/` under runs/, and return the copy's folder."""
        now = re.sub(r"\D", "-", datetime.now(UTC).isoformat()[:23])
        copy = shutil.copytree(self.figures / notebook, self.runs / "earlier" / notebook / now)
        if (rows := self.runs / "rows" / notebook).is_dir():
            shutil.copytree(rows, copy / "rows_with_text")
        return copy


@dataclass
class Outcome:
    """How a notebook's latest attempt ended, with the parts that may not go under figures/."""

    notebook: str
    status: Literal["unfinished", "finished", "skipped", "failed"] = "unfinished"
    reason: str = ""
    started: str = ""
    warnings: list[str] = field(default_factory=list)
    examples: list[str] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    """The error of each condition that failed while the others went on."""

    def save(self, folders: Folders) -> None:
        record = json.dumps({"format": FORMAT, **asdict(self)})
        files.replace_text(folders.runs / f"{self.notebook}.outcome.json", record)

    @classmethod
    def load(cls, folders: Folders, notebook: str) -> Self | None:
        path = folders.runs / f"{notebook}.outcome.json"
        if not path.exists():
            return None
        return cls(**{key: value for key, value in read_record(path).items() if key != "format"})


def to_parquet(rows: pd.DataFrame) -> bytes:
    """Rows as a file that records its format, which pandas gives back in `attrs`."""
    rows = rows.reset_index(drop=True)
    rows.attrs = {"format": ROWS_FORMAT}
    return rows.to_parquet(compression="zstd")


def load_rows(run: str | Path | Sequence[str | Path], table: str) -> pd.DataFrame:
    """The rows behind one of a notebook's tables, as `measure` gave them but without any text.

    run: a notebook's name for its reference run, which for some is on MSC; or the folder
        of any run's figures. A list of those gives all their rows, with a `run` column that says
        how their parameters differ.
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
    known = reference_runs()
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
