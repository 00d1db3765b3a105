"""Per-token log-probabilities of replies: over a prefix tree, or by plain passes."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from transformers import PreTrainedModel

from longtalk.bars import tqdm
from longtalk.errors import warn
from longtalk.lm.engine import attention, llama
from longtalk.lm.engine.attention import Pass
from longtalk.lm.engine.devices import is_out_of_memory, running, send, smaller_batch, tolerance
from longtalk.lm.engine.kernels import lanes_for, return_free_memory, side_by_side
from longtalk.lm.engine.tree import PrefixTree, Request

Batches = Iterator[dict[int, np.ndarray]]
"""Results as they are finished, by the index of their request."""
# Any other kind of layer, such as one that compresses runs of keys, may count padding as places.
_BLIND_TO_PADDING = {
    *("full_attention", "sliding_attention", "chunked_attention"),
    *("linear_attention", "conv", "hybrid", "hybrid_sliding", "moe", "mlp"),
}
# Past these, Llama 4 scales its queries, and DeepSeek-V3.2 and Doge pick their keys, by the row.
_THRESHOLDS = ("attention_chunk_size", "floor_scale", "index_topk", "keep_window_size")
# Logits are made for so many tokens at a time. Past 32 MB, each tensor would get fresh pages.
LOGIT_ROWS = 160
TIDY_TOKENS = 8192
"""Free memory is returned after so many, which is too seldom to cost time."""
_progress = partial(tqdm, desc="Scoring", unit="token", unit_scale=True, delay=2, leave=False)


def score_shared(model: PreTrainedModel, requests: Sequence[Request], batch_tokens: int) -> Batches:
    """Compute each distinct prefix once, and logits only where a reply's token is predicted.

    A pass has at most `batch_tokens` tokens, which halves when memory runs out.
    """
    tree = PrefixTree(requests)
    nodes, lasts = np.concatenate(tree.predictors), np.array([own[-1] for own in tree.predictors])
    targets = np.concatenate([ids[-scored:] for ids, scored in requests])
    logprobs = np.empty(len(nodes), dtype=np.float32)
    results = np.split(logprobs, np.cumsum([scored for _, scored in requests])[:-1])
    total, feed = len(tree.tokens), llama.logits if llama.applies(model) else attention.feed
    in_pieces = (on_cpu := model.device.type == "cpu") and feed is llama.logits
    lanes = lanes_for(total) if in_pieces else 1

    @torch.inference_mode()
    def score(current: Pass) -> Pass:
        due = current.has(nodes)
        wanted, rows = np.unique(nodes[due], return_inverse=True)
        if not in_pieces:
            logprobs[due] = _pick(current.run(model, wanted, feed), rows, targets[due])
            return current
        hidden = current.run(model, wanted, llama.hidden_states)
        for number, part in enumerate(hidden.split(LOGIT_ROWS)):
            own = rows // LOGIT_ROWS == number
            logprobs[due[own]] = _pick(
                model.lm_head(part), rows[own] % LOGIT_ROWS, targets[due[own]]
            )
        return current

    done = Pass(tree, None, 0)
    with _progress(total=total) as progress:
        while done.stop < total:
            size = done.even_size(batch_tokens, lanes)
            try:
                for done in side_by_side(score, done.following(size), lanes):  # noqa: B020
                    yield {int(index): results[index] for index in done.has(lasts)}
                    progress.update(done.stop - done.start)
                    if on_cpu and done.start // TIDY_TOKENS < done.stop // TIDY_TOKENS:
                        return_free_memory()
            except (RuntimeError, MemoryError) as error:
                batch_tokens = smaller_batch(size, error)


def score_batched(
    model: PreTrainedModel, requests: Sequence[Request], batch_tokens: int
) -> Batches:
    """Ordinary passes over requests of like length, at most `batch_tokens` or one at a time."""
    # Longest first, so that a lack of memory shows at once.
    waiting = sorted(range(len(requests)), key=lambda index: -len(requests[index].ids))
    limit = _padding_limit(model)
    with _progress(total=sum(len(ids) for ids, _ in requests)) as progress:
        while waiting:
            width = len(requests[waiting[0]].ids)
            batch = waiting[: max(1, batch_tokens // width) if width <= limit else 1]
            try:
                rows = _run_padded(model, [requests[index] for index in batch])
            except (RuntimeError, MemoryError) as error:
                batch_tokens = smaller_batch(len(batch), error) * width
                continue
            yield dict(zip(batch, rows, strict=True))
            progress.update(sum(len(requests[index].ids) for index in batch))
            del waiting[: len(batch)]


def score_plain(model: PreTrainedModel, requests: Sequence[Request]) -> list[np.ndarray]:
    """One ordinary forward pass per request: right for every model, and the yardstick."""
    return [_run_padded(model, [request])[0] for request in requests]


@torch.inference_mode()
def _run_padded(model: PreTrainedModel, requests: Sequence[Request]) -> list[np.ndarray]:
    rows = zip(reply_logits(model, requests), requests, strict=True)
    return [_pick(logits, np.arange(scored), ids[-scored:]) for logits, (ids, scored) in rows]


def reply_logits(model: PreTrainedModel, requests: Sequence[Request]) -> Iterator[torch.Tensor]:
    """For each request, the logits that predict its reply, from one ordinary pass.

    The padding follows each request, so a causal model needs no mask to be blind to it.
    """
    width = max(len(ids) for ids, _ in requests)
    inputs = np.stack([np.pad(ids[:-1], (0, width - len(ids))) for ids, _ in requests])
    # Counted from the end, a reply's place is the same however many logits the model keeps.
    places = [np.arange(len(ids) - scored, len(ids)) - width for ids, scored in requests]
    options = {}
    if "logits_to_keep" in inspect.signature(model.forward).parameters:
        options["logits_to_keep"] = -int(min(own[0] for own in places))
    with running(model):
        logits = model(send(inputs, model.device), use_cache=False, **options).logits
    return (row[send(own, row.device)] for row, own in zip(logits, places, strict=True))


def _pick(logits: torch.Tensor, rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
    row, target = send(np.stack([rows, targets]), logits.device)
    logits = logits.float()
    reused = logits if logits.is_cpu else None
    return torch.log_softmax(logits, -1, out=reused)[row, target].cpu().numpy()


def can_share(model: PreTrainedModel) -> bool:
    """Whether the tree gives this model's own results. If not, a warning says why."""
    try:
        obstacle = _obstacle(model)
    except Exception as error:  # whatever this model does not support, plain passes will
        if is_out_of_memory(error):  # which says nothing about the model, and plain ones need more
            smaller_batch(1, error)
        obstacle = f"a trial of the prefix tree failed with {error!r:.200}"
    if obstacle:
        warn(
            f"This {model.config.model_type} model cannot share prefixes, as {obstacle}. It takes "
            "plain passes, which are as exact, but slower where requests begin alike."
        )
    return not obstacle


