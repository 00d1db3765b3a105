"""Profiles: YAML files of parameter values, under `all` or under a notebook's name."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from longtalk import files
from longtalk.dialogue import one_line
from longtalk.errors import LongtalkError, unknown
from longtalk.records.parameters import read_yaml


@dataclass(frozen=True)
class Profile:
    path: Path
    sections: dict[str, dict[str, Any]]

    @property
    def name(self) -> str:
        return self.path.stem


def load_profile(name_or_file: str) -> Profile:
    """A bundled profile by its name, or any YAML file by its path. Its stem names the results."""
    known = {path.stem: path for path in files.bundled("notebooks/profiles").glob("*.yaml")}
    path = known.get(name_or_file, Path(name_or_file).expanduser())
    if not path.is_file():
        if path.suffix:
            raise LongtalkError(f"There is no profile at {path}.")
        raise unknown("profile", name_or_file, known)
    try:
        sections = read_yaml(path.read_text(encoding="utf-8")) or {}
    except (yaml.YAMLError, ValueError) as error:
        raise LongtalkError(f"{path} is not valid YAML: {one_line(str(error))}") from error
    if not isinstance(sections, dict) or not all(
        isinstance(values, dict | None) for values in sections.values()
    ):
        raise LongtalkError(f"In {path}, parameters go under `all:` or under a notebook's name.")
    return Profile(path, {str(name): values or {} for name, values in sections.items()})
