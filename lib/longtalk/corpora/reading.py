"""What all readers share: checking a record, and keeping count of repairs."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from longtalk.errors import LongtalkError, warn

Record = TypeVar("Record", bound=BaseModel)
Records = Iterable[tuple[str, Any]]
"""Rows, lines or list items, each after its file and place, which begin a message about it."""


class UnknownFormat(LongtalkError):
    """A file shows no sign of being data. In a folder, it may be someone's notes."""


class LacksColumns(UnknownFormat):
    """A table whose headings are not the usual ones. Naming its columns may help."""


class Model(BaseModel):
    """A record in which a number may stand for a text."""

    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)


def validate(schema: type[Record], data: Any, where: str) -> Record:
    """`data` as a `schema`, or an error that names `where` and the first wrong field."""
    try:
        return schema.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(str(part) for part in first["loc"])
        raise LongtalkError(f"{where}: {field}: {first['msg']}".replace(": : ", ": ")) from error


class Repairs:
    """What a reader mended or left out, to be reported once."""

    def __init__(self) -> None:
        self._cases: dict[str, list[str]] = defaultdict(list)

    def note(self, what: str, example: str = "", *, times: int = 1) -> None:
        """Count `times` cases of `what`, a plural such as "empty sessions, dropped"."""
        if times:
            self._cases[what] += [example] * times

    def include(self, other: "Repairs") -> None:
        for what, cases in other._cases.items():
            self._cases[what] += cases

    def hide_examples(self) -> None:
        """Warnings are published with the figures, and an example may name someone."""
        for cases in self._cases.values():
            cases[:] = [""] * len(cases)

    def __str__(self) -> str:
        parts = []
        for what, cases in self._cases.items():
            shown = ", ".join(filter(None, cases[:3])) + (", ..." if cases[0] and cases[3:] else "")
            parts.append(f"{what}: {len(cases)}" + (f" ({shown})" if shown else ""))
        return "; ".join(parts)

    def report(self, corpus: str) -> None:
        """Give the one warning, with each count and up to three examples, if there is any case."""
        if self._cases:
            warn(f"Reading {corpus}: {self}.")


def date_as(pattern: str, text: Any, repairs: Repairs) -> datetime | None:
    """A session's date in a corpus that always spells it one way."""
    try:
        return datetime.strptime(str(text), pattern) if text else None
    except ValueError:
        repairs.note("unreadable dates, left empty", f"{text!s:.40}")
        return None
