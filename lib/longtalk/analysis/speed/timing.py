"""The scorer's time and memory, beside its peers' and as the requests grow."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from longtalk.analysis.speed.contenders import OURS
from longtalk.analysis.speed.processes import Timer, timer_for
from longtalk.analysis.speed.workloads import Pairs
from longtalk.errors import LongtalkError, require_count
from longtalk.lm.engine.tree import PrefixTree
from longtalk.lm.model import LanguageModel

TOLERANCE = 5e-3
"""In nats for a whole reply, in float32. Libraries round their softmaxes differently."""
CLEARLY_SLOWER = 1.1


def race(
    lm: LanguageModel,
    workloads: Mapping[str, Pairs],
    sizes: Mapping[str, Sequence[int]],
    repeats: int,
    logits_gb: float = 1.0,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The batch sizes tried for each contender in `sizes`, and its repeats at the best of them.

    Sizes are tried from the smallest until one is clearly slower, or a peer's batch would hold over
    `logits_gb` of logits. The repeats come after that, and the contenders take turns, so that a
    drift in the machine's speed falls on all alike.
    """
    require_count("repeats", repeats)
    search, rows = [], []
    for workload, pairs in tqdm(workloads.items(), "Timing", unit="workload", leave=False):
        with ExitStack() as stack:
            timers = {name: stack.enter_context(timer_for(lm, name)) for name in sizes}
            most = dict.fromkeys(sizes, largest_batch(lm, pairs, logits_gb)) | {OURS: np.inf}
            best = {}
            for name, timer in timers.items():
                tried = try_sizes(timer, pairs, sizes[name], most[name])
                search += [{"workload": workload, "condition": name} | own for own in tried]
                best[name] = min(tried, key=lambda own: own["seconds"])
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
    return pd.DataFrame(search).drop(columns="scores"), pd.DataFrame(rows).drop(columns="scores")


def sharing(lm: LanguageModel, workloads: Mapping[str, Pairs]) -> pd.DataFrame:
    """The tokens that plain passes read, over those in the tree: a gain that any machine gets."""
    rows = []
    for workload, pairs in workloads.items():
        requests = lm.requests(pairs)
        plain, tree = sum(len(own.ids) - 1 for own in requests), len(PrefixTree.of(requests).tokens)
        rows.append({"workload": workload, "plain": plain, "tree": tree, "ratio": plain / tree})
    return pd.DataFrame(rows)


def scaling(lm: LanguageModel, pairs: Pairs, repeats: int) -> pd.DataFrame:
    """The scorer on a tenth of the pairs, and then on all."""
    rows = []
    with timer_for(lm, OURS) as timer:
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
    """Our repeats, each with the time of that round's fastest peer over its own as `speed_up`."""
    ours, keys = times["condition"] == OURS, ["workload", "repeat"]
    paired = times[ours].join(times[~ours].groupby(keys)["seconds"].min().rename("peer"), on=keys)
    return paired.assign(speed_up=paired["peer"] / paired["seconds"])


def largest_batch(lm: LanguageModel, pairs: Pairs, logits_gb: float) -> float:
    """The peers keep every position's logits, a few times over, which can exhaust a machine."""
    longest = PrefixTree.of(lm.requests(pairs)).depths.max() + 1
    return float(1e9 * logits_gb / (4 * longest * lm.config.get_text_config().vocab_size))


def try_sizes(
    timer: Timer, pairs: Pairs, sizes: Sequence[int], most: float
) -> list[dict[str, Any]]:
    """A process's peak only grows, so in this order each size's peak is its own."""
    smallest, *others = sorted(sizes)
    tried = [timer(pairs, smallest)]
    for size in (size for size in others if size <= most):
        tried.append(timer(pairs, size))
        if tried[-1]["seconds"] > CLEARLY_SLOWER * min(own["seconds"] for own in tried):
            break
    return tried
