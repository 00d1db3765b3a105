"""Replays each reference run: its figures are made again, and it is kept with its outputs.

python notebooks/make_executed.py [NOTEBOOK ...]
"""

import subprocess
import sys
from pathlib import Path

import nbformat

ROOT = Path(__file__).resolve().parents[1]


def replay(profile: str, notebook: str) -> None:
    """In place. A sweep's folder has the name of no profile, so it gets an empty one."""
    empty = ROOT / "runs" / f"{profile}.yaml"
    empty.parent.mkdir(exist_ok=True)
    empty.touch()
    command = ["longtalk", "run", notebook, "--profile", str(empty), "-p", "replay", profile]
    subprocess.run(command, cwd=ROOT, check=True)


def keep(profile: str, name: str) -> None:
    """Without what differs from one machine or run to the next: paths and times."""
    notebook = nbformat.read(ROOT / "runs" / profile / f"{name}.ipynb", as_version=4)
    notebook.metadata.pop("papermill")
    for cell in notebook.cells:
        cell.metadata = {"tags": tags} if (tags := cell.metadata.get("tags")) else {}
        if "injected-parameters" in tags:
            cell.id, cell.source = "replay", f'# Parameters\nreplay = "{profile}"'
    path = ROOT / "notebooks/executed" / f"{name}{profile.removeprefix('reference')}.ipynb"
    path.parent.mkdir(exist_ok=True)
    nbformat.write(notebook, path)


if __name__ == "__main__":
    for rows in sorted(ROOT.glob("figures/reference*/*/rows"), key=lambda path: path.parent.name):
        profile, name = rows.parts[-3:-1]
        if not sys.argv[1:] or name in sys.argv[1:]:
            replay(profile, name)
            if profile in ("reference", "reference.data=msc"):
                keep(profile, name)
