"""What a run has given so far, and the files that it makes."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from longtalk.errors import LongtalkError
from longtalk.report import tables
from longtalk.report.history import Execution, History
from longtalk.report.page import plain_name

SUMMARY = ["table", "condition", "metric", "mean", "low", "high", "n"]


@dataclass(eq=False)
class Result:
    """One figure, table, set of rows, finding, example or part of the summary."""

    entry: dict[str, Any] = field(default_factory=dict)
    """What run.json says of it."""
    files: dict[str, bytes] = field(default_factory=dict)
    """By suffix."""
    rows: list[tuple[Any, ...]] = field(default_factory=list)
    example: str | None = None
    private: bytes | None = None
    """Rows with their corpus text, which go under runs/."""
    made_by: Execution = field(default_factory=Execution)

    @property
    def folder(self) -> str:
        return "rows/" if self.entry.get("kind") == "rows" else ""

    @property
    def keys(self) -> frozenset[object]:
        """What no other result may have: its files' name, or its rows of the summary."""
        if "name" in self.entry:
            return frozenset([self.folder + self.entry["name"].lower()])
        return frozenset(row[:3] for row in self.rows) if self.rows else frozenset([self])


class Results:
    """The results of each cell's latest execution. They outlast a `Run` that is made again."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._given: list[Result] = []
        self.cells: set[str] = set()
        """Those that have ever given one."""
        self.ending: Execution | None = None
        """The cell that called `finish`."""

    @property
    def kept(self) -> list[Result]:
        """In the order of their cells. One that was made again takes the place of the first."""
        given = [result for result in self._given if self._history.is_latest(result.made_by)]
        newest = {result.keys: result for result in given}
        in_order = sorted(given, key=lambda result: self._history.rank(result.made_by))
        return [newest[keys] for keys in dict.fromkeys(result.keys for result in in_order)]

    def add(self, result: Result) -> None:
        """Keep a result of the running cell. Its name must be free, unless it replaces its like."""
        history, entry = self._history, result.entry
        result.made_by = history.running
        if "name" in entry and plain_name(entry["kind"], entry["name"]).lower() == "summary":
            raise _taken(result, result)
        if len(result.keys) < len(result.rows):
            raise _taken(result, result)
        for earlier in (earlier for earlier in self.kept if earlier.keys & result.keys):
            before = earlier.made_by
            outdated = before is not history.running and history.outdated(before)
            alike = earlier.keys == result.keys and earlier.entry.get("kind") == entry.get("kind")
            if outdated and before.id is None:
                # Without ids, this is how an edited cell is known.
                history.latest.pop(before.cell, None)
            elif not (alike and (outdated or self.ending)):
                raise _taken(result, earlier)
        if entry.get("kind") in ("finding", "example"):
            # A cell that was merged or split says the same again, under a new id.
            same = (r for r in self._given if (r.entry, r.example) == (entry, result.example))
            self.drop([r for r in same if r.made_by.id and r.made_by.cell not in history.this_pass])
        superseded = [r for r in self._given if not history.is_latest(r.made_by)]
        # This cell's own stay a little longer, in case it fails and they stand again.
        self.drop([r for r in superseded if r.made_by.cell != history.running.cell])
        self._given.append(result)
        self.cells.add(history.running.cell)
        if numbers := result.files.get("csv") or result.files.get("parquet"):
            name, digest = result.folder + entry["name"], hashlib.sha256(numbers).digest()
            history.note("numbers", {"name": name, "sha256": digest})

    def drop(self, results: list[Result]) -> None:
        self._given = [result for result in self._given if result not in results]

    def drop_from(self, execution: Execution) -> None:
        self.drop([result for result in self._given if result.made_by is execution])

    def unfit(self) -> str | None:
        """Why they cannot be saved under one record, and which cell to run."""
        history, makers = self._history, {result.made_by for result in self.kept}
        gave = {result.made_by for result in self._given}
        for execution in history.latest.values():
            # With the parameters as they now are, it may have something to give.
            idle = execution.may_give and not execution.failed and execution not in gave
            if execution.failed and execution.cell in self.cells:
                return history.advice(execution) or f"Run {execution} again: it stopped early."
            if (idle or execution in makers) and (advice := history.advice(execution)):
                return advice
        return None

    def behind(self) -> list[Execution]:
        """The cells that went into them, and not those in which something was only tried out."""
        history, makers = self._history, [result.made_by for result in self.kept]
        # In a batch, whose cells have no ids, nothing is only tried out.
        standing = history.standing()
        makers += [e for e in standing if e.id is None or e.sets_parameters or e is self.ending]
        return history.lineage(makers if self.ending else [*makers, history.running])

    def files(self) -> dict[str, bytes]:
        """The content of each file but run.json, by its path in the notebook's folder."""
        summary = pd.DataFrame([row for r in self.kept for row in r.rows], columns=SUMMARY)
        return {
            f"{result.folder}{result.entry['name']}.{suffix}": content
            for result in self.kept
            for suffix, content in result.files.items()
        } | {"summary.csv": tables.to_csv(summary).encode()}


def _taken(result: Result, earlier: Result) -> LongtalkError:
    if "name" in result.entry:
        name, kind = result.entry["name"], result.entry["kind"]
        return LongtalkError(f"The name {name} is taken; give this {kind} another name.")
    keys = [row[:3] for row in result.rows]
    repeated = (k for k in keys if (keys.count(k) > 1 if earlier is result else k in earlier.keys))
    return LongtalkError(f"The summary already has a row for {next(repeated)}.")
