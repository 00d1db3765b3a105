"""Attention over a prefix tree, plugged into a model through transformers' attention interface.

The tree is fed in passes. Between them only the keys and values of the path to the next node are
kept, so memory depends on the longest request and not on how many there are.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor
from transformers import AttentionInterface, PreTrainedModel

from longtalk.lm.engine.devices import Numbers, accelerated, running, send
from longtalk.lm.engine.kernels import linear
from longtalk.lm.engine.tree import ancestors, visibility

NAME = "longtalk_tree"
# Nodes attend in blocks, each over its own ancestors, so that no mask spans the tree. A CPU's
# blocks fit its cache, and a GPU wants few large calls.
CPU_BLOCK, GPU_BLOCK = 128, 2048
Block = tuple[slice | Tensor, Tensor]
"""The nodes that a block may attend to, and what to add to the scores of the last of those."""


@dataclass
class Path:
    """Each layer's keys and values for the ancestors of the next node."""

    length: int = 0
    layers: list[tuple[Tensor, Tensor]] = field(default_factory=list)


class Pass:
    """One forward pass over consecutive nodes. It leaves `before` whole, so it can be retried.

    `after` is the path to the next node, and `ends` are those that end in each of the `leaves`.
    """

    def __init__(
        self, before: Path, depths: np.ndarray, next_depth: int, leaves: Iterable[int] = ()
    ) -> None:
        self._before = before
        self._depths = np.concatenate([np.arange(before.length, dtype=depths.dtype), depths])
        kept = [ancestors(self._depths, next_depth)]
        kept += [ancestors(self._depths[: before.length + i + 1], depths[i] + 1) for i in leaves]
        self.after, *self.ends = (Path(len(nodes)) for nodes in kept)
        self._kept = cache(partial(send, np.concatenate(kept)))  # once for each device
        self.plans: dict[tuple[int | None, torch.device], list[Block]] = {}
        """By the sliding window and the device of the layers that have attended."""

    def attend(
        self, query: Tensor, key: Tensor, value: Tensor, window: int | None, softcap: float | None
    ) -> Tensor:
        """Tensors are (heads, nodes, size), and the result is (nodes, heads, size)."""
        if self._before.length:
            old_key, old_value = self._before.layers[len(self.after.layers)]
            key, value = torch.cat([old_key, key], 1), torch.cat([old_value, value], 1)
        paths = [self.after, *self.ends]
        lengths = [path.length for path in paths]
        parts = (_take(x, self._kept(x.device)).split(lengths, 1) for x in (key, value))
        for path, keys, values in zip(paths, *parts, strict=True):
            path.layers.append((keys, values))

        size = GPU_BLOCK if accelerated(query.device) else CPU_BLOCK
        if (kind := (window, query.device)) not in self.plans:
            self.plans[kind] = list(self._plan(size, window, query))
        outputs = [
            _attend_block(block, _take(key, seen), _take(value, seen), mask, softcap)
            for block, (seen, mask) in zip(query.split(size, 1), self.plans[kind], strict=True)
        ]
        return torch.cat([output.transpose(0, 1) for output in outputs])

    def _plan(self, size: int, window: int | None, like: Tensor) -> Iterator[Block]:
        for start in range(self._before.length, len(self._depths), size):
            block = np.arange(start, min(start + size, len(self._depths)))
            seen = np.concatenate([ancestors(self._depths[:start], self._depths[start]), block])
            depths = self._depths[seen]
            hidden = ~visibility(depths, len(block))
            if window:
                hidden |= self._depths[block, None] - depths >= window
            if not accelerated(like.device):  # A history that all can see needs no mask.
                hidden = hidden[:, min([*np.flatnonzero(hidden.any(0))[:1], len(seen) - 1]) :]
            # A slice saves copying a long history.
            unbroken = seen[-1] - seen[0] == len(seen) - 1
            nodes = slice(seen[0], seen[-1] + 1) if unbroken else send(seen, like.device)
            yield nodes, _as_mask(send(hidden, like.device, bool), like)


