"""Scoring and generation on Dask workers.

Workers need the client's version of longtalk and one kind of device, and must see a model's folder
at the client's path. Only the client has a result cache. Whoever can reach a scheduler can run code
on it, and token ids give away the text, so one on another machine must have TLS.
"""

import json
import os
import threading
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from queue import Empty, SimpleQueue
from types import ModuleType
from typing import TYPE_CHECKING, Any
from unittest.mock import patch
from urllib.parse import urlsplit

import numpy as np

from longtalk.bars import tqdm
from longtalk.errors import LongtalkError, LongtalkWarning, require_count, warn
from longtalk.lm.engine.tree import depth_first

if TYPE_CHECKING:
    from distributed import Client, Future

VARIABLE = "LONGTALK_SCHEDULER"
"""Holds the scheduler of every model that names none."""
PATIENCE_SECONDS = 10
WORKER_SECONDS = 600
"""How long a scheduler may be without a worker."""
# Self-chat goes from adapter to adapter with each utterance. They share their weights.
_MODELS_HELD = 8
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
# Tree attention changes a model's configuration while it runs, and a worker may have threads.
_one_at_a_time = threading.Lock()


def shards(sequences: Sequence[np.ndarray], workers: int, most: int) -> list[list[int]]:
    """Indices in groups of about `most` distinct tokens, or fewer if workers would be idle.

    A group ends only where the next must repeat no more than a tenth of its work.
    """
    walk = list(depth_first(sequences))
    total = sum(len(sequences[index]) - shared for index, shared in walk)
    target, size = min(most, total / (2 * workers)), 0
    groups: list[list[int]] = [[]]
    for index, shared in walk:
        if size >= max(target, 10 * shared):
            groups.append([])
            size = 0
        groups[-1].append(index)
        size += len(sequences[index]) - shared
    return groups


