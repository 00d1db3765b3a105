"""Which execution of which cell made each variable, and whether that is now out of date."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from longtalk.report.dataflow import Flow


class Fact(NamedTuple):
    """Something for the record: a model, a plug-in, a corpus, a name to stamp or a warning."""

    kind: str
    details: Any
    about: int | None = None
    """The id of the object that it speaks of."""


@dataclass(eq=False)
class Execution:
    """One time that a cell was run."""

    source: str = ""
    id: str | None = None
    count: int = 0
    """The number that JupyterLab shows beside the cell."""
    flow: Flow = field(default_factory=Flow)
    parameters: dict[str, Any] = field(default_factory=dict)
    """Those that it read, as they were."""
    inputs: dict[str, "Execution"] = field(default_factory=dict)
    """What made each other variable that it read."""
    misread: dict[str, "Execution"] = field(default_factory=dict)
    """For an input that a cell further down had overwritten, the one above that was meant."""
    written: dict[str, int] = field(default_factory=dict)
    """The id of each variable's new value."""
    facts: list[Fact] = field(default_factory=list)
    sets_parameters: bool = False
    may_give: bool = False
    """Its code asks the `Run` to keep a result, if perhaps in a branch that was not taken."""
    failed: bool = False
    started: float = field(default_factory=time.time)
    seconds: float = 0.0

    @property
    def cell(self) -> str:
        """Without an id, a cell is known only by its text."""
        return self.id or self.source

    @property
    def versions(self) -> dict[tuple[str, str], Any]:
        """Of the corpora, plug-ins and models that it opened, and the numbers that it saved."""
        return {
            (f"{fact.kind} {key}", fact.details["name"]): fact.details[key]
            for fact in self.facts
            for key in ("checksum", "questions", "sha256", "revision")
            if isinstance(fact.details, dict) and key in fact.details
        }

    def differs_from(self, other: "Execution") -> bool:
        """In its code, or because a file that it read has changed."""
        theirs = other.versions
        changed = any(theirs.get(key, own) != own for key, own in self.versions.items())
        return changed or self.flow.meaning != other.flow.meaning

    def __str__(self) -> str:
        lines = (line.strip() for line in self.source.splitlines())
        first = next((line for line in lines if line and line[0] != "#"), "")
        return f"cell [{self.count}] ({first[:40].rstrip()}{'…' * bool(first[40:])})"


