"""Follows the cells of a live kernel, in whatever order they are run, into a `History`."""

import ast
import inspect
import re
import time
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

from IPython import get_ipython
from IPython.core.error import InputRejected

from longtalk import usage
from longtalk.bars import running_cell
from longtalk.errors import LongtalkError, warn
from longtalk.report import inputs, provenance
from longtalk.report.dataflow import globals_of
from longtalk.report.history import Execution, History
from longtalk.report.notebook import alert, remark
from longtalk.report.source import Source

_GIVING = "figure|table|rows|summarise|finding|answer|example|skip"


class OutOfDate(LongtalkError, InputRejected):
    """A cell was stopped before it began, since what it would save is not what is on record."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


def watcher_of(namespace: Mapping[str, Any]) -> "Watcher | None":
    """The kernel's one watcher, if these are a kernel's globals."""
    shell = get_ipython()
    return _watcher(shell) if shell and namespace is shell.user_ns else None


@cache
def _watcher(shell: Any) -> "Watcher":
    return Watcher(shell)


class Watcher:
    """Hooks into IPython before and after each cell, and stops one whose inputs are out of date.

    It is made in the middle of the set-up cell, and outlives each `Run`.
    """

    def __init__(self, shell: Any) -> None:
        self.history, self._namespace = History(), shell.user_ns
        self.run: object = None
        self.after_cell: Callable[[bool], None] = lambda changed: None
        """It is told whether the cell changed a parameter."""
        self._source, self._fault = Source(), ""
        self._cells: list[str] = shell.history_manager.input_hist_parsed

        self._parameters_cell = inputs.parameters_cell(self._cells)
        self.take(inputs.parameter_names(self._cells, self._namespace))
        for kind, used in provenance.opened().items():
            for details in used:
                self.history.note(kind, details)
        self._begin(self._cells[-1], running_cell())
        self.visit(ast.parse(self._cells[-1]))

        shell.events.register("pre_run_cell", self._before)
        shell.events.register("post_run_cell", self._after)
        shell.ast_transformers.append(self)
        usage.listener = self.history.note

    def begin_run(self, source: Source) -> None:
        """Check the parameters, as a `Run` is made."""
        self._source, self.history.places = source, source.places
        usage.conversations.clear()
        self.settle()
        self._check()

    def seconds(self) -> float:
        """The time that the cells took, without the pauses between them."""
        running = time.monotonic() - self._clock if self._in_cell else 0.0
        return running + sum(execution.seconds for execution in self.history.standing())

    def _before(self, cell: Any) -> None:
        history, self._source = self.history, self._source.refreshed()
        places = history.places = self._source.places
        gone = [*(getattr(cell, "cell_meta", None) or {}).get("deletedCells", ())]
        # JupyterLab does not report a cell that was merged, split or turned into text.
        if cell.cell_id in places:
            older = (e for e in history.latest.values() if e.started < self._source.saved)
            gone += [e.id for e in older if e.id and e.id not in places]
        for cell_id in gone:
            history.latest.pop(cell_id, None)
        self._begin(cell.raw_cell, cell.cell_id)

    def _begin(self, source: str, cell_id: str | None) -> None:
        history, running = self.history, Execution(source, cell_id, len(self._cells))
        if running.cell in history.this_pass:
            history.straight = False
            usage.conversations.clear()
        history.this_pass.add(running.cell)
        self._previous = history.latest.get(running.cell)
        history.running = history.latest[running.cell] = running
        self._ids = {name: id(value) for name, value in self._namespace.items()}
        self._clock, self._in_cell = time.monotonic(), True
        self._parameters_before = dict(history.parameters)

    def visit(self, tree: ast.Module) -> ast.Module:
        """IPython passes each cell's code through here before it runs."""
        running = self.history.running
        if not self._in_cell:  # A front end's own request, between two cells.
            return tree
        running.count = len(self._cells) - 1
        try:
            running.flow.add(tree)
        except SyntaxError:  # IPython is about to report it.
            return tree
        needs = self._read(running.flow.needs)
        if self.run and (run := next((n for n in needs if self._namespace[n] is self.run), None)):
            if problem := self._fault or self.history.advice(running):
                raise OutOfDate(problem)
            running.may_give = bool(re.search(rf"\b{run}\.({_GIVING})\(", running.source))
            self._name_new_origins()
        return tree

    def _name_new_origins(self) -> None:
        """A scratch cell may have taken a name such as `n` by accident."""
        before = self._previous.inputs if self._previous else {}
        running, rank = self.history.running, self.history.rank
        for name, origin in running.inputs.items():
            newer = origin.id and rank(origin) > rank(running)
            if newer and name in before and before[name].cell != origin.cell:
                remark(f"{name} now comes from {origin}.")

    def _read(self, names: Iterable[str]) -> list[str]:
        """Note these as read, with whatever the notebook's functions among them read."""
        found = sorted(name for name in names if name in self._namespace)
        before = self.history.running.flow.written_before
        for name in found:
            if callable(value := self._namespace[name]):
                value = inspect.unwrap(value)
            if inspect.isfunction(value) and value.__globals__ is self._namespace:
                used = globals_of(value.__code__) - before.get(name, set()) - set(found)
                found += sorted(used & self._namespace.keys())
            if name in self.history.origins or name in self.history.parameters:
                self.history.read(name)
        return found

    def _after(self, result: Any) -> None:
        history, running = self.history, self.history.running
        if not self._in_cell:  # IPython reports the end of an empty cell, but not its start.
            return
        running.failed = result is None or not result.success
        self._note_writes()
        self.settle()
        running.seconds, self._in_cell = time.monotonic() - self._clock, False
        previous = self._previous
        repeated = previous and previous.inputs == running.inputs and not history.outdated(previous)
        if previous and repeated and not running.differs_from(previous):
            # An object that loads a model when first asked says so only that once.
            running.facts += [fact for fact in previous.facts if fact.kind == "models"]
        changed = history.parameters != self._parameters_before
        if changed and running.id and not running.sets_parameters:
            now, before = history.parameters, self._parameters_before
            if names := [name for name in before if [before[name]] != [now.get(name)]]:
                remark(f"This changed the parameter {', '.join(names)}. Its own cell resets it.")
        if (changed or running.sets_parameters) and not running.failed:
            try:
                self._check()
            except LongtalkError as error:
                alert(str(error))
        if not self._fault:
            self.after_cell(changed)
        if running.failed and running.id is None:
            # Once corrected it could not be told from a new cell, so it counts as never run.
            if previous:
                history.latest[running.cell] = previous
            else:
                history.latest.pop(running.cell, None)

    def _note_writes(self) -> None:
        running, origins = self.history.running, self.history.origins
        flow = running.flow
        for name in ((flow.may_write | flow.writes) - flow.imports) & self._namespace.keys():
            now = id(self._namespace[name])
            # It may have been given the very object that it held already.
            again = name in origins and origins[name].cell == running.cell
            surely = (name in flow.writes or again) and not running.failed
            if surely or now != self._ids.get(name):
                running.written[name] = now
        # A branch that would have written these was not taken.
        self._read(flow.may_need - flow.needs - running.written.keys())
        origins |= {n: running for n in running.written if n not in self.history.parameters}

    def settle(self) -> None:
        """Take in what the running cell has so far done to the parameters."""
        history, running = self.history, self.history.running
        tagged = running.id and running.id == self._source.parameters_id
        if not running.sets_parameters and (
            tagged or inputs.is_parameters_cell(running.source, self._parameters_cell)
        ):
            running.sets_parameters = True
            self._replace_parameters(running.source)
        only_sets = running.id and running.flow.may_write <= history.parameters.keys()
        for name, value in history.parameters.items():
            now = inputs.frozen(self._namespace.get(name))
            if [now] == [value] and name not in history.origins:
                if name in running.flow.reads and not running.sets_parameters:
                    running.parameters[name] = value  # Even if it assigned that value itself.
                continue
            if name in history.origins and name not in running.flow.may_write:
                continue
            others = (e for e in history.latest.values() if e is not running)
            user = next((e for e in others if name in e.parameters), None)
            # As in `for seed in ...`, or `oracles = [*oracles, "pi_oracle"]`. A run from the top
            # would do the same again, so the record keeps the value that the run starts from.
            reused = history.straight and (user or name in running.parameters)
            if (reused or name in history.origins) and not only_sets:
                if user and name not in history.origins:
                    warn(f"{name} is changed after {user} used it. run.json has its first value.")
                history.origins[name] = running
            else:
                self.take([name])
                running.parameters[name] = history.parameters[name]

    def _replace_parameters(self, cell: str) -> None:
        if not (names := inputs.names_in(cell)):
            return  # It has a syntax error, and has not run.
        # A line that was deleted or misspelt must not live on in the kernel.
        for name in set(inputs.names_in(self._parameters_cell)).difference(names):
            self._namespace.pop(name, None)
            self.history.parameters.pop(name, None)
        self.take(name for name in names if name in self._namespace)
        self._parameters_cell, self.history.straight = cell, True
        self.history.this_pass.clear()

    def take(self, names: Iterable[str]) -> None:
        """These are parameters, with the values that they now have."""
        for name in names:
            if name in self._namespace:
                self._namespace[name] = inputs.located(name, self._namespace[name])
            self.history.parameters[name] = inputs.frozen(self._namespace.get(name))
            self.history.origins.pop(name, None)

    def _check(self) -> None:
        # To check a plug-in is not yet to use it.
        listener, usage.listener, self._fault = usage.listener, None, ""
        try:
            inputs.check(self.history.parameters, self._parameters_cell, self._source)
        except LongtalkError as error:
            self._fault = str(error)
            raise
        finally:
            usage.listener = listener
