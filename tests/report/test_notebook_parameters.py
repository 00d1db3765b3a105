"""Read from the notebooks' source, without running them."""

import ast

import nbformat
import pytest

from longtalk.files import bundled

NOTEBOOKS = [p for p in sorted(bundled("notebooks").glob("*.ipynb")) if p.stem != "04_oracles"]
"""04 adds `pi_oracle` to its `oracles`, which a second run leaves as they are."""


def names(sources, use):
    nodes = (node for source in sources for node in ast.walk(ast.parse(source)))
    return {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, use)}


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_no_cell_overwrites_a_parameter_or_reads_the_profile(path):
    first, *rest = (c.source for c in nbformat.read(path, 4).cells if c.cell_type == "code")
    assert not names([first], ast.Store) & names(rest, ast.Store)
    assert "profile" not in names(rest, ast.Load)
