"""Frozen settings that pydantic checks, with one line for the user if a value is wrong."""

import functools
import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass, fields
from typing import Annotated, Any, TypeVar, dataclass_transform, get_type_hints

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field, WrapValidator

from longtalk.errors import LongtalkError, unknown

Class = TypeVar("Class", bound=type)


def _a_number(value: object) -> object:
    """pydantic would read True as 1 and "3" as 3, and its strict mode refuses NumPy's numbers."""
    if isinstance(value, bool | str):
        raise ValueError("input should be a number")
    return value


def _as_written(value: Any, check: Callable[[Any], float]) -> float:
    checked = check(value)
    return value if type(value) is int else checked


def _a_list(value: object) -> object:
    """pydantic would also take a set, whose order, and so a key, changes from run to run."""
    if not isinstance(value, list | tuple):
        raise ValueError("input should be a list")
    return value


Whole = Annotated[int, Field(ge=0), BeforeValidator(_a_number)]
Count = Annotated[int, Field(ge=1), BeforeValidator(_a_number)]
Number = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_a_number)]
AS_WRITTEN = WrapValidator(_as_written)
"""Keeps a `Number` that was given as 0 from becoming 0.0, which stored fingerprints tell apart."""
Texts = Annotated[tuple[Annotated[str, Field(min_length=1)], ...], BeforeValidator(_a_list)]


def one_of(kind: str, choices: Collection[str]) -> AfterValidator:
    """For a text that must be among `choices`. The error points at the nearest one."""

    def check(name: str) -> str:
        if name not in choices:
            raise unknown(kind, name, choices)
        return name

    return AfterValidator(check)


@dataclass_transform(frozen_default=True, kw_only_default=True)
def settings(kind: Class) -> Class:
    """Make a class a frozen, keyword-only dataclass whose values must fit their annotations."""
    # pydantic's own dataclass would fill `help` with its internals.
    made: Any = dataclass(frozen=True, kw_only=True)(kind)
    config = pydantic.ConfigDict(extra="forbid", arbitrary_types_allowed=True)
    validate = pydantic.validate_call(config=config)(made.__init__)

    @functools.wraps(made.__init__)
    def init(self: object, **values: object) -> None:
        try:
            validate(self, **values)
        except pydantic.ValidationError as error:
            raise _worded(made, error.errors(), values) from error

    # The signature shows each setting's plain type, without the checks.
    made.__annotations__ = plain = get_type_hints(kind)
    signature = inspect.signature(made.__init__)
    shown = [
        p.replace(annotation=plain.get(p.name, p.empty)) for p in signature.parameters.values()
    ]
    vars(init)["__signature__"] = signature.replace(parameters=shown)
    made.__init__ = init
    return made


def _worded(kind: Any, faults: list[Any], values: dict[str, Any]) -> LongtalkError:
    # A misspelt name also leaves a setting missing, and is the cause to report.
    for fault in faults:
        if fault["type"] == "unexpected_keyword_argument" and len(fault["loc"]) == 1:
            names = (field.name for field in fields(kind))
            return unknown(f"{kind.__name__} setting", fault["loc"][0], names)
    if missing := [fault["loc"][0] for fault in faults if "missing" in fault["type"]]:
        return LongtalkError(f"The {kind.__name__} settings {values} lack {', '.join(missing)}.")
    name, cause = faults[0]["loc"][0], faults[0]["msg"].removeprefix("Value error, ")
    cause = cause[0].lower() + cause[1:]
    return LongtalkError(f"{name} cannot be {values[name]!r:.80}: {cause}.")
