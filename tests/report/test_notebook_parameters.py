"""Read from the notebooks' source, without running them."""

import ast

import nbformat
import pytest

from longtalk.files import bundled
from longtalk.runner.parameters import declared

NOTEBOOKS = sorted(bundled("notebooks").glob("*.ipynb"))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_no_cell_overwrites_a_parameter_or_reads_the_profile(path):
    first, *rest = (c.source for c in nbformat.read(path, 4).cells if c.cell_type == "code")
    used = [n for source in rest for n in ast.walk(ast.parse(source)) if isinstance(n, ast.Name)]
    assert not {name.id for name in used if isinstance(name.ctx, ast.Store)} & set(declared(first))
    assert "profile" not in {name.id for name in used}
