"""The manual's Slurm script, with a real scheduler and worker on loopback."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import dask
import distributed
import psutil
import pytest

from longtalk.errors import LongtalkError
from longtalk.lm import cluster

SCRIPT = Path(__file__).parents[2] / "docs/slurm-job.sh"
STAND_INS = {
    "srun": 'while [[ $1 == --* || $1 == [0-9]* ]]; do shift; done; exec "$@"',
    # It lasts until the test closes its input.
    "longtalk": "touch started; cat",
}
pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("openssl"), reason="needs Linux and openssl"
)


@contextmanager
def job(folder, **others):
    (folder / ".venv/bin").mkdir(parents=True)
    for name, body in (STAND_INS | others).items():
        (folder / ".venv/bin" / name).write_text(f"#!/bin/bash\n{body}\n")
        (folder / ".venv/bin" / name).chmod(0o700)
    path = f"{folder}/.venv/bin:{Path(sys.executable).parent}:$PATH"
    (folder / ".venv/bin/activate").write_text(f'export PATH="{path}"')
    options = {"cwd": folder, "env": os.environ | {"SLURM_NTASKS": "2", "USER": "ann"}}
    with (
        (folder / "log").open("w") as log,
        psutil.Popen(
            ["bash", SCRIPT, "lo"], stdin=subprocess.PIPE, stderr=log, **options
        ) as process,
    ):
        yield process


def test_the_cluster_admits_only_its_own_key_and_ends_with_the_job(tmp_path, monkeypatch):
    def holding(folder):
        files = {"ca-file": "cert", "client.cert": "cert", "client.key": "key"}
        return dask.config.set(
            {f"distributed.comm.tls.{key}": str(folder / name) for key, name in files.items()}
        )

    with job(tmp_path) as process:
        while not (tmp_path / "started").exists():
            assert process.poll() is None, (tmp_path / "log").read_text()
            time.sleep(0.1)
        [own] = tmp_path.glob("job.*")
        file = str(own / "scheduler.json")
        with holding(own), pytest.warns(UserWarning, match="for a worker to join"):
            worker = cluster.ask(file, os.getpid)
        started = process.children(recursive=True)
        assert worker in [child.pid for child in started] and own.stat().st_mode & 0o077 == 0
        sockets = [one for child in started for one in child.net_connections()]
        assert {one.laddr.ip for one in sockets if one.status == "LISTEN"} == {"127.0.0.1"}

        monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 0.5)
        clients, start = [], distributed.Client.start
        monkeypatch.setattr(
            distributed.Client, "start", lambda own, **kw: clients.append(own) or start(own, **kw)
        )
        with pytest.raises(LongtalkError, match="certificates in"):
            cluster.ask(file, os.getpid)
        # A client that is left for the garbage collector to close can block the next one.
        assert [client.status for client in clients] == ["closed"]
        # This client trusts the scheduler, but has a key of its own.
        command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=x -keyout key -out cert"
        subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
        trust = {"distributed.comm.tls.ca-file": str(own / "cert")}
        refused = pytest.raises(LongtalkError, match="certificates in")
        with holding(tmp_path), dask.config.set(trust), refused:
            cluster.ask(file, os.getpid)
    assert process.returncode == 0 and not own.exists()
    alive = psutil.wait_procs(started, timeout=10)[1]
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)


def test_the_job_ends_if_its_scheduler_fails(tmp_path):
    with job(tmp_path, dask="exit 1") as process:
        assert process.wait(60) == 1
    assert "The scheduler did not start" in (tmp_path / "log").read_text()
    assert not (tmp_path / "started").exists()
