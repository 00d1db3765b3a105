"""Where parameters' values come from: a profile's YAML file, and a sweep's lists."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, cast

import yaml

from longtalk import files
from longtalk.corpora.registry import CORPORA
from longtalk.dialogue import one_line
from longtalk.errors import LongtalkError, unknown
from longtalk.lm.cache import digest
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


def sweep(profile: str, swept: Mapping[str, str]) -> dict[str, dict[str, str]]:
    """By the name of its folders, each combination of the listed values, as they were typed.

    >>> sweep("quick", {"seed": "[0, 1]"})
    {'quick.seed=0': {'seed': '0'}, 'quick.seed=1': {'seed': '1'}}
    """
    choices = [_named(key, _values(key, text)).items() for key, text in swept.items()]
    return {
        ".".join([profile, *(name for name, _ in chosen)]): dict(
            zip(swept, (value for _, value in chosen), strict=True)
        )
        for chosen in product(*choices)
    }


def _values(key: str, text: str) -> list[str]:
    """Each value stays the text that was typed, so that it is read just as after `-p`."""
    text = text if text.lstrip().startswith("[") else f"[{text}]"
    try:
        nodes = cast(yaml.SequenceNode, yaml.compose(text)).value
    except yaml.YAMLError as error:
        raise LongtalkError(f"--sweep {key} takes a list, such as [a, b], not {text}.") from error
    values = [
        node.value if node.id == "scalar" else text[node.start_mark.index : node.end_mark.index]
        for node in nodes
    ]
    if not values or len(set(values)) < len(values):
        raise LongtalkError(f"--sweep {key} needs some values, and each only once, not {text}.")
    return values


def _named(key: str, values: list[str]) -> dict[str, str]:
    # A user's file or chat may be named after a person, and figures/ is meant to be published.
    private = [key == "reader" or (key == "data" and value not in CORPORA) for value in values]
    labels = [
        "" if hide else value.rstrip("/").rpartition("/")[2]
        for value, hide in zip(values, private, strict=True)
    ]
    labels = [re.sub(r"[^\w.-]+", "-", label).strip("-.")[:60] for label in labels]
    # Some file systems do not tell upper case from lower.
    lowered = [label.lower() for label in labels]
    return {
        f"{key}={label if label and lowered.count(label.lower()) == 1 else _short(value)}": value
        for label, value in zip(labels, values, strict=True)
    }


def _short(value: str) -> str:
    return digest(value).hex()[:8]
