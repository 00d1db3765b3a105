"""A run's warnings and notes: each shown once, on one line, and kept for its record."""

import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from longtalk.dialogue import one_line
from longtalk.errors import LongtalkWarning
from longtalk.report.history import Execution, History
from longtalk.report.notebook import caution, remark

_ABOUT_VERSIONS = (DeprecationWarning, PendingDeprecationWarning, FutureWarning)
_LIBRARY = re.compile(r"[/\\](site-packages|dist-packages|lib[/\\]longtalk)[/\\]|^<frozen ")
_CELL = re.compile(r"[/\\]ipykernel_\d+[/\\]|^<ipython-")
_NOISE = re.compile(r"IProgress not found|'pin_memory' argument is set as true but no accelerator")


class Notices:
    """Takes over Python's display of warnings, and calls `on_warning` for each that it shows.

    It hides only libraries' notices of deprecation and known noise. One about a table waits until
    the table has a name.
    """

    def __init__(self, history: History, on_warning: Callable[[], None]) -> None:
        self._history, self._on_warning = history, on_warning
        self._waiting: dict[LongtalkWarning, str] = {}
        """Those about a table, each with the name that it gets if no better one follows."""
        self._table = ""
        # Python would show each only once, however often its cell is run.
        for category in (LongtalkWarning, RuntimeWarning):
            warnings.simplefilter("always", category)
        warnings.showwarning = self._receive

    def _receive(
        self, message: Any, category: type[Warning], filename: str, lineno: int, *_: Any, **__: Any
    ) -> None:
        if not isinstance(message, LongtalkWarning):
            in_library = _LIBRARY.search(filename)
            if (in_library and issubclass(category, _ABOUT_VERSIONS)) or _NOISE.match(str(message)):
                return
            place = "this cell" if _CELL.search(filename) else Path(filename).name
            self.give("warnings", f"{category.__name__} in {place}, line {lineno}: {message}")
        elif message.about_table:
            self._waiting[message] = ""
        else:
            self.give("notes" if message.note else "warnings", str(message))

    def name_table(self, name: str) -> None:
        """Numbers are shown just after they are computed, so what is waiting is about these."""
        self._waiting, self._table = dict.fromkeys(self._waiting, name), name
        self._flush()

    def name_summary(self, name: str) -> None:
        """The name of a part of summary.csv serves if no figure or table follows in the cell."""
        self._waiting = {message: table or name for message, table in self._waiting.items()}
        self._table = self._table or name

    def end_cell(self) -> None:
        self._flush()
        self._table = ""

    def _flush(self) -> None:
        waiting, self._waiting = self._waiting, {}
        for message, table in waiting.items():
            self.give("notes" if message.note else "warnings", str(message), table or self._table)

    def give(self, kind: str, text: str, table: str = "") -> None:
        """Record one of the `warnings` or `notes`, and show it unless it was shown before."""
        history, text = self._history, one_line(text)
        if (text, table) in history.facts(kind, [history.running]):
            return
        earlier = history.facts(kind, history.standing())
        history.note(kind, (text, table))
        if (text, table) in earlier:
            return
        if any(text == other for other, _ in earlier):
            text = re.split(r"(?<=\.) ", text)[0]
        if kind == "notes":
            remark(_about([table], text))
        else:
            self._on_warning()
            caution(_about([table], text))

    def kept(self, kind: str, cells: list[Execution]) -> list[str]:
        """The `warnings` or the `notes` of these cells."""
        tables: dict[str, list[str]] = {}
        for text, table in self._history.facts(kind, cells):
            tables.setdefault(text, []).append(table)
        return [_about(names, text) for text, names in tables.items()]


def _about(tables: list[str], text: str) -> str:
    names = ", ".join(filter(None, tables))
    return f"In {names}: {text}" if names else text
