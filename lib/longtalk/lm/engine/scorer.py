"""Per-token log-probabilities of replies: over a prefix tree, or by one plain pass each."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np
import torch
from transformers import PreTrainedModel

from longtalk.bars import tqdm
from longtalk.errors import warn
from longtalk.lm.engine.attention import Pass, Path, feed
from longtalk.lm.engine.devices import (
    accelerated,
    is_out_of_memory,
    running,
    send,
    smaller_batch,
    tolerance,
)
from longtalk.lm.engine.kernels import packed_weights
from longtalk.lm.engine.tree import PrefixTree, Request

Batches = Iterator[dict[int, np.ndarray]]
"""Results as they are finished, by the index of their request."""
LOGITS_AT_ONCE = 1 << 26
"""How many an accelerator normalises in one call: 512 rows of a vocabulary of 128K."""
# Any other kind of layer, such as one that compresses runs of keys, may count padding as places.
_BLIND_TO_PADDING = {
    *("full_attention", "sliding_attention", "chunked_attention"),
    *("linear_attention", "conv", "hybrid", "hybrid_sliding", "moe", "mlp"),
}


def score_shared(model: PreTrainedModel, requests: Sequence[Request], batch_tokens: int) -> Batches:
    """Compute each distinct prefix once, and logits only where a reply's token is predicted.

    A pass has at most `batch_tokens` tokens, which halves when memory runs out.
    """
    tree = PrefixTree.of(requests)
    nodes = np.concatenate(tree.predictors)
    targets = np.concatenate([request.ids[-request.scored :] for request in requests])
    logprobs = np.empty(len(nodes), dtype=np.float32)
    results = np.split(logprobs, np.cumsum([request.scored for request in requests])[:-1])
    lasts = np.array([own[-1] for own in tree.predictors])
    by_node, by_last = np.argsort(nodes, kind="stable"), np.argsort(lasts, kind="stable")

    path, start, size = Path(), 0, len(tree.tokens)
    with _progress(size) as progress, packed_weights(model):
        while start < size:
            stop = min(start + batch_tokens, size)
            due = by_node[slice(*nodes.searchsorted([start, stop], sorter=by_node))]
            try:
                logprobs[due], done = _run(model, tree, path, start, stop, nodes[due], targets[due])
            except (RuntimeError, MemoryError) as error:
                batch_tokens = smaller_batch(stop - start, error)
                continue
            finished = by_last[slice(*lasts.searchsorted([start, stop], sorter=by_last))]
            yield {int(index): results[index] for index in finished}
            progress.update(stop - start)
            path, start = done.after, stop


def score_plain(model: PreTrainedModel, requests: Sequence[Request]) -> list[np.ndarray]:
    """One ordinary forward pass per request: right for every model, and the yardstick."""
    return [_run_padded(model, [request])[0] for request in requests]


def score_batched(
    model: PreTrainedModel, requests: Sequence[Request], batch_tokens: int
) -> Batches:
    """Ordinary passes over requests of like length, at most `batch_tokens` or one at a time."""
    # Longest first, so that a lack of memory shows at once.
    order = sorted(range(len(requests)), key=lambda index: -len(requests[index].ids))
    start, limit = 0, padding_limit(model)
    with _progress(sum(len(request.ids) - 1 for request in requests)) as progress:
        while start < len(order):
            width = len(requests[order[start]].ids) - 1
            most = max(1, batch_tokens // width) if width <= limit else 1
            # A request less than half as long as the first would be mostly padding.
            batch = [i for i in order[start : start + most] if 2 * len(requests[i].ids) > width]
            try:
                rows = _run_padded(model, [requests[index] for index in batch])
            except (RuntimeError, MemoryError) as error:
                batch_tokens = smaller_batch(len(batch), error) * width
                continue
            yield dict(zip(batch, rows, strict=True))
            progress.update(sum(len(requests[index].ids) - 1 for index in batch))
            start += len(batch)


@torch.inference_mode()
def _run_padded(model: PreTrainedModel, requests: Sequence[Request]) -> list[np.ndarray]:
    """The padding follows each request, so a causal model needs no mask to be blind to it."""
    width = max(len(ids) for ids, _ in requests) - 1
    inputs = np.stack([np.pad(ids[:-1], (0, width + 1 - len(ids))) for ids, _ in requests])
    options = {}
    if "logits_to_keep" in inspect.signature(model.forward).parameters:
        options["logits_to_keep"] = width - min(len(ids) - 1 - n for ids, n in requests)
    with running(model):
        logits = model(send(inputs, model.device), use_cache=False, **options).logits
    # Only the replies' positions are worth normalising.
    ends = [logits.shape[1] - width + len(ids) - 1 for ids, _ in requests]
    rows = zip(logits, ends, requests, strict=True)
    logits = torch.cat([row[end - n : end] for row, end, (_, n) in rows])
    targets = np.concatenate([ids[-n:] for ids, n in requests])
    logprobs = _pick(logits, np.arange(len(targets)), targets)
    return np.split(logprobs, np.cumsum([n for _, n in requests])[:-1])


def can_share(model: PreTrainedModel) -> bool:
    """Whether the tree gives this model's own results. If not, a warning says why."""
    try:
        obstacle = _obstacle(model)
    except Exception as error:  # whatever this model does not support, plain passes will
        if is_out_of_memory(error):  # which says nothing about the model, and plain ones need more
            smaller_batch(1, error)
        cause = str(error).partition("\n")[0]
        obstacle = f"a trial of the prefix tree failed ({type(error).__name__}: {cause})"
    if obstacle:
        warn(
            f"This {model.config.model_type} model cannot share prefixes, as {obstacle}. It takes "
            "plain batches, which are as exact, but slower where requests begin alike."
        )
    return not obstacle


