import json
import os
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


def test_convert_takes_what_a_notebook_cannot_and_warns_apart(longtalk, tmp_path):
    path = tmp_path / "talk.csv"
    path.write_text("Who;text;time\nAnn;да;01/02/2024 10:00\nBob;007;01/02/2024 12:00\n", "cp1251")
    options = "--column speaker=Who --gap 1 --date-order dmy --encoding cp1251 --format table"
    result = longtalk("convert", path, *options.split())
    assert [list(json.loads(line).values()) for line in result.stdout.splitlines()] == [
        ["talk", 1, "Ann", "да", "2024-02-01T10:00:00"],
        ["talk", 2, "Bob", "007", "2024-02-01T12:00:00"],
    ]
    assert result.stderr == ""
    assert longtalk("convert", "sample").stderr.startswith("Warning: A table of utterances")


@pytest.mark.parametrize("words", [["gone.csv"], ["sample", "--column", "Who"]])
def test_convert_fails_with_one_line_and_no_output(longtalk, words):
    result = longtalk("convert", *words)
    assert (result.exit_code, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)


def test_convert_writes_utf8_in_any_locale_and_minds_no_closed_pipe(tmp_path):
    rows = "".join(f"{n // 9},{'AB'[n % 2]},é{n}\n" for n in range(9000))
    (tmp_path / "talk.csv").write_text(f"session,speaker,text\n{rows}", "utf-8")
    command = [sys.executable, "-c", "from longtalk.cli import app; app()", "convert", "talk.csv"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    env = os.environ | {"PYTHONIOENCODING": "ascii"}
    with subprocess.Popen(command, cwd=tmp_path, env=env, **pipes) as process:
        assert "é0" in process.stdout.readline().decode()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