def ask(scheduler: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """The function's result on any one worker."""
    with connect(scheduler) as client:
        [future] = _finished(client, scheduler, [client.submit(function, *arguments, pure=False)])
        return future.result()


def spread(
    scheduler: str,
    model: tuple[Any, ...],
    method: str,
    settings: dict[str, Any],
    items: Sequence[tuple[np.ndarray, object]],
    most: int,
) -> Iterator[dict[int, bytes]]:
    """`lm.method(items, **settings)`, shard by shard, as they arrive.

    `model` is a function that opens `lm`, and its arguments. An item begins with its token ids, and
    a shard has about `most` tokens. Dask hands the shard of a worker that dies to another.
    """
    bar = tqdm(total=len(items), desc="On the cluster", unit="request", delay=2, leave=False)
    with bar, connect(scheduler) as client:
        work = partial(_work, model, method, settings)
        groups = {
            client.submit(work, [items[i] for i in group], pure=False): group
            for group in shards([ids for ids, _ in items], max(1, len(client.nthreads())), most)
        }
        for future in _finished(client, scheduler, list(groups)):
            results, messages = future.result()
            group = groups.pop(future)
            for message in messages:
                warn(message)
            yield {group[index]: result for index, result in results.items()}
            bar.update(len(group))


def _finished(
    client: "Client", scheduler: str, futures: Collection["Future"]
) -> Iterator["Future"]:
    """The futures as they finish. Dask's own `as_completed` would outwait the last worker."""
    done: SimpleQueue[Future] = SimpleQueue()
    for future in futures:
        future.add_done_callback(done.put)
    left = len(futures)
    while left:
        try:
            future = done.get(timeout=PATIENCE_SECONDS)
        except Empty:
            _require_worker(client, scheduler)
        else:
            left -= 1
            yield future


def _require_worker(client: "Client", scheduler: str) -> None:
    try:
        if not client.nthreads():
            warn(f"Waiting up to {WORKER_SECONDS} seconds for a worker to join {scheduler}.")
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError as error:
        raise LongtalkError(
            f"No worker joined {scheduler} in {WORKER_SECONDS} seconds. See the workers' logs."
        ) from error
    except (OSError, RuntimeError) as error:
        raise CancelledError from error


def _work(
    model: tuple[Any, ...], method: str, settings: dict[str, Any], items: list[Any]
) -> tuple[dict[int, bytes], list[str]]:
    with _one_at_a_time, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", LongtalkWarning)
        batches = getattr(_held(*model), method)(items, **settings)
        results = {i: own for batch in batches for i, own in batch.items()}
    return results, [str(w.message) for w in caught if w.category is LongtalkWarning]


@lru_cache(maxsize=_MODELS_HELD)
def _held(opener: Callable[..., Any], *arguments: Any) -> Any:
    import torch
    from threadpoolctl import threadpool_limits

    # Dask imports NumPy before it sets a worker's environment, too early for its thread count.
    threadpool_limits(torch.get_num_threads(), "blas")
    return opener(*arguments)


def private_address(scheduler: str) -> str:
    """The address itself, or the one in a scheduler file, if no text travels there in the clear."""
    try:
        file = Path(scheduler)
        address = json.loads(file.read_bytes())["address"] if file.is_file() else scheduler
        parts = urlsplit(address if "://" in address else f"tcp://{address}")
    except (ValueError, KeyError, TypeError) as error:
        raise LongtalkError(f"{scheduler} is neither an address nor a scheduler file.") from error
    if parts.scheme not in ("tls", "wss") and parts.hostname not in _LOOPBACK:
        raise LongtalkError(
            f"Whoever can reach the scheduler at {address} could read your text and run code. "
            "Start it with TLS, as docs/slurm-job.sh does, or reach it through an SSH tunnel."
        )
    return address


@contextmanager
def connect(scheduler: str) -> Iterator["Client"]:
    """A client for an address or a scheduler file, once there is a worker.

    For TLS, it takes its certificates from Dask's own configuration.
    """
    dask, address = _dask(), private_address(scheduler)
    # A client that fails to start must be closed too. If the garbage collector did that while the
    # next one started, each would wait for the other for ever.
    client = dask.Client.__new__(dask.Client)
    try:
        client.__init__(address, timeout=PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        client.close()
        cause = str(error).partition("\n")[0].rstrip(".")
        raise LongtalkError(
            f"No Dask scheduler answers at {scheduler} ({cause}). With TLS, also check the "
            "certificates in DASK_DISTRIBUTED__COMM__TLS__*."
        ) from error
    try:
        _require_worker(client, scheduler)
        yield client
    except dask.KilledWorker as error:
        raise LongtalkError(
            "Worker after worker died on the same requests, most often for lack of memory."
        ) from error
    except CancelledError as error:
        raise LongtalkError(f"The scheduler at {scheduler} went away; run again.") from error
    finally:
        client.close()


@contextmanager
def local_workers(n: int) -> Iterator[str]:
    """The loopback address of `n` new workers, which share out this machine's GPUs and cores.

    They admit only the holders of a throwaway key: this process, and those that it starts.
    """
    import torch

    require_count("workers", n)
    dask = _dask()
    from dask import config

    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = [visible.split(",")[i] if visible else str(i) for i in range(torch.cuda.device_count())]
    quiet = {"TQDM_DISABLE": "1", "TRANSFORMERS_VERBOSITY": "error", "HF_HUB_VERBOSITY": "error"}
    threads = {"OMP_NUM_THREADS": str(max(1, torch.get_num_threads() // n))}
    keys = dask.Security.temporary()
    local = {"host": "127.0.0.1", "protocol": "tls", "security": keys}
    local |= {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    # Dask would pause a worker whose model it takes for a leak.
    options = local | {"nthreads": 1, "memory_limit": 0, "silence_logs": "CRITICAL"}
    workers = {}
    for index in range(n):
        # The first GPU is given out last, since the notebook trains on it.
        gpu = {"CUDA_VISIBLE_DEVICES": gpus[-1 - index % len(gpus)]} if gpus else {}
        workers[index] = {"cls": dask.Nanny, "options": options | {"env": quiet | threads | gpu}}
    scheduler = {"cls": dask.Scheduler, "options": local | {"port": 0}}
    client = {
        "DASK_DISTRIBUTED__COMM__TLS__CA_FILE": keys.tls_ca_file,
        "DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT": keys.tls_client_cert,
        "DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY": keys.tls_client_key,
    }
    settings = {
        **{name.removeprefix("DASK_").lower(): value for name, value in client.items()},
        # Dask would also set its own thread counts in this process, and so in every notebook.
        "distributed.nanny.pre-spawn-environ": {},
        # Its web pages ask for no key.
        "distributed.scheduler.http.routes": [],
        "distributed.worker.http.routes": [],
    }
    with (
        config.set({name.replace("__", "."): value for name, value in settings.items()}),
        patch.dict(os.environ, client),
        dask.SpecCluster(workers, scheduler, security=keys, silence_logs="CRITICAL") as cluster,
    ):
        yield cluster.scheduler_address


def _dask() -> ModuleType:
    try:
        import cryptography  # noqa: F401 (for TLS keys)
        import distributed
    except ImportError as error:
        raise LongtalkError(
            "Workers need Dask and cryptography: pip install '.[cluster]' in the checkout."
        ) from error
    return distributed