def _obstacle(model: PreTrainedModel) -> str | None:
    """The configuration rules out what would differ only on long inputs; a trial does the rest."""
    config = model.config.get_text_config()
    kinds = set(getattr(config, "layer_types", None) or ())
    rope = str(getattr(config, "rope_parameters", ""))
    if not model.is_backend_compatible():
        return "it is recurrent, or its attention cannot be replaced"
    if not kinds <= {"full_attention", "sliding_attention"}:
        return f"its layers are of the kinds {', '.join(sorted(kinds))}"
    if "dynamic" in rope or "longrope" in rope or padding_limit(model) < float("inf"):
        return "its attention depends on the length of the whole pass"
    slides = "sliding_attention" in kinds if kinds else bool(getattr(config, "sliding_window", 0))

    stem = np.random.default_rng(0).integers(config.vocab_size, size=18, dtype=np.int32)
    trial = [Request(np.concatenate([stem[:3], stem[i : i + 5]]), 4) for i in (3, 8, 13)]
    _, first = _run(model, PrefixTree.of(trial), Path(), 0, 1, stem[:0], stem[:0])
    slid = any(window for window, _ in first.plans)
    if len(first.after.layers) != config.num_hidden_layers or slides != slid:
        return "its layers do not attend as its configuration says"
    shared = {i: row for batch in score_shared(model, trial, 9) for i, row in batch.items()}
    gaps = [shared[index] - plain for index, plain in enumerate(score_plain(model, trial))]
    agree = np.abs(gaps).max() <= tolerance(model)
    return None if agree else "the prefix tree gave other scores in a trial"


def padding_limit(model: PreTrainedModel) -> float:
    """The length past which a row's results may depend on its padding, which no trial reaches."""
    config = model.config.get_text_config()
    kinds = set(getattr(config, "layer_types", None) or ()) - _BLIND_TO_PADDING
    if kinds and not (kinds == {"indexed_attention"} and getattr(config, "index_topk", None)):
        return 0
    # Past these, Llama 4 scales its queries, and DeepSeek-V3.2 and Doge pick their keys, by the row
    # as a whole.
    names = ("attention_chunk_size", "floor_scale", "index_topk", "keep_window_size")
    limits = [rope_switch(model), *(getattr(config, name, None) for name in names)]
    return min((limit - 1 for limit in limits if limit), default=float("inf"))


