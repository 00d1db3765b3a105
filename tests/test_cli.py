import subprocess
import sys

import pytest
from typer.testing import CliRunner

from longtalk.cli import app
from runner.throwaway import bundle


@pytest.fixture
def longtalk(tmp_path, monkeypatch):
    bundle(tmp_path / "package", monkeypatch, pi="replies = 4")
    return lambda *words: CliRunner().invoke(app, list(map(str, words)))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-p", "replys", "3"], "Did you mean 'replies'"),
        (["-p", "replies=a=b"], "not 'a=b'"),
        (["-p", "replies"], "needs a value"),
        (["--model", "gpt2"], "Unknown parameter 'model'"),
        (["2", "--all"], "not both"),
        (["--profile", "gone.yaml"], "no profile at"),
    ],
)
def test_a_mistake_is_one_line_and_nothing_is_written(longtalk, tmp_path, words, message):
    result = longtalk("run", "--out", tmp_path / "out", *words)
    (line,) = result.output.splitlines()
    assert result.exit_code == 2
    assert message in line
    assert not (tmp_path / "out").exists()


def test_init_copies_notebooks_and_profiles_but_never_over_an_edit(longtalk, tmp_path):
    mine = tmp_path / "my notebooks"
    assert longtalk("init", mine).exit_code == 0
    assert (mine / "profiles" / "quick.yaml").is_file()
    (mine / "02_pi.ipynb").write_text("edited")
    (mine / "00_tour.ipynb").unlink()
    assert "Copied 1 " in longtalk("init", mine).output
    assert (mine / "02_pi.ipynb").read_text() == "edited"


def test_the_command_line_starts_without_heavy_imports():
    code = "import sys, longtalk.cli; print({'pandas', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
