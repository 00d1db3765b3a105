"""One report.html for a profile, from what its notebooks left on disk."""

import base64
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader

from longtalk import files
from longtalk.errors import LongtalkError
from longtalk.records.folders import Folders, Outcome, read_record
from longtalk.records.parameters import reference_runs
from longtalk.report import names, tables

TEMPLATES = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True)


def write_report(folders: Folders, note: str = "") -> Path:
    """Gather every notebook of the profile, whenever it ran, and return the page's path."""
    found = {path.parent.name for path in folders.figures.glob("[!.]*/run.json")}
    found |= {p.name.removesuffix(".outcome.json") for p in folders.runs.glob("*.outcome.json")}
    sections = []
    for notebook in sorted(found):
        try:
            sections.append(_section(folders, notebook))
        except (LongtalkError, OSError) as error:
            sections.append({"notebook": notebook, "status": "unreadable", "reason": str(error)})
    page = TEMPLATES.get_template("page.html")
    path = folders.runs / "report.html"
    files.replace_text(path, page.render(profile=folders.profile, sections=sections, note=note))
    return path


def _section(folders: Folders, notebook: str) -> dict[str, Any]:
    outcome, folder = Outcome.load(folders, notebook), folders.figures / notebook
    if outcome and (outcome.status in ("unfinished", "failed") or not outcome.started):
        return asdict(outcome)  # Whatever lies under figures/ is from an earlier run.
    record, examples = read_record(folder / "run.json"), []
    if outcome and outcome.started == record["started"]:
        record |= {"warnings": outcome.warnings, "reason": outcome.reason}
        examples = outcome.examples
    for item in record["results"]:
        # A link to a file would not work where JupyterLab shows the page, so each is embedded.
        for suffix in {"figure": ("png", "pdf"), "table": ("tex",)}.get(item["kind"], ()):
            content = (folder / f"{item['name']}.{suffix}").read_bytes()
            item[suffix] = base64.b64encode(content).decode()
        if item["kind"] == "table":
            item["html"] = _table(folder / f"{item['name']}.csv", item.get("names", {}))
        elif item["kind"] == "example" and examples:
            item["html"] = examples.pop(0)
    is_reference = folders.profile.partition(".")[0] in ("reference", "ranked")
    if not is_reference and "replay" not in record and (ours := reference_runs().get(notebook)):
        record["reference"] = read_record(ours / "run.json")
    return record


def _table(path: Path, labels: dict[str, str]) -> str:
    """A saved table as HTML, with the labels that it was shown with."""
    text_columns = {"condition": str, "against": str}
    table = pd.read_csv(path, dtype=text_columns, keep_default_na=False, na_values=[""])
    current, names.given = names.given, labels
    try:
        return tables.to_html(table.rename(columns={"Unnamed: 0": ""}))
    finally:
        names.given = current
