"""Attention over a prefix tree, plugged into a model through transformers' attention interface."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from math import ceil
from threading import Condition

import numpy as np
import torch
from torch import Tensor
from transformers import AttentionInterface, PreTrainedModel

from longtalk.lm.engine.devices import Numbers, running, send
from longtalk.lm.engine.kernels import (
    FEW_ROWS,
    TILE,
    linear,
    small_products,
    uses_fbgemm,
    uses_onednn,
)
from longtalk.lm.engine.tree import PrefixTree

NAME = "longtalk_tree"
# Nodes attend in blocks, each over its own ancestors, so that no mask spans the tree. One block
# fits a CPU's cache, and a GPU takes many in a call.
BLOCK, CPU_BLOCKS, GPU_BLOCKS = 128, 1, 64
Feed = Callable[[PreTrainedModel, "Pass | Slots", Numbers, Numbers, Numbers], Tensor]


def feed(
    model: PreTrainedModel,
    own: "Pass | Slots",
    tokens: Numbers,
    positions: Numbers,
    wanted: Numbers,
) -> Tensor:
    """The logits at the `wanted` of these tokens, which attend as their `own` pass has it."""
    ids, places = send(tokens, model.device)[None], send(positions, model.device)[None]
    # On several GPUs a tensor would be moved to the first, though it picks from the last.
    kept = np.array(wanted) if hasattr(model, "hf_device_map") else send(wanted, model.device)
    usual, model.config._attn_implementation = model.config._attn_implementation, NAME
    try:
        with running(model):
            out = model(ids, position_ids=places, logits_to_keep=kept, use_cache=False, feeder=own)
    finally:
        model.config._attn_implementation = usual
    return out.logits[0]


class Pass:
    """A forward pass over the next `size` nodes. It leaves `before` whole, so it can be retried.

    Only these nodes' ancestors are taken over, so memory depends on the longest request alone.
    It may run while `before` does, as each layer waits for that one's keys and values.
    """

    def __init__(self, tree: PrefixTree, before: "Pass | None", size: int) -> None:
        self.tree, self.start = tree, before.stop if before else 0
        self.stop: int = min(self.start + size, len(tree.tokens))
        earlier = before.nodes if before else np.arange(0)
        ancestors = np.flatnonzero(tree.sees(self.start, earlier))
        self.nodes: np.ndarray = np.append(earlier[ancestors], np.arange(self.start, self.stop))
        self.states: list[Tensor] = []
        """Each layer's keys for the `nodes`, and then its values."""
        self.plans: dict[tuple[int | None, torch.device], list[tuple[Tensor, Tensor]]] = {}
        """By the sliding window and the device of the layers that have attended."""
        self._before = before if len(ancestors) else None
        self._advanced, self._ended = Condition(), False
        self._ancestors = cache(partial(send, ancestors))  # once for each device

    def even_size(self, most: int, lanes: int) -> int:
        """The size of the following passes that gives all lanes as much to do."""
        left = len(self.tree.tokens) - self.stop
        return ceil(left / (lanes * ceil(left / (lanes * most))))

    def following(self, size: int) -> Iterator["Pass"]:
        last = self
        while last.stop < len(self.tree.tokens):
            yield (last := Pass(self.tree, last, size))

    def has(self, nodes: np.ndarray) -> np.ndarray:
        """The indices of those nodes that this pass feeds."""
        return np.flatnonzero((self.start <= nodes) & (nodes < self.stop))

    def run(self, model: PreTrainedModel, wanted: np.ndarray, feed: Feed = feed) -> Tensor:
        """The logits, or what else `feed` gives, at the `wanted` nodes."""
        tokens, depths = (x[self.start : self.stop] for x in (self.tree.tokens, self.tree.depths))
        try:
            return feed(model, self, tokens, depths, wanted - self.start)
        finally:  # Even after a failure, the next pass must not wait for ever.
            with self._advanced:
                self._before, self._ended = None, True
                self._advanced.notify_all()

    def _layer_states(self, first: int) -> list[Tensor]:
        """A layer's keys and values, as soon as this pass has them."""
        with self._advanced:
            self._advanced.wait_for(lambda: self._ended or len(self.states) > first)
        return [self.states[first], self.states[first + 1]]

    def attend(
        self, query: Tensor, key: Tensor, value: Tensor, window: int | None, softcap: float | None
    ) -> Tensor:
        """Tensors are (heads, nodes, size), and the result is (nodes, heads, size)."""
        if self._before:
            earlier = self._before._layer_states(len(self.states))
            key, value = (
                torch.cat([old.index_select(1, self._ancestors(new.device)), new], 1)
                for old, new in zip(earlier, (key, value), strict=True)
            )
        with self._advanced:
            self.states += [key, value]
            self._advanced.notify_all()
        size = BLOCK * (CPU_BLOCKS if query.is_cpu else GPU_BLOCKS)
        if (kind := (window, query.device)) not in self.plans:
            calls = np.split(np.arange(self.start, self.stop), range(size, query.shape[1], size))
            self.plans[kind] = [self._plan(nodes, window, query) for nodes in calls]
        outputs = [
            _attend_blocks(q, key.index_select(1, at), value.index_select(1, at), mask, softcap)
            for q, (at, mask) in zip(query.split(size, 1), self.plans[kind], strict=True)
        ]
        return torch.cat(outputs)

    def _plan(self, nodes: np.ndarray, window: int | None, like: Tensor) -> tuple[Tensor, Tensor]:
        """The places of what each block of these nodes attends to, end to end, and the masks."""
        tree, size = self.tree, min(BLOCK, len(nodes))
        blocks = np.pad(nodes, (0, -len(nodes) % size), "edge").reshape(-1, size)
        seen = (self.nodes <= blocks[:, -1:]) & (blocks[:, :1] < tree.ends[self.nodes])
        if window:
            seen &= tree.depths[blocks].min(1)[:, None] - tree.depths[self.nodes] < window
        width = -(-seen.sum(1).max() // 16) * 16  # oneDNN compiles a kernel for each new shape.
        places = np.full((len(blocks), width), -1)
        places[np.arange(width) < seen.sum(1)[:, None]] = seen.nonzero()[1]
        keys = self.nodes[places]
        # The masks are `tree.sees`, worked out on the device. The padding has no descendants.
        node, depth = send(np.stack([blocks, tree.depths[blocks]]), like.device)[
            :, :, None, :, None
        ]
        facts = np.stack([keys, tree.depths[keys], tree.ends[keys] * (places >= 0)])
        key, key_depth, end = send(facts, like.device)[:, :, None, None]
        hidden = (node < key) | (end <= node)
        if window:
            hidden |= depth - window >= key_depth
        return send(places.ravel().clip(0), like.device), _as_mask(hidden, like)


class Slots:
    """The keys and values of the replies that are being written, each in a slot of `width` tokens.

    transformers' own cache would copy all that it holds at each step, and takes in no new reply.
    """

    def __init__(self, size: int, width: int) -> None:
        self.size, self._width = size, -(-width // TILE) * TILE
        self._lengths: list[int] = []
        self._stores: list[Tensor] = []

    def add(self, read: Pass, leaves: np.ndarray) -> None:
        """Put the states of the prompts that end at these nodes in the next free slots."""
        if not self._stores:
            shapes = ((x, (self.size, len(x), self._width, x.shape[2])) for x in read.states)
            self._stores = [x.new_zeros(shape) for x, shape in shapes]
            self._tiled = self.size > FEW_ROWS and uses_fbgemm(read.states[0])
            if self._tiled:  # `small_products` reads the keys by their transpose.
                self._stores[::2] = [x.view(x.mT.shape).mT for x in self._stores[::2]]
        rows, places = read.tree.sees(leaves[:, None], read.nodes).nonzero()
        depths = read.tree.depths[read.nodes[places]]
        sent = cache(partial(send, np.stack([rows + len(self._lengths), depths, places])))
        for store, x in zip(self._stores, read.states, strict=True):
            slot, position, place = sent(x.device)
            store[slot, :, position] = x.transpose(0, 1)[place]
        self._lengths += np.bincount(rows).tolist()

    def free(self, slot: int) -> None:
        """The last reply moves into this slot, so that no other is copied."""
        self._lengths[slot] = self._lengths[-1]
        self._lengths.pop()
        for store in self._stores:
            store[slot] = store[len(self._lengths)]

    def run(self, model: PreTrainedModel, tokens: list[int], feed: Feed = feed) -> Tensor:
        """The logits after one more token of each reply."""
        inputs = np.array([tokens, self._lengths, range(len(tokens))])
        self._lengths = [length + 1 for length in self._lengths]
        return self._step(model, feed, inputs, max(self._lengths))

    def _step(self, model: PreTrainedModel, feed: Feed, inputs: Numbers, length: int) -> Tensor:
        """`inputs` are the tokens, their positions and their slots. None sees past `length`."""
        self._inputs, self._length = cache(partial(send, inputs)), length
        self._masks: dict[tuple[int | None, torch.device], Tensor] = {}
        self._unused = iter(self._stores)
        return feed(model, self, *inputs)

    def attend(
        self, query: Tensor, key: Tensor, value: Tensor, window: int | None, softcap: float | None
    ) -> Tensor:
        (_, positions, rows), length = self._inputs(query.device), self._length
        if (kind := (window, query.device)) not in self._masks:
            ages = positions[:, None, None, None] - torch.arange(length, device=query.device)
            self._masks[kind] = _as_mask((ages < 0) | (ages >= (window or length)), query)
        keys, values, mask = next(self._unused), next(self._unused), self._masks[kind]
        keys[rows, :, positions] = key.transpose(0, 1)
        values[rows, :, positions] = value.transpose(0, 1)
        grouped = query.transpose(0, 1).unflatten(1, (len(key), -1))  # by their key head
        if self._tiled and not softcap:
            weights = (small_products(grouped, keys.mT, length) + mask).softmax(-1)
            return small_products(weights, values, values.shape[-1]).flatten(1, 2)
        keys, values = keys[: len(rows), :, :length], values[: len(rows), :, :length]
        return _attend_batch(grouped, keys, values, mask, softcap).flatten(1, 2)


class GraphedSlots(Slots):
    """Slots whose step is a CUDA graph, since launching its kernels takes longer than they run.

    A graph's shapes are fixed, so every step takes all slots, at their whole width.
    """

    _graph: torch.cuda.CUDAGraph | None = None

    def _step(self, model: PreTrainedModel, feed: Feed, inputs: Numbers, length: int) -> Tensor:
        free = range(len(self._lengths), self.size)
        padding = np.array([[0] * len(free), [0] * len(free), free])
        sent = send(np.hstack([inputs, padding]), model.device)
        if not self._graph:
            self._graph, self._fixed = torch.cuda.CUDAGraph(), sent
            stream = _capture_stream(model.device)
            with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
                self._logits = super()._step(model, feed, self._fixed, self._width)
        self._fixed.copy_(sent)
        self._graph.replay()
        return self._logits[: free.start]


_capture_stream = cache(torch.cuda.Stream)  # cuBLAS keeps 32 MB for each stream that it meets.


def _as_mask(hidden: Tensor, like: Tensor) -> Tensor:
    """What to add to the scores. Torch would convert a mask of booleans anew for each layer."""
    return like.new_zeros(hidden.shape).masked_fill_(hidden, -torch.inf)


def _attend_blocks(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor, softcap: float | None
) -> Tensor:
    """From (heads, nodes, size) to (nodes, heads, size). `mask` is (blocks, 1, nodes, keys)."""
    if uses_onednn(query) and not softcap:  # Under a long history this beats the fused kernel.
        outputs = []
        for q, k, v in zip(query.unflatten(0, (len(key), -1)), key, value, strict=True):
            scores = linear(q, k).add_(mask[0, 0])
            outputs.append(linear(torch.softmax(scores, -1, out=scores), v.T).transpose(0, 1))
        return torch.cat(outputs, 1)
    key, value = (x.repeat_interleave(len(query) // len(x), 0) for x in (key, value))
    padded = torch.nn.functional.pad(query, (0, 0, 0, -query.shape[1] % mask.shape[2]))
    q, k, v = (x.unflatten(1, (len(mask), -1)).transpose(0, 1) for x in (padded, key, value))
    return _attend_batch(q, k, v, mask, softcap).transpose(1, 2).flatten(0, 1)[: query.shape[1]]


def _attend_batch(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor, softcap: float | None
) -> Tensor:
    """Tensors are (batch, heads, rows, size). The fused kernel cannot cap its scores."""
    if not softcap:
        return torch.nn.functional.scaled_dot_product_attention(query, key, value, mask, scale=1)
    scores = torch.tanh(query @ key.mT / softcap) * softcap + mask
    return scores.softmax(-1, dtype=torch.float32).to(value.dtype) @ value


def _forward(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    feeder: Pass | Slots,
    scaling: float | None = None,
    sliding_window: int | None = None,
    softcap: float | None = None,
    **others: object,
) -> tuple[Tensor, None]:
    if others.get("s_aux") is not None or others.get("position_bias") is not None:
        raise NotImplementedError("attention sinks and position biases")
    scaled = query[0] * (scaling or query.shape[-1] ** -0.5)
    return feeder.attend(scaled, key[0], value[0], sliding_window, softcap)[None], None


AttentionInterface.register(NAME, _forward)
