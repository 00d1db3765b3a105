"""Each notebook's parameter values: from a profile's file, a sweep's lists and the command line.

All are checked before the first notebook starts.
"""

import re
import warnings
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple, cast

import yaml

from longtalk import files, memory, report
from longtalk.core.resolving import check, locate
from longtalk.corpora.registry import CORPORA
from longtalk.dialogue import one_line
from longtalk.errors import LongtalkError, unknown
from longtalk.lm.cache import digest
from longtalk.records.folders import Folders
from longtalk.records.parameters import OF_THE_OUTPUT, read_corpus, read_yaml, replayed_folder
from longtalk.runner.notebooks import Job, Notebook, bundled, read_notebook

_SET_BY_OPTION = ("profile", "out")
_NAMES_CONDITIONS = re.compile(r"(.*_)?(conditions|retrievers|oracles|systems)|retriever_[ab]")
_PLUG_IN_FILE = re.compile(r"(.+\.py):\w+")


class Profile(NamedTuple):
    path: Path
    """Its stem names the results."""
    sections: dict[str, dict[str, Any]]


def load_profile(name_or_file: str) -> Profile:
    """A bundled profile by its name, or any YAML file by its path."""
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
    named = {}
    for label, value in zip(labels, values, strict=True):
        unique = label and lowered.count(label.lower()) == 1
        named[f"{key}={label if unique else digest(value).hex()[:8]}"] = value
    return named


def plan(
    notebooks: Sequence[Notebook], profile: Profile, typed: Mapping[str, str], folders: Folders
) -> list[Job]:
    """A job for each notebook, once names, types, conditions and any named corpus are checked.

    `typed` has the command line's values, as text. They override the notebook's section of the
    profile, which overrides the section `all`. A section such as `01_corpus.data=msc` overrides
    `01_corpus` on that corpus.
    """
    for key in _SET_BY_OPTION:
        if any(key in values for values in (typed, *profile.sections.values())):
            raise LongtalkError(f"Set {key} with --{key}, not as a parameter.")
    names = {name for notebook in notebooks for name in notebook.parameters}
    for key in typed:
        if key not in names:
            raise unknown("parameter", key, names.difference(_SET_BY_OPTION))
    try:
        _check_names(profile, notebooks)
        jobs = [Job(one, _profile_values(profile, one, typed.get("data"))) for one in notebooks]
    except LongtalkError as error:
        raise LongtalkError(f"{profile.path.name}: {error}") from error

    for job in jobs:
        has = job.notebook.parameters
        own = {"profile": folders.profile, "out": str(folders.root)}
        if job.notebook.has_run and not own.keys() <= has.keys():
            raise LongtalkError(
                f"{job.notebook.path.name} needs `profile` and `out` in a cell tagged `parameters`."
            )
        for key, text in typed.items():
            if key in has:
                # A corpus may lie in a folder called 2024 or [old], which YAML would not keep.
                literal = key in ("data", "replay") and text not in ("None", "null")
                job.values[key] = text if literal else has[key].parse(text)
        if width := job.values.get("width"):
            report.figures.inches(width)
        if replay := typed.get("replay", job.values.get("replay")):
            _check_replay(replay, job, typed)
        ours = job.notebook.is_bundled
        for key, value in job.values.items():
            job.values[key] = _found_conditions(key, value, ours, profile.path.parent)
        job.values.update({key: value for key, value in own.items() if key in has})
    _check_corpora(jobs)
    return jobs


def _check_replay(replay: str, job: Job, typed: Mapping[str, str]) -> None:
    """Also takes the parameters of the measuring from the job, so that nothing is looked for."""
    if "replay" not in job.notebook.parameters:
        raise LongtalkError(f"{job.notebook.name} has no parameter `replay`, and would measure.")
    if job.values["replay"]:
        if ignored := sorted(typed.keys() - set(OF_THE_OUTPUT)):
            raise LongtalkError(f"A replay measures nothing, so it cannot take {ignored[0]}.")
        replayed_folder(replay, job.notebook.name)
        for key in job.values.keys() - set(OF_THE_OUTPUT):
            del job.values[key]


def _check_names(profile: Profile, chosen: Sequence[Notebook]) -> None:
    """A profile may also speak of notebooks left out of this run: bundled, or lying near it."""
    sections = {"all", *(notebook.name for notebook in chosen)}
    keys = {name for notebook in chosen for name in notebook.parameters}
    near = {profile.path.parent, *(notebook.path.parent for notebook in chosen)}
    for path in {*bundled(), *(path for folder in near for path in folder.glob("*.ipynb"))}:
        try:
            other = read_notebook(path)
        except LongtalkError:
            continue
        sections.add(other.name)
        keys.update(other.parameters)
    for section in profile.sections:
        name, for_corpus, corpus = section.partition(".data=")
        if name not in (sections - {"all"} if for_corpus else sections):
            raise unknown("notebook", name, sections - {name})
        if for_corpus and corpus not in CORPORA:
            raise unknown("corpus", corpus, CORPORA)
    for key in profile.sections.get("all", {}):
        if key not in keys:
            raise unknown("parameter", key, keys.difference(_SET_BY_OPTION))


def _profile_values(profile: Profile, notebook: Notebook, data: str | None) -> dict[str, Any]:
    has = notebook.parameters
    values = {key: value for key, value in profile.sections.get("all", {}).items() if key in has}
    own = profile.sections.get(notebook.name, {})
    corpus = data or (values | own).get("data")
    for key, value in (own | profile.sections.get(f"{notebook.name}.data={corpus}", {})).items():
        if key not in has:
            raise unknown(f"{notebook.name} parameter", key, has.keys() - _SET_BY_OPTION)
        values[key] = value
    return {key: has[key].check(value) for key, value in values.items()}


def _check_corpora(jobs: Sequence[Job]) -> None:
    named = [
        (str(job.values["data"]), job.values.get("reader") or {})
        for job in jobs
        if job.values.get("data") is not None
    ]
    with warnings.catch_warnings(action="ignore"):  # The notebooks give them again, on record.
        for data, reader in {repr(corpus): corpus for corpus in named}.values():
            read_corpus(data, reader)


def _found_conditions(parameter: str, value: Any, ours: bool, beside: Path) -> Any:
    """The value, once each condition in it has been found.

    Plain names are checked only in notebooks that are `ours`, since a user's own may define any.
    A file that is not in the working directory is also looked for `beside` the profile.
    """
    if isinstance(value, list):
        return [_found_conditions(parameter, name, ours, beside) for name in value]
    names_one = bool(_NAMES_CONDITIONS.fullmatch(parameter))
    if not isinstance(value, str):
        if names_one and ours and value is not None:
            raise LongtalkError(f"{parameter} takes names, such as mine.py:Name, not {value!r}.")
        return value
    if file := _PLUG_IN_FILE.fullmatch(value):
        if not Path(file[1]).expanduser().exists() and (beside / file[1]).is_file():
            value = str(beside.resolve() / value)
    elif not names_one or not (":" in value or ours) or _may_come_later(parameter, value):
        return value
    try:
        check(locate(value))
    except LongtalkError as error:
        raise LongtalkError(f"In {parameter}: {error}") from error
    return value


def _may_come_later(parameter: str, name: str) -> bool:
    """A notebook builds its memory systems, and an earlier one may train a retriever's folder."""
    is_folder = ":" not in name and len(Path(name).parts) > 1 and not name.endswith(".jsonl")
    return is_folder or (parameter == "systems" and name in memory.SYSTEMS)
