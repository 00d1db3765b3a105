"""Scoring and generation on Dask workers.

Workers need the client's version of longtalk and one kind of device, and must see a model's folder
at the client's path. Only the client has a result cache. Whoever can reach a scheduler can run code
on it, and token ids give away the text, so one on another machine must have TLS.
"""

import json
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import numpy as np

from longtalk.bars import tqdm
from longtalk.errors import LongtalkError, LongtalkWarning, warn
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
        return _result(client.submit(function, *arguments, pure=False))


def spread(
    scheduler: str,
    model: tuple[Any, ...],
    method: str,
    settings: dict[str, Any],
    items: Sequence[tuple[np.ndarray, object]],
    most: int,
) -> Iterator[dict[int, bytes]]:
    """`lm.method(items, **settings)`, shard by shard.

    `model` is a function that opens `lm`, and its arguments. An item begins with its token ids, and
    a shard has about `most` tokens. Dask hands the shard of a worker that dies to another.
    """
    with connect(scheduler) as client:
        groups = shards([ids for ids, _ in items], max(1, len(client.nthreads())), most)
        work = partial(_work, model, method, settings)
        futures = [  # Their results are cached in this order, so they should be done in it.
            client.submit(work, [items[i] for i in group], pure=False, priority=-number)
            for number, group in enumerate(groups)
        ]
        for group in tqdm(groups, desc="On the cluster", unit="shard", delay=2, leave=False):
            results, messages = _result(futures.pop(0))
            for message in messages:
                warn(message)
            yield {group[index]: result for index, result in results.items()}


def _result(future: "Future") -> Any:
    """Dask's own wait would outlast the last worker."""
    while not future.done():
        _require_worker(future.client)
        with suppress(TimeoutError):
            future.exception(timeout=PATIENCE_SECONDS)
    return future.result()


def _require_worker(client: "Client") -> None:
    try:
        if not client.nthreads():
            warn(f"Waiting up to {WORKER_SECONDS} seconds for a worker to join the cluster.")
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError as error:
        raise LongtalkError("No worker joined the cluster. See the workers' logs.") from error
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
    dask, address = import_dask(), private_address(scheduler)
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
        _require_worker(client)
        yield client
    except dask.KilledWorker as error:
        raise LongtalkError(
            "Worker after worker died on the same requests, most often for lack of memory."
        ) from error
    except CancelledError as error:
        raise LongtalkError(f"The scheduler at {scheduler} went away; run again.") from error
    finally:
        client.close()


def import_dask() -> ModuleType:
    """`distributed`, or an error that names its extra."""
    try:
        import cryptography  # noqa: F401 (for TLS keys)
        import distributed
    except ImportError as error:
        raise LongtalkError(
            "Workers need Dask and cryptography: pip install '.[cluster]' in the checkout."
        ) from error
    return distributed
