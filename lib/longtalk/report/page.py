"""One report.html for a profile, from what its notebooks left on disk."""

import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

import jinja2

from longtalk import files
from longtalk.errors import LongtalkError
from longtalk.files import replace_text
from longtalk.report import sections
from longtalk.report.source import Source

FORMAT = 1
"""The version of run.json, of the files that it lists, and of an outcome."""
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True
)


def plain_name(kind: str, name: object) -> str:
    """`name`, if it can only mean one visible file in the folder that it is joined to."""
    # A sweep's profiles are named as in reference.model=SmolLM2-360M.seed=1.
    marks = "_.+=,@-" if kind == "profile" else "_.+-"
    if not isinstance(name, str) or not re.fullmatch(rf"\w[\w {marks}]*", name):
        raise LongtalkError(
            f"The name of a {kind} may hold letters, digits, spaces and {marks} only, not {name!r}."
        )
    return name


class Folders:
    """Where a profile's results go: `figures` is fit to publish, and `runs` quotes the corpus."""

    def __init__(self, out: str | Path | None, profile: str) -> None:
        self.profile = plain_name("profile", profile)
        self.root = Path(out or files.checkout() or ".").expanduser().resolve()
        self.figures = self.root / "figures" / profile
        self.runs = self.root / "runs" / profile


@dataclass
class Outcome:
    """How a notebook's latest attempt ended, with the parts that may not go under figures/."""

    notebook: str
    status: Literal["unfinished", "finished", "skipped", "failed"] = "unfinished"
    reason: str = ""
    started: str = ""
    warnings: list[str] = field(default_factory=list)
    examples: list[str] = field(default_factory=list)

    def save(self, folders: Folders) -> None:
        record = json.dumps({"format": FORMAT, **asdict(self)})
        files.replace_text(folders.runs / f"{self.notebook}.outcome.json", record)

    @classmethod
    def load(cls, folders: Folders, notebook: str) -> Self | None:
        path = folders.runs / f"{notebook}.outcome.json"
        if not path.exists():
            return None
        return cls(**{key: value for key, value in read_record(path).items() if key != "format"})


def write_report(folders: Folders, note: str = "") -> Path:
    """Gather every notebook of the profile, whenever it ran, and return the page's path."""
    names = {path.parent.name for path in folders.figures.glob("[!.]*/run.json")}
    names |= {p.name.removesuffix(".outcome.json") for p in folders.runs.glob("*.outcome.json")}
    parts, said = [], set[str]()
    for name in sorted(names):
        try:
            part = _section(folders, name)
        except (LongtalkError, OSError) as error:
            part = {"notebook": name, "status": "unreadable", "reason": str(error)}
        part["question"] = part.get("question") or Source.of(name).question or name
        part["notes"] = [text for text in part.get("notes", []) if text not in said]
        said.update(part["notes"])
        parts.append(part)
    template = _TEMPLATES.get_template("page.html")
    path = folders.runs / "report.html"
    replace_text(path, template.render(profile=folders.profile, sections=parts, note=note))
    return path


def _section(folders: Folders, name: str) -> dict[str, Any]:
    outcome, folder = Outcome.load(folders, name), folders.figures / name
    if outcome and (outcome.status in ("unfinished", "failed") or not outcome.started):
        return asdict(outcome)  # Whatever lies under figures/ is from an earlier run.
    record, examples = read_record(folder / "run.json"), []
    if outcome and outcome.started == record["started"]:
        record["warnings"], examples = outcome.warnings, outcome.examples
    reference, known = files.bundled("figures/reference") / name, None
    if folders.profile != "reference" and (reference / "run.json").is_file():
        known = sections.Saved(reference, read_record(reference / "run.json"))
    return sections.section(sections.Saved(folder, record), examples, known)


def read_record(path: Path) -> dict[str, Any]:
    """A run.json or an outcome. One that is damaged or in another format is refused."""
    try:
        record = json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise LongtalkError(f"{path} is damaged; run its notebook again.") from error
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise LongtalkError(f"{path} is not in format {FORMAT}; run its notebook again.")
    return record