@torch.inference_mode()
def _obstacle(model: PreTrainedModel) -> str | None:
    """The configuration rules out what would differ only on long inputs; a trial does the rest."""
    config = model.config.get_text_config()
    kinds = set(getattr(config, "layer_types", None) or ())
    if not model.is_backend_compatible() or not kinds <= {"full_attention", "sliding_attention"}:
        return "it is recurrent, or its attention cannot be replaced"
    rope = str(getattr(config, "rope_parameters", ""))
    if "dynamic" in rope or "longrope" in rope or _padding_limit(model) < np.inf:
        return "its attention depends on the length of the whole pass"
    stem = np.random.default_rng(0).integers(config.vocab_size, size=18, dtype=np.int32)
    trial = [Request(np.concatenate([stem[:3], stem[i : i + 5]]), 4) for i in (3, 8, 13)]
    first = Pass(PrefixTree(trial), None, 1)
    first.run(model, first.nodes)
    slides = "sliding_attention" in kinds if kinds else bool(getattr(config, "sliding_window", 0))
    slid = any(window for window, _ in first.plans)
    if len(first.states) != 2 * config.num_hidden_layers or slides != slid:
        return "its layers do not attend as its configuration says"
    shared = {i: row for batch in score_shared(model, trial, 9) for i, row in batch.items()}
    gaps = [shared[index] - plain for index, plain in enumerate(score_plain(model, trial))]
    return None if np.abs(gaps).max() <= tolerance(model) else "a trial gave other scores"


def _padding_limit(model: PreTrainedModel) -> float:
    """The length past which a row's results may depend on its padding, which no trial reaches."""
    config = model.config.get_text_config()
    kinds = set(getattr(config, "layer_types", None) or ()) - _BLIND_TO_PADDING
    if kinds and not (kinds == {"indexed_attention"} and getattr(config, "index_topk", None)):
        return 0
    limits = [rope_switch(model), *(getattr(config, name, None) for name in _THRESHOLDS)]
    return min(filter(None, limits), default=np.inf)


def rope_switch(model: PreTrainedModel) -> int:
    """The length past which a model such as Phi-3 gives a whole batch other rotations, or 0."""
    rope = getattr(model.config.get_text_config(), "rope_parameters", None) or {}
    return rope["original_max_position_embeddings"] if rope.get("rope_type") == "longrope" else 0


def report_rounding(
    model: PreTrainedModel, name: str, dtype: str, requests: Sequence[Request]
) -> None:
    """Warn by how much the shortest requests' losses differ from those in float32 arithmetic."""
    trial = sorted(requests, key=lambda request: len(request.ids))[:8]
    try:
        error = np.mean([abs(row.mean()) for row in rounding_errors(model, trial)])
        size = f"by {error:.4f} nats per token, on average over {len(trial)} replies"
    except RuntimeError:  # most often for lack of memory
        size = "by an amount that could not be measured"
    warn(
        f"{name} scores in {dtype}, which shifts a reply's loss {size}. That noise inflates "
        "pi_oracle and blurs rankings; dtype='float32' avoids it."
    )


def rounding_errors(model: PreTrainedModel, requests: Sequence[Request]) -> list[np.ndarray]:
    """How far each token's score is from that in float32 arithmetic."""
    rounded = score_plain(model, requests)
    with _InFloat32(), patch.object(model, "uses_tf32", False, create=True):
        return [a - b for a, b in zip(rounded, score_plain(model, requests), strict=True)]


class _InFloat32(TorchFunctionMode):
    """Widens a weight only for the call that reads it, so the model need not fit twice."""

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Any = (), kwargs: Any = None
    ) -> Any:
        def widen(x: object) -> object:
            return x.float() if isinstance(x, torch.Tensor) and x.is_floating_point() else x

        return func(*map(widen, args), **{key: widen(x) for key, x in (kwargs or {}).items()})
