"""Where a run's results lie, how its records are read, and how its folder is replaced."""

import json
import re
import shutil
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, Self

from longtalk import files
from longtalk.errors import LongtalkError

FORMAT = 1
"""The version of run.json, of the files that it lists, and of an outcome."""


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