class History:
    """The cells' executions, and what each variable came from. `Watcher` fills it in."""

    def __init__(self) -> None:
        self.parameters: dict[str, Any] = {}
        self.running = Execution()
        self.latest: dict[str, Execution] = {"": self.running}
        """By cell, in the order in which the cells were first run."""
        self.origins: dict[str, Execution] = {}
        self.places: dict[str, int] = {}
        """Where the cells stand in the notebook as it was last saved."""
        self.this_pass: set[str] = set()
        """The cells that have been run since the parameters cell."""
        self.straight = True
        """In this pass, the notebook has run as in a batch: each cell once."""

    def is_latest(self, execution: Execution) -> bool:
        return self.latest.get(execution.cell) is execution

    def rank(self, execution: Execution) -> int:
        """Its cell's place in the order of first running, or -1 if that cell is gone."""
        cells = list(self.latest)
        return cells.index(execution.cell) if execution.cell in cells else -1

    def read(self, name: str) -> None:
        """Note that the running cell depends on this variable or parameter."""
        reader, origin = self.running, self.origins.get(name)
        if origin is None:
            reader.parameters[name] = self.parameters.get(name)
            return
        reader.inputs[name] = origin
        here, place = self.places.get(reader.cell), self.places.get
        # Run All knows the cells' order better than the file, if one was moved since it was saved.
        in_order = self.straight and origin.cell in self.this_pass
        if here is not None and place(origin.cell, here) > here and not in_order:
            above = (e for e in self.latest.values() if place(e.cell, here) < here)
            if meant := [e for e in above if name in e.written]:
                reader.misread[name] = max(meant, key=lambda e: self.places[e.cell])

    def lineage(self, executions: Iterable[Execution]) -> list[Execution]:
        """These, and all whose variables went into them."""
        found = list(dict.fromkeys(executions))
        for execution in found:
            found += [e for e in dict.fromkeys(execution.inputs.values()) if e not in found]
        return found

    def outdated(self, execution: Execution) -> str | None:
        """Why running the notebook as it now stands would not give what this gave."""
        return next(self._changes(self.lineage([execution])), None)

    def _changes(self, lineage: list[Execution]) -> Iterator[str]:
        for execution in lineage:
            for name, value in execution.parameters.items():
                if [value] != [self.parameters.get(name)]:  # In a list, NaN equals itself.
                    yield f"The parameter {name} has changed"
        for execution in lineage:
            for name in execution.misread:
                yield f"A cell further down has put something else in {name}"
            for name, origin in execution.inputs.items():
                now = self.latest.get(origin.cell, origin)
                remade = now is not origin and name in now.written and origin.cell != execution.cell
                if remade and now.differs_from(origin):
                    yield f"The cell that makes {name} now makes it otherwise"

    def advice(self, execution: Execution) -> str | None:
        """If it is out of date: why, and the first cell that has to be run again."""
        if not (why := self.outdated(execution)):
            return None
        passed = [execution]
        while (earlier := self._holds_up(passed[-1])) and earlier not in passed:
            passed.append(earlier)
        return f"{self.outdated(passed[-1]) or why}. Run the notebook again from {passed[-1]} down."

    def _holds_up(self, execution: Execution) -> Execution | None:
        """The first cell that must give this one new variables."""
        makers = list(execution.misread.values())
        for name in execution.inputs:
            maker = self.origins.get(name)
            # A cell further down may have reused the name, which `read` will see to.
            if maker and self.rank(maker) > self.rank(execution):
                maker = execution.inputs[name]
            if maker and self.outdated(maker):
                # `rows = rows.query(...)` needs the rows as they were first made.
                while name in maker.inputs:
                    maker = maker.inputs[name]
                makers.append(maker)
        return min((self.latest.get(e.cell, e) for e in makers), key=self.rank, default=None)

    def note(self, kind: str, details: Any, about: object = None) -> None:
        """Add a `Fact` to the running cell, if it is new there."""
        fact = Fact(kind, details, None if about is None else id(about))
        if fact not in self.running.facts:
            self.running.facts.append(fact)

    def standing(self) -> list[Execution]:
        """Each cell's latest execution, unless it failed or is out of date."""
        return [e for e in self.latest.values() if not e.failed and not self.outdated(e)]

    def facts(self, kind: str, executions: Iterable[Execution]) -> list[Any]:
        """The details of these executions' facts of one kind, each once, in the cells' order."""
        found: list[Any] = []
        for execution in sorted(executions, key=self.rank):
            own = [fact.details for fact in execution.facts if fact.kind == kind]
            found += [d for n, d in enumerate(own) if d not in found and d not in own[:n]]
        return found

    def behind(self, kind: str) -> list[Any]:
        """The corpora or models that went into the running cell, and not others in the kernel."""
        lineage = self.lineage([self.running])
        read = {edge for execution in lineage for edge in execution.inputs.items()}

        def counts(execution: Execution, fact: Fact) -> bool:
            holders = [name for name, held in execution.written.items() if held == fact.about]
            if not holders:  # `run.use(lm)` may have a cell to itself.
                return execution in lineage or kind == "stamps"
            return any(
                (name, execution) in read
                or (execution in lineage and self.origins.get(name) is execution)
                for name in holders
            )

        executions = sorted(dict.fromkeys([*lineage, *self.standing()]), key=self.rank)
        found = [f.details for e in executions for f in e.facts if f.kind == kind and counts(e, f)]
        return found or self.facts(kind, lineage)
