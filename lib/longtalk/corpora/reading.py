"""What all readers share: parsing a file, and keeping count of repairs."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from longtalk.errors import LongtalkError, warn

Record = TypeVar("Record", bound=BaseModel)
SUFFIXES = (".json", ".yaml", ".yml")


def parse(path: Path) -> Any:
    """A JSON or YAML file's content. Both parsers detect a BOM and UTF-16."""
    try:
        content = path.read_bytes()
        if path.suffix.lower() in (".yaml", ".yml"):
            return yaml.load(content, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        return json.loads(content)
    except (OSError, ValueError, RecursionError, yaml.YAMLError) as error:
        cause = " ".join(str(error).split())
        raise LongtalkError(f"{path} cannot be read as JSON or YAML: {cause}") from error


def validate(schema: type[Record], data: Any, where: str) -> Record:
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

    def note(self, what: str, example: str = "") -> None:
        self._cases[what].append(example)

    def report(self, corpus: str) -> None:
        parts = []
        for what, cases in self._cases.items():
            shown = ", ".join(filter(None, cases[:3])) + (", ..." if cases[0] and cases[3:] else "")
            parts.append(f"{what}: {len(cases)}" + (f" ({shown})" if shown else ""))
        if parts:
            warn(f"Reading {corpus}: {'; '.join(parts)}.")
