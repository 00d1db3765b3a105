"""A notebook's parameters: the values that each accepts, and what those name."""

import ast
import inspect
import re
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any, ClassVar

import yaml

from longtalk import corpora, files
from longtalk.corpora import CORPORA
from longtalk.dialogue import Episode
from longtalk.errors import LongtalkError, LongtalkWarning, unknown

OF_THE_OUTPUT = ("replay", "width", "labels", "profile", "out")
"""The parameters that have no part in measuring. A replay takes all others from its origin."""
_PLAIN = str | Path | int | float | list | tuple | dict
_SECRET = re.compile(r"(.*_)?(token|secret|password|(api|access|secret)_?key)", re.IGNORECASE)
_TAKES_A_FOLDER = re.compile(r"data|replay|sheets|encoder|learn_from|(.*_)?model(_.)?")
_KINDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    list: "a list, such as [a, b]",
    dict: "a mapping, such as {a: 1}",
}


class _Loader(files.UniqueKeyLoader):
    """Gives the plain reading, as YAML 1.2 does: 010 is ten, 1e-4 a number, and `no` is text."""

    yaml_implicit_resolvers: ClassVar[dict[str, Any]] = {}


for _tag, _pattern in {
    "null": r"(null|~|)$",
    "bool": r"(?i:true|false)$",
    "int": r"[-+]?\d[\d_]*$",
    "float": r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$",
    "merge": "<<$",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(_pattern), None)
_Loader.add_constructor("tag:yaml.org,2002:int", lambda _, node: int(node.value))


def read_yaml(text: str) -> Any:
    return yaml.load(text, _Loader)


@dataclass(frozen=True)
class Parameter:
    """One assignment of a `parameters` cell, which accepts values of its default's type.

    Text is taken as typed, and anything else is read as YAML. A default of None accepts any value,
    and an annotation such as `int | None` also accepts `null`.
    """

    name: str
    kind: type | None
    """Its default's type; None if any value will do."""
    optional: bool

    def parse(self, text: str) -> Any:
        """The value of what was typed on the command line."""
        if self.optional and text in ("None", "null"):
            return None
        if self.kind is str:
            return text
        try:
            return self.check(read_yaml(text))
        except (yaml.YAMLError, ValueError) as error:
            raise LongtalkError(f"The value of {self.name} is not valid YAML: {text!r}.") from error

    def check(self, value: Any) -> Any:
        """The value if it fits, with a whole number made a float where the default is one."""
        if self.optional and value in (None, "None"):
            return None
        if self.kind is None or type(value) is self.kind:
            return value
        if self.kind is bool and str(value).lower() in ("yes", "on", "no", "off"):
            return value.lower() in ("yes", "on")
        if self.kind is float and type(value) is int:
            return float(value)
        wanted = _KINDS[self.kind] + (", or null" if self.optional else "")
        raise LongtalkError(f"The parameter {self.name} takes {wanted}, not {value!r}.")


def declared(source: str) -> dict[str, Parameter]:
    """What a `parameters` cell assigns. The cell is read, never run."""
    found = {}
    for statement in ast.parse(source).body:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=default):
                annotation = ""
            case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as default):
                annotation = ast.unparse(statement.annotation)
            case _:
                continue
        kind = _kind(default)
        # In JupyterLab the default is what gets mistyped, and then only the annotation is right.
        named = [k for k in _KINDS if re.search(rf"(^|\| ){k.__name__}\b", annotation)]
        if kind and named:
            kind = named[0] if len(named) == 1 else None
        found[name] = Parameter(name, kind, optional=kind is None or "None" in annotation)
    return found


def _kind(default: ast.expr) -> type | None:
    with suppress(ValueError):  # A computed default has no type until it is run.
        kind = type(ast.literal_eval(default))
        return list if kind is tuple else kind if kind in _KINDS else None
    return None


