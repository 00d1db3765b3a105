"""Timings, each in a new process, so that its peak memory is its own."""

import multiprocessing
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from longtalk.analysis.speed.contenders import CONTENDERS, OURS, Sized
from longtalk.analysis.speed.workloads import Pairs
from longtalk.errors import LongtalkError, require_count
from longtalk.lm import LanguageModel
from longtalk.lm.tree import PrefixTree

TOLERANCE = 5e-3
"""In nats for a whole reply, in float32. Libraries round their softmaxes differently."""


def race(
    lm: LanguageModel,
    workloads: Mapping[str, Pairs],
    sizes: Mapping[str, Sequence[int]],
    repeats: int,
) -> pd.DataFrame:
    """A row for each repeat of each contender in `sizes`, at the best of its batch sizes.

    Sizes are tried from the smallest until one is slower. The repeats come after that, and the
    contenders take turns, so that a drift in the machine's speed falls on all alike.
    """
    require_count("repeats", repeats)
    rows = []
    for workload, pairs in tqdm(workloads.items(), "Timing", unit="workload", leave=False):
        with ExitStack() as stack:
            timers = {name: stack.enter_context(_timer(lm, name)) for name in sizes}
            best = {name: _best_size(timer, pairs, sizes[name]) for name, timer in timers.items()}
            for name, found in best.items():
                found["difference"] = np.abs(found["scores"] - best[OURS]["scores"]).max()
                if lm.dtype == "float32" and not found["difference"] <= TOLERANCE:
                    raise LongtalkError(
                        f"On {workload}, {name} differs from {OURS} by {found['difference']:.3g} "
                        "nats, so the two do not do the same work."
                    )
            for repeat in range(repeats):
                for name, timer in timers.items():
                    seconds = timer(pairs, best[name]["batch_size"])["seconds"]
                    place = {"workload": workload, "condition": name, "repeat": repeat}
                    rows.append(place | best[name] | {"seconds": seconds, "n": len(pairs)})
    return pd.DataFrame(rows).drop(columns="scores")


def scaling(lm: LanguageModel, pairs: Pairs, repeats: int) -> pd.DataFrame:
    """The scorer on a tenth of the pairs, and then on all."""
    rows = []
    with _timer(lm, OURS) as timer:
        for own in (pairs[: max(1, len(pairs) // 10)], pairs):
            size = {"condition": f"{len(own)} pairs", "n": len(own)}
            tokens = len(PrefixTree.of(lm.requests(own)).tokens)
            for _ in range(repeats):
                found = timer(own, lm.batch_tokens)
                rows.append(size | found | {"ms_per_token": 1e3 * found["seconds"] / tokens})
    return pd.DataFrame(rows).drop(columns="scores")


def spread(times: pd.DataFrame, metrics: Sequence[str], by: Sequence[str] = ()) -> pd.DataFrame:
    """The median of the repeats as `mean`, between the least and the most."""
    keys = [*by, "condition", "n"]
    values = times.melt(keys, list(metrics), "metric").groupby([*keys, "metric"], sort=False)
    return values["value"].agg(mean="median", low="min", high="max").reset_index()


def speed_ups(times: pd.DataFrame) -> pd.DataFrame:
    """Each repeat of the peer with the lower median, with its time over ours as `speed_up`."""
    parts = []
    for _, own in times.groupby("workload", sort=False):
        medians = own.groupby("condition")["seconds"].median()
        ours, peer = (own[own["condition"] == c] for c in (OURS, medians.drop(OURS).idxmin()))
        parts.append(peer.assign(speed_up=peer["seconds"] / ours["seconds"].to_numpy()))
    return pd.concat(parts)


def share_of_peak(
    lm: LanguageModel, workloads: Mapping[str, Pairs], times: pd.DataFrame
) -> tuple[float, pd.DataFrame]:
    """The machine's best rate in GFLOP/s, and our repeats with their `share_of_peak`."""
    with _process() as process:
        peak = process.submit(_peak_rate, lm.device, lm.dtype).result()
    ours = times[times["condition"] == OURS]
    needed = ours["workload"].map({name: _flop(lm, pairs) for name, pairs in workloads.items()})
    return peak / 1e9, ours.assign(share_of_peak=needed / ours["seconds"] / peak)


def _flop(lm: LanguageModel, pairs: Pairs) -> float:
    """Of a dense model's matrix products, for each distinct token once: no padding or masking."""
    import torch
    from transformers import AutoModelForCausalLM
    from transformers.pytorch_utils import Conv1D

    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(lm.config)
    layers = (m for m in model.modules() if isinstance(m, torch.nn.Linear | Conv1D))
    head = model.get_output_embeddings().weight.numel()
    body = sum(layer.weight.numel() for layer in layers) - head
    config, tree = lm.config.get_text_config(), PrefixTree.of(lm.requests(pairs))
    heads = config.num_attention_heads
    width = heads * (getattr(config, "head_dim", None) or config.hidden_size // heads)
    attention = 2 * config.num_hidden_layers * width * int((tree.depths + 1).sum())
    scored = len(np.unique(np.concatenate(tree.predictors)))
    return 2.0 * (body * len(tree.tokens) + head * scored + attention)


def _peak_rate(device: str, dtype: str) -> float:
    """The fastest of many large square products, by torch's kernel or by ours."""
    import torch

    from longtalk.lm.kernels import linear, tune_memory

    tune_memory()
    size, best = 2048 if device == "cpu" else 8192, np.inf
    a, b = torch.randn(2, size, size, device=device, dtype=getattr(torch, dtype))
    with torch.inference_mode():
        for product in [linear, torch.nn.functional.linear] * 10:
            start = time.perf_counter()
            float(product(a, b)[0, 0])  # waits for a GPU
            best = min(best, time.perf_counter() - start)
    return 2 * size**3 / best


Timer = Callable[[Pairs, int], dict[str, Any]]


def _best_size(timer: Timer, pairs: Pairs, sizes: Sequence[int]) -> dict[str, Any]:
    """A process's peak only grows, so in this order each size's peak is its own."""
    smallest, *others = sorted(sizes)
    best = timer(pairs, smallest)
    for size in others:
        if (found := timer(pairs, size))["seconds"] > best["seconds"]:
            break
        best = found
    return best


def _process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


@contextmanager
def _timer(lm: LanguageModel, contender: str) -> Iterator[Timer]:
    model = contender, lm.checkpoint.source, lm.checkpoint.pin.get("revision"), lm.device, lm.dtype
    with _process() as process:
        yield lambda pairs, size: process.submit(_time, model, pairs, size).result()


@cache
def _opened(contender: str, name: str, revision: str | None, device: str, dtype: str) -> Sized:
    from longtalk.lm.kernels import tune_memory

    tune_memory()  # the peers too, so that all have one environment
    options: dict[str, Any] = {"device": device, "dtype": dtype, "cache": False, "scheduler": ""}
    return CONTENDERS[contender](LanguageModel(name, revision=revision, **options))


def _time(model: tuple[Any, ...], pairs: Pairs, size: int) -> dict[str, Any]:
    import resource

    import torch

    score = _opened(*model)(size)
    score([("The weights load", " now")])
    start = time.perf_counter()
    scores = np.array(score(pairs))
    seconds = time.perf_counter() - start
    if torch.cuda.is_initialized():
        peak = torch.cuda.max_memory_allocated()
    else:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        peak *= 1 if sys.platform == "darwin" else 1024
    return {"batch_size": size, "seconds": seconds, "peak_gb": peak / 1e9, "scores": scores}
