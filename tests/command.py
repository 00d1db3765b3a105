"""`longtalk run`, as a user calls it."""

import subprocess
import sys
from pathlib import Path

import yaml


def run(folder, profile, *notebooks):
    (folder / "tiny.yaml").write_text(yaml.safe_dump(profile))
    command = [Path(sys.executable).with_name("longtalk"), "run", *notebooks]
    command += ["--profile", "tiny.yaml", "--out", "."]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return folder / "figures/tiny"
