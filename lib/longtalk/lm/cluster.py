"""Scoring and generation on Dask workers.

Workers need the client's version of longtalk and one kind of device, and must see a model's folder
at the client's path. Only the client has a result cache. Whoever can reach a scheduler can run code
on it, and token ids give away the text, so beyond loopback it needs TLS.
"""

import os
import threading
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np

from longtalk.bars import tqdm
from longtalk.errors import LongtalkError, LongtalkWarning, require_count, warn
from longtalk.lm.engine.tree import depth_first

VARIABLE = "LONGTALK_SCHEDULER"
"""Holds the scheduler of every model that names none."""
PATIENCE_SECONDS = 10
WORKER_SECONDS = 600
"""How long a scheduler may be without a worker."""
# Self-chat goes from adapter to adapter with each utterance. They share their weights.
_MODELS_HELD = 8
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
    items: Sequence[Any],
    sequences: Sequence[np.ndarray],
    most: int,
) -> Iterator[dict[int, bytes]]:
    """`lm.method(items, **settings)`, shard by shard, as they arrive.

    `model` is a function that opens `lm`, and its arguments. `sequences` are the items' token ids,
    from which `shards` of about `most` tokens are made. Dask hands the shard of a worker that dies
    to another.
    """
    bar = tqdm(total=len(items), desc="On the cluster", unit="request", delay=2, leave=False)
    with bar, connect(scheduler) as client:
        work = partial(_work, model, method, settings)
        groups = {
            client.submit(work, [items[i] for i in group], pure=False): group
            for group in shards(sequences, max(1, len(client.nthreads())), most)
        }
        for future in _finished(client, scheduler, list(groups)):
            results, messages = future.result()
            group = groups.pop(future)
            for message in messages:
                warn(message)
            yield {group[index]: result for index, result in results.items()}
            bar.update(len(group))


def _finished(client: Any, scheduler: str, futures: Collection[Any]) -> Iterator[Any]:
    """The futures as they finish. Dask's own `as_completed` would outwait the last worker."""
    done: SimpleQueue[Any] = SimpleQueue()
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


def _require_worker(client: Any, scheduler: str) -> None:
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


@contextmanager
def connect(scheduler: str) -> Iterator[Any]:
    """A client for an address or a scheduler file, once there is a worker.

    For TLS, it takes its certificates from Dask's own configuration.
    """
    dask = _dask()
    where = {"scheduler_file" if Path(scheduler).is_file() else "address": scheduler}
    # A client that fails to start must be closed too. If the garbage collector did that while the
    # next one started, each would wait for the other for ever.
    client = dask.Client.__new__(dask.Client)
    try:
        client.__init__(**where, timeout=PATIENCE_SECONDS, set_as_default=False)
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
    """The loopback address of `n` new workers, which share out this machine's GPUs and cores."""
    import torch

    require_count("workers", n)
    dask = _dask()
    from dask import config

    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = [visible.split(",")[i] if visible else str(i) for i in range(torch.cuda.device_count())]
    quiet = {"TQDM_DISABLE": "1", "TRANSFORMERS_VERBOSITY": "error", "HF_HUB_VERBOSITY": "error"}
    threads = {"OMP_NUM_THREADS": str(max(1, torch.get_num_threads() // n))}
    local = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    # Dask would pause a worker whose model it takes for a leak.
    options = local | {"nthreads": 1, "memory_limit": 0, "silence_logs": "CRITICAL"}
    workers = {}
    for index in range(n):
        # The first GPU is given out last, since the notebook trains on it.
        gpu = {"CUDA_VISIBLE_DEVICES": gpus[-1 - index % len(gpus)]} if gpus else {}
        workers[index] = {"cls": dask.Nanny, "options": options | {"env": quiet | threads | gpu}}
    scheduler = {"cls": dask.Scheduler, "options": local | {"port": 0}}
    # Dask would also set its own thread counts in this process, and so in every notebook.
    with (
        config.set({"distributed.nanny.pre-spawn-environ": {}}),
        dask.SpecCluster(workers, scheduler, silence_logs="CRITICAL") as cluster,
    ):
        yield cluster.scheduler_address


def _dask() -> Any:
    try:
        import distributed
    except ImportError as error:
        raise LongtalkError(
            "Workers need Dask: pip install '.[cluster]' in the checkout."
        ) from error
    return distributed
