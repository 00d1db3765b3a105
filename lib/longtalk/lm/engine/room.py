"""Which weights are in memory: one copy for a model and its adapters, and no more than fit."""

import gc
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import psutil
import torch

from longtalk.errors import LongtalkError
from longtalk.lm.engine import weights
from longtalk.lm.engine.devices import weights_dtype
from longtalk.lm.engine.generation import PASSES_HELD

# The share of a device that several models' weights may fill. The rest is for their passes.
MOST_FOR_WEIGHTS = 0.75
# What a pass leaves free for the encoders and for CUDA itself.
RESERVED_BYTES = 3 * 2**30


@dataclass(eq=False)
class _Copy:
    key: tuple[str, str, str] | None
    """None for a copy that is lent to nobody else."""
    device: str
    size: int
    model: Any
    sums: list[float]


# A copy lives as long as some `LanguageModel` has borrowed it.
_borrowed: WeakKeyDictionary[Any, _Copy] = WeakKeyDictionary()


def borrow(lm: Any, private: bool = False) -> Any:
    """A `LanguageModel`'s base model, over weights that are in memory already if there are any.

    A `private` one has weights of its own, which its user may rewrite.
    """
    found, device, dtype = lm.checkpoint, lm.device, lm.own_dtype
    key = found.source, found.revision, weights_dtype(dtype)
    # A user may change a plain model's weights in place. So two such models never share a copy,
    # and a copy that has changed is lent no more.
    owned = {c for user, c in _borrowed.items() if not (user is lm or user.adapter or lm.adapter)}
    alike = {c for c in _borrowed.values() if (c.key, c.device) == (key, device)} - owned
    copy = None if private else next((c for c in alike if c.sums == _sums(c.model)), None)
    del owned, alike  # They would keep weights alive that must make way.
    if copy is None:
        with found.explained():
            size = weights.weight_bytes(lm.config, dtype)
        _make_room(size, device)
        if size > capacity(device):  # Linux ends such a process without an error.
            raise LongtalkError(weights.too_large(found.name, lm.config, device, dtype))
        model = weights.load(found, lm.config, device, dtype)
        copy = _Copy(None if private else key, device, size, model, _sums(model))
    _borrowed[lm] = copy
    return copy.model if private else weights.with_same_weights(copy.model)


def has_changed(lm: Any) -> bool:
    """Whether the shared weights that this model borrowed have since been changed in place."""
    copy = _borrowed.get(lm)
    return copy is not None and copy.key is not None and copy.sums != _sums(copy.model)


def give_back(lm: Any) -> None:
    _borrowed.pop(lm, None)


def capacity(device: str) -> int:
    """All of a device's memory, in bytes."""
    if device == "auto":
        return sum(capacity(f"cuda:{index}") for index in range(torch.cuda.device_count()))
    if device.startswith("cuda"):
        return torch.cuda.get_device_properties(device).total_memory
    return torch.mps.recommended_max_memory() if device == "mps" else psutil.virtual_memory().total


def state_bytes(config: Any, dtype: str) -> int:
    """What one token's keys and values take. It is 0 for a model without attention."""
    config = config.get_text_config()
    if not (heads := getattr(config, "num_attention_heads", 0)):
        return 0
    width = getattr(config, "head_dim", None) or config.hidden_size // heads
    heads = getattr(config, "num_key_value_heads", None) or heads
    return 2 * config.num_hidden_layers * heads * width * weights.arithmetic(dtype).itemsize


def tokens_in_a_pass(config: Any, dtype: str, memory: int) -> int:
    """The most tokens in a pass of generation, on an accelerator with this much memory.

    A batch of replies holds the keys and values of many passes, and they must fit twice beside the
    weights: once as their prompts are read, and once as they are written.
    """
    spare, tokens = memory - weights.weight_bytes(config, dtype) - RESERVED_BYTES, 8192
    while tokens > 128 and 2 * PASSES_HELD * tokens * state_bytes(config, dtype) > spare:
        tokens //= 2
    return tokens


def _make_room(size: int, device: str) -> None:
    """Unload other models, the earliest first, until there is room for this many more bytes."""
    most = MOST_FOR_WEIGHTS * capacity(device) - size
    users = [user for user, copy in _borrowed.items() if copy.device == device]
    crowded = False
    while users and sum(copy.size for copy in {_borrowed[user] for user in users}) > most:
        users.pop(0).unload()
        crowded = True
    if crowded:
        gc.collect()  # Hooks tie a model's layers in cycles.
        torch.cuda.empty_cache()


def _sums(model: Any) -> list[float]:
    return [float(weight.data.sum(dtype=torch.float32)) for weight in model.parameters()]