class Slots:
    """Stands in for a `Pass` whose nodes are the next token of each reply that is being written.

    Each reply's keys and values lie in a slot of `width` tokens, which the next one takes over.
    transformers' own cache would copy everything that it holds at each step.
    """

    def __init__(self, size: int, width: int) -> None:
        self.size, self._width = size, width
        self._lengths: list[int] = []
        self._stores: list[Tensor] = []  # each layer's keys, and then its values

    def add(self, path: Path) -> None:
        """Put a prompt in the next free slot."""
        states = [x for layer in path.layers for x in layer]
        if not self._stores:
            self._stores = [x.new_zeros(self.size, len(x), self._width, x.shape[2]) for x in states]
        for store, x in zip(self._stores, states, strict=True):
            store[len(self._lengths), :, : path.length] = x
        self._lengths.append(path.length)

    def free(self, slot: int) -> None:
        """The last reply moves into this slot, so that no other is copied."""
        length = self._lengths.pop()
        if slot < (last := len(self._lengths)):
            self._lengths[slot] = length
            for store in self._stores:
                store[slot, :, :length] = store[last, :, :length]

    def advance(self) -> list[int]:
        """Make room for one more token of each reply, and give those tokens' positions."""
        positions, self._lengths = self._lengths, [length + 1 for length in self._lengths]
        self._places = cache(partial(send, np.array([range(len(positions)), positions])))
        self._masks: dict[tuple[int | None, torch.device], Tensor] = {}
        self._unused = iter(self._stores)
        return positions

    def attend(
        self, query: Tensor, key: Tensor, value: Tensor, window: int | None, softcap: float | None
    ) -> Tensor:
        (rows, positions), length = self._places(query.device), max(self._lengths)
        if (kind := (window, query.device)) not in self._masks:
            ages = positions[:, None, None, None] - torch.arange(length, device=query.device)
            self._masks[kind] = _as_mask((ages < 0) | (ages >= (window or length)), query)
        keys, values = (next(self._unused)[: len(rows), :, :length] for _ in range(2))
        keys[rows, :, positions] = key.transpose(0, 1)
        values[rows, :, positions] = value.transpose(0, 1)
        grouped = query.transpose(0, 1).unflatten(1, (len(key), -1))  # by their key head
        return _attend_batch(grouped, keys, values, self._masks[kind], softcap).flatten(1, 2)


def _take(states: Tensor, nodes: slice | Tensor) -> Tensor:
    return states[:, nodes] if isinstance(nodes, slice) else states.index_select(1, nodes)


def _as_mask(hidden: Tensor, like: Tensor) -> Tensor:
    """What to add to the scores. Torch would convert a mask of booleans anew for each layer."""
    return like.new_zeros(hidden.shape).masked_fill_(hidden, -torch.inf)


def _attend_block(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor, softcap: float | None
) -> Tensor:
    if accelerated(query.device):
        key, value = (x.repeat_interleave(len(query) // len(x), 0) for x in (key, value))
        return _attend_batch(query[None], key[None], value[None], mask, softcap)[0]
    # On a CPU, two products through `linear` are up to twice as fast as the fused kernel.
    heads = zip(query.unflatten(0, (len(key), -1)), key, value, strict=True)
    return torch.cat(
        [
            linear(_softmax(linear(q, k.contiguous()), mask, softcap), v.contiguous().T)
            for q, k, v in heads
        ]
    )


def _attend_batch(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor, softcap: float | None
) -> Tensor:
    """Tensors are (batch, heads, rows, size). The fused kernel cannot cap its scores."""
    if accelerated(query.device) and not softcap:
        return torch.nn.functional.scaled_dot_product_attention(query, key, value, mask, scale=1)
    return _softmax(query @ key.mT, mask, softcap) @ value


def _softmax(scores: Tensor, mask: Tensor, softcap: float | None) -> Tensor:
    if softcap:
        scores = torch.tanh(scores / softcap) * softcap
    scores[..., -mask.shape[-1] :] += mask
    return scores.softmax(-1, dtype=torch.float32).to(scores.dtype)


def _forward(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    tree_pass: Pass | Slots,
    scaling: float | None = None,
    sliding_window: int | None = None,
    softcap: float | None = None,
    **others: object,
) -> tuple[Tensor, None]:
    if others.get("s_aux") is not None or others.get("position_bias") is not None:
        raise NotImplementedError("attention sinks and position biases")
    scaled = query[0] * (query.shape[-1] ** -0.5 if scaling is None else scaling)
    return tree_pass.attend(scaled, key[0], value[0], sliding_window, softcap)[None], None


AttentionInterface.register(NAME, _forward)


def feed(
    model: PreTrainedModel,
    tree_pass: Pass | Slots,
    tokens: Numbers,
    positions: Numbers,
    wanted: Numbers,
) -> Tensor:
    """The logits at the `wanted` of these tokens, which attend as `tree_pass` has it."""
    ids, places, kept = (send(values, model.device) for values in (tokens, positions, wanted))
    # On several GPUs a tensor would be moved to the first, though it picks from the last.
    picked = np.array(wanted, np.int64) if hasattr(model, "hf_device_map") else kept
    usual = model.config._attn_implementation
    model.config._attn_implementation = NAME
    try:
        with running(model):
            logits = model(
                ids[None],
                position_ids=places[None],
                logits_to_keep=picked,
                use_cache=False,
                tree_pass=tree_pass,
            ).logits[0]
    finally:
        model.config._attn_implementation = usual
    if len(logits) != len(wanted):
        raise NotImplementedError("this model ignores logits_to_keep")
    return logits