def names_in(history: Sequence[str], namespace: Mapping[str, object]) -> list[str]:
    """The parameters of a running notebook, given the source of the cells that have run.

    A kernel is not told a cell's tags, but the parameters' cell assigns `profile` and `out`.
    Without one, as in a script, they are all globals that hold plain data.
    """
    names: list[str] = []
    for source in history:
        with suppress(SyntaxError):
            assigned = declared(re.split(r"(?m)^.*\bRun\(", source)[0])
            names += assigned if {"profile", "out"} <= assigned.keys() else []
    plain = (name for name, value in namespace.items() if isinstance(value, _PLAIN | None))
    names = names or [name for name in plain if name not in ("In", "Out")]
    return [name for name in dict.fromkeys(names) if name in namespace and name[0] != "_"]


def as_plain_data(value: object) -> Any:
    """A copy that JSON can hold, without any text that is named as a secret."""
    match value:
        case None | bool() | str() | Path():
            return str(value) if isinstance(value, Path) else value
        case Real():
            return int(value) if isinstance(value, Integral) else float(value)
        case list() | tuple() | range():
            return [as_plain_data(item) for item in value]
        case dict():
            secret = {
                k for k, v in value.items() if isinstance(v, str) and _SECRET.fullmatch(str(k))
            }
            return {str(k): as_plain_data(v) for k, v in value.items() if k not in secret}
    # Its own repr might quote the corpus, or a key.
    return f"<{getattr(value, '__name__', type(value).__name__)}>"


def places_searched() -> list[Path]:
    """JupyterLab works in `notebooks/`, and the manual's commands in the checkout's root."""
    root = files.checkout()
    return list(dict.fromkeys([Path.cwd(), *([root, root / "notebooks"] if root else [])]))


def located(name: str, value: Any) -> Any:
    """A parameter's value, with the full path of each file that is not in the working directory."""
    if type(value) is list:
        return [located(name, item) for item in value]
    if type(value) is dict:
        return {key: located(name, item) for key, item in value.items()}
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


def read_corpus(data: Any, reader: Mapping[str, Any]) -> list[Episode]:
    """The corpus that the parameters `data` and `reader` name.

    An export's bursts of messages are joined unless `reader` says otherwise.
    """
    _, *known = inspect.signature(corpora.load).parameters
    if wrong := sorted(reader.keys() - known):
        raise unknown("reader option", wrong[0], known)
    data, named = located("data", data), isinstance(data, str) and data in CORPORA
    path = Path(data).expanduser() if isinstance(data, str | Path) and not named else None
    if path and not path.is_absolute() and not path.exists():
        error = unknown("corpus, file or folder", str(data), CORPORA)
        raise LongtalkError(f"{error} Looked in {' and '.join(map(str, places_searched()))}.")
    with warnings.catch_warnings(record=True) as caught:
        episodes = corpora.load(data, **{"join_bursts": "auto", **reader})
    for found in caught:
        # A published corpus is pinned by its checksum, so its faults are known and mended.
        if named and "questions" not in reader and isinstance(found.message, LongtalkWarning):
            found.message.note |= str(found.message).startswith(f"Reading {data}:")
        warnings.showwarning(found.message, found.category, found.filename, found.lineno)
    return episodes


def reference_runs() -> dict[str, Path]:
    """Each notebook's reference run. Where figures/reference lacks one, it is that on MSC."""
    profiles = (files.bundled("figures") / name for name in ("reference.data=msc", "reference"))
    return {rows.parent.name: rows.parent for folder in profiles for rows in folder.glob("*/rows")}


def replayed_folder(replay: str | Path, notebook: str) -> Path:
    """The folder whose rows `replay` names: a notebook's own, a profile's, or a reference run's."""
    if replay == "reference" and (found := reference_runs().get(notebook)):
        return found.resolve()
    path = Path(located("replay", replay)).expanduser()
    is_reference = re.fullmatch(r"reference(\.[^/\\]+)?", str(replay))
    for folder in (
        [files.bundled("figures") / replay / notebook] if is_reference else [path, path / notebook]
    ):
        if (folder / "run.json").is_file():
            return folder.resolve()
    raise LongtalkError(
        f"{replay} holds no run of {notebook} to replay. Give `reference`, or a folder such as "
        f"figures/quick/{notebook}."
    )
