"""The notebook's own file, for what its kernel cannot know: its title, defaults and order."""

import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from longtalk import files
from longtalk.report.parameters import Parameter, declared

OPEN_NOTEBOOK = "JPY_SESSION_NAME"
"""The variable in which JupyterLab and `longtalk run` give a kernel its notebook's path."""
# It may have been renamed, or saved in the middle of an edit.
_UNREADABLE = (OSError, ValueError, LookupError, SyntaxError)


@dataclass(frozen=True)
class Source:
    path: Path | None = None
    question: str = ""
    """Its first heading."""
    parameters: dict[str, Parameter] = field(default_factory=dict)
    parameters_id: str | None = None
    """Of the cell that is tagged as theirs."""
    places: dict[str, int] = field(default_factory=dict)
    """Where each cell stands, by its id and by its text."""
    saved: float = 0.0
    """When, as `time.time` counts."""

    @property
    def bundled(self) -> bool:
        return self.path is not None and self.path.parent == files.bundled("notebooks").resolve()

    @classmethod
    def of(cls, notebook: str) -> Self:
        """The open notebook if its `Run` has this name, or else the bundled one, or nothing."""
        named = re.compile(rf"""\bRun\(\s*["']{re.escape(notebook)}["']""")
        for place in os.environ.get(OPEN_NOTEBOOK), files.bundled(f"notebooks/{notebook}.ipynb"):
            path = Path(place or "").resolve()
            with suppress(*_UNREADABLE):
                if any(map(named.search, (source := cls._read(path)).places)):
                    return source
        return cls()

    def refreshed(self) -> Self:
        """As it was last saved. A parameter keeps its first name, against which a typo shows."""
        with suppress(*_UNREADABLE):
            if self.path and self.path.stat().st_mtime != self.saved:
                now = self._read(self.path)
                known = {n: now.parameters.get(n, first) for n, first in self.parameters.items()}
                return replace(now, parameters=known)
        return self

    @classmethod
    def _read(cls, path: Path) -> Self:
        saved, cells = path.stat().st_mtime, json.loads(path.read_bytes())["cells"]
        question, parameters, tagged = "", dict[str, Parameter](), None
        places: dict[str, int] = {}
        for place, cell in enumerate(cells):
            text = "".join(cell["source"])
            if cell["cell_type"] == "code":
                places |= {cell.get("id", text): place, text: place}
                if not parameters and "parameters" in cell["metadata"].get("tags", ()):
                    parameters, tagged = declared(text), cell.get("id")
            elif not question and (heading := re.search(r"^# +(.+)", text, re.MULTILINE)):
                question = heading[1].strip()
        return cls(path, question, parameters, tagged, places, saved)
