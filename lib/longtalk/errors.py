"""The project's own error and warning, and checks that word their causes."""

import difflib
import math
import traceback
import warnings
from collections.abc import Callable, Iterable
from numbers import Integral, Real
from typing import Any

WARNING = "Warning: "
"""What a warning begins with, wherever it is shown."""


class LongtalkError(Exception):
    """Something that the user can put right; the message names the cause.

    >>> try:
    ...     lt.load("no-such-file.csv")
    ... except lt.LongtalkError as error:
    ...     print(error)
    """

    brief = True

    def _render_traceback_(self) -> list[str]:
        """What IPython shows: first the cause alone, and the rest when `%tb` asks again."""
        if not self.brief:
            return "".join(traceback.format_exception(self)).splitlines()
        self.brief = False
        return [f"{self} (%tb shows the traceback.)"]


class LongtalkWarning(UserWarning):
    """Something was repaired, skipped or replaced: read the result with that in mind."""

    note = False


def warn(message: str, *, note: bool = False) -> None:
    """A notebook shows a `note`, on which nobody can act, in small print and not as a warning."""
    warning = LongtalkWarning(message)
    warning.note = note
    warnings.warn(warning, stacklevel=3)


def unknown(kind: str, name: object, choices: Iterable[str]) -> LongtalkError:
    """The error for a name that is not among `choices`, pointing at the nearest one."""
    known = sorted(choices)
    nearest = difflib.get_close_matches(str(name), known, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return LongtalkError(f"Unknown {kind} {name!r}.{hint} Choices: {', '.join(known)}.")


def require_count(name: str, value: object, minimum: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise LongtalkError(f"{name} must be a whole number from {minimum} up, not {value!r}.")


def require_number(name: str, value: Any, bounds: str, within: Callable[[Any], bool]) -> None:
    """Refuse all but a finite number that is `within` its range, which `bounds` puts in words."""
    finite = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not finite or not within(value):
        raise LongtalkError(f"{name} must be a number {bounds}, not {value!r}.")
