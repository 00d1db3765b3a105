"""The values of a running notebook's parameters: found, checked and fit for its record."""

import ast
import difflib
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import reduce
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from longtalk import files
from longtalk.corpora.registry import CORPORA
from longtalk.errors import LongtalkError, unknown
from longtalk.report import conditions
from longtalk.report.dataflow import assigned
from longtalk.report.notebook import caution
from longtalk.report.parameters import declared
from longtalk.report.provenance import texts_in
from longtalk.report.source import Source

_SECRET = re.compile(r"(.*_)?(token|secret|password|(api|access|secret)_?key)", re.IGNORECASE)
_TAKES_A_FOLDER = re.compile(r"data|sheets|encoder|learn_from|(.*_)?model(_.)?")
_INJECTED = "# Parameters\n"
"""How papermill begins the cell that it adds."""


class Opaque:
    """An object among the parameters. It has changed if another has taken its place."""

    def __init__(self, thing: object) -> None:
        self.thing = thing

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Opaque) and other.thing is self.thing

    def __repr__(self) -> str:
        # Its own repr might quote the corpus, or a key.
        return f"<{getattr(self.thing, '__name__', type(self.thing).__name__)}>"


def frozen(value: Any) -> Any:
    """A copy, to compare with the value later."""
    match value:
        case None | bool() | str():
            return value
        case Path():
            return str(value)
        case Real():
            return int(value) if isinstance(value, Integral) else float(value)
        case list() | tuple() | range():
            return [frozen(item) for item in value]
        case dict():
            return {str(key): frozen(item) for key, item in value.items()}
    return Opaque(value)


def for_record(values: Mapping[str, Any]) -> dict[str, Any]:
    """Frozen values as plain data, without any that is named as a secret."""

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            secrets = {k for k, v in value.items() if isinstance(v, str) and _SECRET.fullmatch(k)}
            return {key: plain(item) for key, item in value.items() if key not in secrets}
        if isinstance(value, list):
            return [plain(item) for item in value]
        return repr(value) if isinstance(value, Opaque) else value

    return plain(dict(values))


def names_in(cell: str) -> list[str]:
    """What a cell assigns, as far as any call of `Run`."""
    statements = []
    with suppress(SyntaxError):
        for statement in ast.parse(cell).body:
            if re.search(r"\bRun\(", ast.unparse(statement)):
                break
            statements.append(statement)
    return [name for name in assigned(statements) if not name.startswith("_")]


def is_parameters_cell(cell: str, earlier: str = "") -> bool:
    """A kernel is not told a cell's tags, but that cell assigns `profile` and `out`.

    So may one that only overrides some of what the `earlier` one assigns.
    """
    names, known = set(names_in(cell)), set(names_in(earlier))
    overrides = names < known or 2 * len(names & known) < len(known) or cell.startswith(_INJECTED)
    return {"profile", "out"} <= names and not overrides


def parameters_cell(history: Sequence[str]) -> str:
    return reduce(lambda old, new: new if is_parameters_cell(new, old) else old, history, "")


def parameter_names(history: Sequence[str], namespace: Mapping[str, Any]) -> list[str]:
    """Those of the latest parameters cell. Without one, all globals that hold plain data."""
    if cell := parameters_cell(history):
        cells = [cell, *(cell for cell in history if cell.startswith(_INJECTED))]
        return [name for cell in cells for name in names_in(cell) if name in namespace]
    public = (name for name in namespace if name[0] != "_" and name not in ("In", "Out"))
    return [name for name in public if not isinstance(frozen(namespace[name]), Opaque)]


def places_searched() -> list[Path]:
    """JupyterLab works in `notebooks/`, and the manual's commands in the checkout's root."""
    root = files.checkout()
    return list(dict.fromkeys([Path.cwd(), *([root, root / "notebooks"] if root else [])]))


def located(name: str, value: Any) -> Any:
    """A parameter's value, with the full path of each file that is not in the working directory."""
    if type(value) in (list, tuple, dict):
        items = list(value.values() if isinstance(value, dict) else value)
        found = [located(name, item) for item in items]
        if all(new is old for new, old in zip(found, items, strict=True)):
            return value
        return dict(zip(value, found, strict=True)) if isinstance(value, dict) else found
    if not isinstance(value, str | Path) or name in ("out", "profile") or value in ("", *CORPORA):
        return value
    file = re.sub(r"(?<=\.py):\w+$", "", str(value))
    # A plain word, such as a condition's name, could be a folder's name by accident.
    if re.search(r"\w[./\\]", file) or _TAKES_A_FOLDER.fullmatch(name):
        for number, folder in enumerate(places_searched()):
            with suppress(OSError, ValueError):  # Text need not be fit to be a path.
                if (folder / file).exists():
                    return type(value)(folder / value) if number else value
    return value


def check(values: Mapping[str, Any], cell: str, source: Source) -> None:
    """What `longtalk run` checks before it starts, for the frozen values of a parameters `cell`."""
    known, own = source.parameters, declared(cell)
    for name, value in values.items():
        if near := name not in known and difflib.get_close_matches(name, known, 1, 0.8):
            if near[0] not in values:
                raise unknown("parameter", name, known)
            caution(f"The parameter {name} is new here. Did you mean {near[0]}?")
        names_conditions = conditions.PARAMETERS.fullmatch(name)
        # Only here can a parameter be an object, or conditions a dict by name.
        if not (isinstance(value, Opaque) or (names_conditions and isinstance(value, dict))):
            if name in own:
                own[name].check(value)
            # The saved notebook has the user's last value, which may have replaced a None.
            if name in known and value is not None:
                try:
                    known[name].check(value)
                except LongtalkError as error:
                    raise LongtalkError(f"{error} If that is meant, save the notebook.") from None
        for text in texts_in(value):
            conditions.checked(name, text, source.bundled, Path.cwd())
