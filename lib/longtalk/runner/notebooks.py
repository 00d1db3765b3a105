"""Finding notebooks, and reading what they declare."""

import json
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from longtalk import files
from longtalk.errors import LongtalkError, unknown
from longtalk.records.folders import plain_name
from longtalk.records.parameters import Parameter, declared

BY_DEFAULT = [*range(7), 15]
ALL = [*range(14), 15, 18]
"""The benchmark, the validity study and the comparison of runs run only when they are named."""
_RUN = re.compile(r"""^[^#\n]*\bRun\(\s*["']([^"'\n]+)["']""", re.MULTILINE)


@dataclass(frozen=True)
class Notebook:
    path: Path
    name: str
    """What it calls its `Run`, which names its results; else the file's name."""
    parameters: dict[str, Parameter]
    has_run: bool

    @property
    def is_bundled(self) -> bool:
        return self.path in map(Path.resolve, bundled())


@dataclass(frozen=True)
class Job:
    """A notebook, and the values that override its parameters' defaults."""

    notebook: Notebook
    values: dict[str, Any]


def read_notebook(path: Path) -> Notebook:
    """A notebook's name and parameters, read from its file without running it."""
    try:
        cells = [c for c in json.loads(path.read_bytes())["cells"] if c["cell_type"] == "code"]
        tagged = [c["source"] for c in cells if "parameters" in c["metadata"].get("tags", [])]
        parameters = declared("".join(tagged[0])) if tagged else {}
        run = _RUN.search("\n".join("".join(cell["source"]) for cell in cells))
    except (OSError, ValueError, LookupError, TypeError, AttributeError, SyntaxError) as error:
        raise LongtalkError(f"Cannot read the notebook {path}: {error}") from error
    name = plain_name("notebook", run[1] if run else path.stem)
    return Notebook(path.resolve(), name, parameters, has_run=run is not None)


def bundled() -> list[Path]:
    """The notebooks that ship with the project, in the order of their numbers."""
    return sorted(files.bundled("notebooks").glob("[0-9][0-9]_*.ipynb"))


def numbered(numbers: Sequence[int]) -> list[Path]:
    return [path for path in bundled() if int(path.name[:2]) in numbers]


def choose(names: Sequence[str], everything: bool = False) -> list[Notebook]:
    """Notebooks by number, name or path; with no names, the default ones or `everything`."""
    if names and everything:
        raise LongtalkError("Name some notebooks or give --all, not both.")
    paths = [_find(name) for name in names] or numbered(ALL if everything else BY_DEFAULT)
    if not paths:
        raise LongtalkError(f"There are no notebooks in {files.bundled('notebooks')}.")
    chosen: dict[str, Notebook] = {}
    for notebook in map(read_notebook, paths):
        first = chosen.setdefault(notebook.name, notebook)
        if first.path != notebook.path:
            raise LongtalkError(
                f"{first.path} and {notebook.path} would both save as {notebook.name!r}; "
                "give one's Run another name."
            )
    return list(chosen.values())


def _find(name: str) -> Path:
    path = Path(name).expanduser()
    if path.suffix == ".ipynb" and path.is_file():
        return path
    for known in bundled():
        if name.zfill(2) in (known.name, known.stem, *known.stem.split("_", 1)):
            return known
    if path.suffix == ".ipynb":
        raise LongtalkError(f"There is no notebook at {path}.")
    raise unknown("notebook", name, [known.stem for known in bundled()])


def copy_bundled(folder: Path) -> tuple[list[Path], list[Path]]:
    """Copy the notebooks and profiles. Returns those copied, and those left as they were found."""
    source = files.bundled("notebooks")
    copied: list[Path] = []
    kept: list[Path] = []
    for path in [*bundled(), *sorted(source.glob("profiles/*.yaml"))]:
        target = folder / path.relative_to(source)
        if target.exists():
            kept.append(target)
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            copied.append(shutil.copyfile(path, target))
    return copied, kept
