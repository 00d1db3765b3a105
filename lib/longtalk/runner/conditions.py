"""The conditions that a run names are loaded before it starts, so that a wrong one stops it."""

import re
from pathlib import Path
from typing import Any

from longtalk.core.resolving import check, locate
from longtalk.errors import LongtalkError
from longtalk.memory.registry import SYSTEMS

PARAMETERS = re.compile(r"(.*_)?(conditions|retrievers|oracles|systems)|retriever_[ab]")
_PLUG_IN_FILE = re.compile(r"(.+\.py):\w+")


def checked(parameter: str, value: Any, bundled: bool, beside: Path) -> Any:
    """The value, once each condition in it has been found.

    Plain names are checked in `bundled` notebooks only, since a user's own may define any. A file
    that is not in the working directory is also looked for `beside` the profile.
    """
    if isinstance(value, list):
        return [checked(parameter, name, bundled, beside) for name in value]
    names_one = bool(PARAMETERS.fullmatch(parameter))
    if not isinstance(value, str):
        if names_one and bundled and value is not None:
            raise LongtalkError(f"{parameter} takes names, such as mine.py:Name, not {value!r}.")
        return value
    if file := _PLUG_IN_FILE.fullmatch(value):
        if not Path(file[1]).expanduser().exists() and (beside / file[1]).is_file():
            value = str(beside.resolve() / value)
    elif not names_one or not (":" in value or bundled) or _may_come_later(parameter, value):
        return value
    try:
        check(locate(value))
    except LongtalkError as error:
        raise LongtalkError(f"In {parameter}: {error}") from error
    return value


def _may_come_later(parameter: str, name: str) -> bool:
    """A notebook builds its memory systems, and an earlier one may train a retriever's folder."""
    is_folder = ":" not in name and len(Path(name).parts) > 1 and not name.endswith(".jsonl")
    return is_folder or (parameter == "systems" and name in SYSTEMS)