def rope_switch(model: PreTrainedModel) -> int | None:
    """The length past which a model such as Phi-3 gives a whole batch other rotary frequencies."""
    rope = getattr(model.config.get_text_config(), "rope_parameters", None) or {}
    return rope["original_max_position_embeddings"] if rope.get("rope_type") == "longrope" else None


@torch.inference_mode()
def _run(
    model: PreTrainedModel,
    tree: PrefixTree,
    path: Path,
    start: int,
    stop: int,
    nodes: np.ndarray,
    targets: np.ndarray,
) -> tuple[np.ndarray, Pass]:
    """Feed the nodes from `start` to `stop`, and read each target's log-probability at its node."""
    tree_pass = Pass(path, tree.depths[start:stop], tree.depth(stop))
    positions, rows = np.unique(nodes - start, return_inverse=True)
    logits = feed(model, tree_pass, tree.tokens[start:stop], tree.depths[start:stop], positions)
    return _pick(logits, rows, targets), tree_pass


def _pick(logits: torch.Tensor, rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
    # Some rows at a time, or a second copy of the logits would be the largest thing in memory.
    # The totals are log_softmax's own: logsumexp rounds otherwise, by up to 1e-3 over a long reply.
    parts = logits.split(LOGITS_AT_ONCE // logits.shape[1] if accelerated(logits.device) else 8)
    totals = torch.cat(
        [x.amax(-1) - x.log_softmax(-1, dtype=torch.float32).amax(-1) for x in parts]
    )
    row, target = send(np.stack([rows, targets]), logits.device)
    return (logits[row, target].float() - totals[row]).cpu().numpy()


def _progress(tokens: int) -> tqdm:
    return tqdm(total=tokens, desc="Scoring", unit="token", unit_scale=True, delay=2, leave=False)


def report_rounding(
    model: PreTrainedModel, name: str, dtype: str, requests: Sequence[Request]
) -> None:
    """Warn by how much the shortest requests' losses differ from those in float32 arithmetic."""
    trial = sorted(requests, key=lambda request: len(request.ids))[:8]
    try:
        error = np.mean([abs(row.mean()) for row in rounding_errors(model, trial)])
        size = f"by {error:.4f} nats per token, on average over {len(trial)} replies"
    except RuntimeError:  # no memory, or a layer that reads another's weights
        size = "by an amount that could not be measured"
    warn(
        f"{name} scores in {dtype}, which shifts a reply's loss {size}. That noise inflates "
        "pi_oracle and blurs rankings; dtype='float32' avoids it."
    )


def rounding_errors(model: PreTrainedModel, requests: Sequence[Request]) -> list[np.ndarray]:
    """How far each token's score is from that in float32 arithmetic.

    Each module's weights are widened only while it runs, so the model need not fit twice.
    """
    rounded, stored = score_plain(model, requests), {p: p.data for p in model.parameters()}

    def widen(module: torch.nn.Module, *_: object) -> None:
        for parameter in module.parameters(recurse=False):
            if parameter.is_floating_point():  # the others are packed 4-bit weights
                parameter.data = stored[parameter].float()

    def restore(module: torch.nn.Module, *_: object) -> None:
        for parameter in module.parameters(recurse=False):
            parameter.data = stored[parameter]

    with ExitStack() as stack:
        stack.enter_context(patch.object(model, "uses_tf32", False, create=True))
        for module in model.modules():
            stack.enter_context(module.register_forward_pre_hook(widen))
            stack.enter_context(module.register_forward_hook(restore, always_call=True))
        return [a - b for a, b in zip(rounded, score_plain(model, requests), strict=True)]
