"""A notebook's parameters, and the values that each accepts."""

import ast
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import yaml

from longtalk.errors import LongtalkError

_KINDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    list: "a list, such as [a, b]",
    dict: "a mapping, such as {a: 1}",
}


class _Loader(yaml.SafeLoader):
    """Reads 1e-4 as a number, as YAML 1.2 does; to PyYAML it is text."""


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?\d+(\.\d*)?[eE][-+]?\d+$"), list("-+0123456789")
)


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
        if kind and len(named) == 1:
            kind = named[0]
        found[name] = Parameter(name, kind, optional=kind is None or "None" in annotation)
    return found


def _kind(default: ast.expr) -> type | None:
    with suppress(ValueError):  # A computed default has no type until it is run.
        kind = type(ast.literal_eval(default))
        return list if kind is tuple else kind if kind in _KINDS else None
    return None
