"""One notebook's part of the report: its answer, what it leaves undecided, and its evidence."""

import base64
import re
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from longtalk.core.comparison import compare
from longtalk.core.conditions import PLACEBO
from longtalk.core.jackknife import find_clusters, items_needed
from longtalk.core.pairing import aligned
from longtalk.corpora import label
from longtalk.errors import LongtalkError
from longtalk.report import names, tables
from longtalk.report.findings import interval, size_needed

_ABOUT_THE_SAMPLE = re.compile(r"The [\d,]+ \w+ come from")
_GROUPS = ("group", "budget")
"""Columns within which a notebook's rows hold each item once."""


class Saved(NamedTuple):
    """A notebook's folder under figures/, and its run.json."""

    folder: Path
    record: dict[str, Any]

    @property
    def answers(self) -> list[dict[str, Any]]:
        """The findings that are marked so. Else the first after any rows, figure or table."""
        results = self.record["results"]
        shown = [item["kind"] in ("rows", "figure", "table") for item in results]
        later = results[shown.index(True) :] if any(shown) else []
        findings = [item for item in [*later, *results] if item["kind"] == "finding"]
        marked = [item for item in results if item.get("answer")]
        return (
            marked or [item for item in findings if not _ABOUT_THE_SAMPLE.match(item["text"])][:1]
        )

    @property
    def setting(self) -> str:
        """The corpus and the models behind its answer, as the nearest figure is stamped."""
        figure = next((item for item in self.nearest_first if item["kind"] == "figure"), None)
        if figure is None:
            return " · ".join(label(corpus["name"]) for corpus in self.record["corpora"])
        return re.sub(r"^n = [^·]*(· |$)", "", figure["stamp"])

    @property
    def before_answer(self) -> list[dict[str, Any]]:
        results = self.record["results"]
        return results[: results.index(self.answers[0])] if self.answers else []

    @property
    def nearest_first(self) -> list[dict[str, Any]]:
        """Its results, back from the answer and then on from it."""
        before = self.before_answer
        return [*reversed(before), *self.record["results"][len(before) :]]

    def is_like(self, reference: "Saved") -> bool:
        """It has the same corpus and first model, and no model that the reference lacks."""
        (corpora, models), (their_corpora, theirs) = (
            [[used["name"] for used in run.record[kind]] for kind in ("corpora", "models")]
            for run in (self, reference)
        )
        return corpora == their_corpora and models[:1] == theirs[:1] and {*models} <= {*theirs}


def section(run: Saved, examples: list[str], reference: Saved | None) -> dict[str, Any]:
    """What page.html shows of a run. `examples` is their HTML in order, and is used up."""
    answers, items = run.answers, []
    for item in run.record["results"]:
        name = item.get("name")
        if item["kind"] == "figure":
            picture = (run.folder / f"{name}.png").read_bytes()
            items.append(item | {"png": base64.b64encode(picture).decode()})
        elif item["kind"] == "table":
            text = (run.folder / f"{name}.csv").read_text(encoding="utf-8")
            with names.recorded(item.get("names", {})):
                items.append(item | {"html": tables.to_html(tables.from_csv(text))})
        elif item["kind"] == "example" and examples:
            items.append(item | {"html": examples.pop(0)})
        elif item["kind"] == "finding" and not any(item is answer for answer in answers):
            items.append(item)
    return run.record | {
        "answers": [answer["text"] for answer in answers],
        "setting": run.setting,
        "evidence": items,
        "rows": [item["name"] for item in run.record["results"] if item["kind"] == "rows"],
        "undecided": _undecided(run, reference),
        "reference": reference,
    }


def _undecided(run: Saved, reference: Saved | None) -> dict[str, Any] | None:
    """The nets that the rows nearest to the answer cannot tell from 0, and the items needed."""
    saved = (item["name"] for item in run.nearest_first if item["kind"] == "rows")
    table, own = next(((n, nets) for n in saved if (nets := _nets(run, n))), ("", {}))
    theirs = _nets(reference, table) if reference else {}
    # The reference's larger sample tells the size of an effect better, if it is the same effect.
    alike = reference and run.is_like(reference)
    lines = []
    for name, net in own.items():
        if not net["significant"]:
            known = theirs.get(name)
            basis = known if known and alike and known["n"] > net["n"] else net
            lines.append(
                {
                    "name": name,
                    "net": interval(net, net=True),
                    "needed": size_needed(basis["needed"], net["n"]),
                    "by_reference": basis is known,
                    "reference": interval(known, net=True) if known else "",
                }
            )
    if not lines:
        return None
    sizes = [max((net["n"] for net in nets.values()), default=0) for nets in (own, theirs)]
    unit = next(iter(own.values()))["unit"]
    first = any(item["kind"] == "rows" and item["name"] == table for item in run.before_answer)
    about = {"unit": unit, "of": len(own), "bears_on_answer": first}
    return {"lines": lines, "n": sizes[0], "reference_n": sizes[1], **about}


def _nets(run: Saved, table: str) -> dict[str, dict[str, Any]]:
    """Each test of a condition against its placebo in these rows, if they allow any."""
    path = run.folder / "rows" / f"{table}.parquet"
    try:
        rows = pd.read_parquet(path)
        by = [name for name in _GROUPS if name in rows and rows[name].nunique() > 1]
        with warnings.catch_warnings(action="ignore"):  # The notebook has given these warnings.
            tests, parts = compare(rows, by=by).dropna(subset="p"), aligned(rows, ["pi"], by)
    except (OSError, ValueError, LongtalkError):
        return {}
    nets = {}
    for test in tests.to_dict("records"):
        name = test["condition"]
        part = next(p for p in parts if all(str(test[k]) == str(v) for k, v in p.group.items()))
        own = part.values[name]
        gain = min(own - part.values[name + PLACEBO], own, key=lambda sample: sample.mean())
        place = [f"{v} tokens" if k == "budget" else str(v) for k, v in part.group.items()]
        nets[", ".join([names.condition_label(name), *place])] = test | {
            "needed": items_needed(gain if test["net"] > 0 else -gain, find_clusters(part.items)),
            "unit": "replies" if "reply" in rows else "questions",
        }
    return nets
