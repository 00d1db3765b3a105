"""Tiny notebooks for the runner's tests."""

import nbformat
from nbformat.v4 import new_code_cell, new_notebook

STANDARD = 'data = None\nseed = 0\nprofile = "quick"\nout = None\n'


def write_notebook(path, *cells, parameters=""):
    first = new_code_cell(STANDARD + parameters, metadata={"tags": ["parameters"]})
    stale = {"name": "no-such-kernel", "display_name": "Gone", "language": "python"}
    notebook = new_notebook(
        cells=[first, *map(new_code_cell, cells)], metadata={"kernelspec": stale}
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(notebook, path)
    return path


def bundle(root, monkeypatch, **parameters):
    """Stand in for the project's notebooks; `parameters` are by the name after the number."""
    for name in ["00_tour", "02_pi", "06_recall", "07_train", "13_build", "14_speed"]:
        path = root / "notebooks" / f"{name}.ipynb"
        write_notebook(path, parameters=parameters.get(name[3:], ""))
    (root / "notebooks" / "profiles").mkdir()
    (root / "notebooks" / "profiles" / "quick.yaml").write_text("# The notebooks' defaults.\n")
    monkeypatch.setattr("longtalk.files.bundled", lambda name: root / name)
