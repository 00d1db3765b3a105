"""When run_all.sh installs, seen through an environment whose programs only log their calls."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

PROGRAM = """#!/bin/sh
case "$*" in
    *"pip install"*) echo install >> "$CALLS"; exit "${PIP_STATUS:-0}" ;;
    run*) echo "$0 $2" >> "$CALLS" ;;
esac
"""


def fake_environment(prefix):
    (prefix / "bin").mkdir(parents=True)
    for name in ("python", "longtalk"):
        (prefix / "bin" / name).write_text(PROGRAM)
        (prefix / "bin" / name).chmod(0o755)
    return f"{prefix}/bin/longtalk two words"


@pytest.fixture
def root(tmp_path):
    (tmp_path / "a checkout").mkdir()
    for name in ("run_all.sh", "pyproject.toml", "requirements.lock"):
        shutil.copy(Path(__file__).parents[2] / name, tmp_path / "a checkout")
    return tmp_path / "a checkout"


def calls(root, **variables):
    log = root.parent / "calls"
    log.write_text("")
    environment = {"PATH": os.environ["PATH"], "CALLS": str(log), **variables}
    subprocess.run([root / "run_all.sh", "two words"], cwd=root.parent, env=environment)
    return log.read_text().splitlines()


def test_it_installs_again_only_after_a_change_or_a_failure(root):
    run = fake_environment(root / ".venv")
    assert calls(root, PIP_STATUS="1") == ["install"]
    assert calls(root) == ["install", run]
    assert calls(root) == [run]
    (root / "requirements.lock").write_text("numpy==2.0\n")
    assert calls(root) == ["install", run]


def test_an_active_conda_environment_is_used_only_if_it_holds_the_project(root):
    own, conda = fake_environment(root / ".venv"), fake_environment(root.parent / "conda")
    assert calls(root, CONDA_PREFIX=str(root.parent / "conda"))[-1] == conda
    (root.parent / "conda/bin/python").write_text("#!/bin/sh\nexit 1\n")
    assert calls(root, CONDA_PREFIX=str(root.parent / "conda"))[-1] == own
