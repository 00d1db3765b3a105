"""The Dask cluster of a run, which notebooks find in their environment."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from unittest.mock import patch

from longtalk.errors import LongtalkError, require_count
from longtalk.lm import cluster


@contextmanager
def on_cluster(workers: int | None, scheduler: str | None) -> Iterator[None]:
    """Within this, models work on new local `workers`, or on those of a `scheduler`."""
    if workers is not None and scheduler:
        raise LongtalkError("Give --workers or --scheduler, not both.")
    with nullcontext(scheduler) if workers is None else _local_workers(workers) as address:
        if address:
            cluster.ask(address, os.getpid)  # A wrong address stops the run before it starts.
        with patch.dict(os.environ, {cluster.VARIABLE: address} if address else {}):
            yield


@contextmanager
def _local_workers(n: int) -> Iterator[str]:
    """The loopback address of `n` new workers, which share out this machine's GPUs and cores.

    They admit only the holders of a throwaway key: this process, and those that it starts.
    """
    require_count("workers", n)
    dask = cluster.import_dask()
    import torch
    from dask import config

    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = [visible.split(",")[i] if visible else str(i) for i in range(torch.cuda.device_count())]
    env = {"TQDM_DISABLE": "1", "TRANSFORMERS_VERBOSITY": "error", "HF_HUB_VERBOSITY": "error"}
    env["OMP_NUM_THREADS"] = str(max(1, torch.get_num_threads() // n))
    keys = dask.Security.temporary()
    local = {"host": "127.0.0.1", "protocol": "tls", "security": keys}
    local |= {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    # Dask would pause a worker whose model it takes for a leak.
    options = local | {"nthreads": 1, "memory_limit": 0, "silence_logs": "CRITICAL"}
    workers = {}
    for index in range(n):
        # The first GPU is given out last, since the notebook trains on it.
        gpu = {"CUDA_VISIBLE_DEVICES": gpus[-1 - index % len(gpus)]} if gpus else {}
        workers[index] = {"cls": dask.Nanny, "options": options | {"env": env | gpu}}
    scheduler = {"cls": dask.Scheduler, "options": local | {"port": 0}}
    client = {
        "distributed.comm.tls.ca_file": keys.tls_ca_file,
        "distributed.comm.tls.client.cert": keys.tls_client_cert,
        "distributed.comm.tls.client.key": keys.tls_client_key,
    }
    inherited = {f"DASK_{name.upper().replace('.', '__')}": pem for name, pem in client.items()}
    settings: dict[str, object] = {
        # Dask would also set its own thread counts in this process, and so in every notebook.
        "distributed.nanny.pre-spawn-environ": {},
        # Its web pages ask for no key.
        "distributed.scheduler.http.routes": [],
        "distributed.worker.http.routes": [],
    }
    with (
        config.set(client | settings),
        patch.dict(os.environ, inherited),
        dask.SpecCluster(workers, scheduler, security=keys, silence_logs="CRITICAL") as started,
    ):
        yield started.scheduler_address
