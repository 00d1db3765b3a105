"""One self-contained report.html for a profile, from what its notebooks left on disk."""

import base64
import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

import jinja2

from longtalk import files
from longtalk.errors import LongtalkError
from longtalk.files import replace_text
from longtalk.report import tables

FORMAT = 1
"""The version of run.json, of the files that it lists, and of an outcome."""


def plain_name(kind: str, name: object) -> str:
    """`name`, if it can only mean one visible file in the folder that it is joined to."""
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w .+-]*", name):
        raise LongtalkError(
            f"The name of a {kind} may hold letters, digits, spaces and _.+- only, not {name!r}."
        )
    return name


class Folders:
    """Where a profile's results go."""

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
    sections = []
    for name in sorted(names):
        try:
            sections.append(_section(folders, name))
        except (LongtalkError, OSError) as error:
            sections.append({"notebook": name, "status": "unreadable", "reason": str(error)})
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    template = jinja2.Environment(loader=loader, autoescape=True).get_template("page.html")
    path = folders.runs / "report.html"
    replace_text(path, template.render(profile=folders.profile, sections=sections, note=note))
    return path


def _section(folders: Folders, name: str) -> dict[str, Any]:
    outcome, folder = Outcome.load(folders, name), folders.figures / name
    if outcome and (outcome.status in ("unfinished", "failed") or not outcome.started):
        return asdict(outcome)  # Whatever lies under figures/ is from an earlier run.
    record, examples = read_record(folder / "run.json"), []
    if outcome and outcome.started == record["started"]:
        record["warnings"], examples = outcome.warnings, outcome.examples
    for item in record["results"]:
        if item["kind"] == "figure":
            item["png"] = base64.b64encode((folder / f"{item['name']}.png").read_bytes()).decode()
        elif item["kind"] == "table":
            text = (folder / f"{item['name']}.csv").read_text(encoding="utf-8")
            item["html"] = tables.to_html(tables.from_csv(text))
        elif item["kind"] == "example" and examples:
            item["html"] = examples.pop(0)
    return record


def read_record(path: Path) -> dict[str, Any]:
    try:
        record = json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise LongtalkError(f"{path} is damaged; run its notebook again.") from error
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise LongtalkError(f"{path} is not in format {FORMAT}; run its notebook again.")
    return record
