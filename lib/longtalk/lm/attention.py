"""Attention over a prefix tree, plugged into a model through transformers' attention interface.

The tree is fed in passes. Between them only the keys and values of the path to the next node are
kept, so memory depends on the longest request and not on how many there are.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from transformers import AttentionInterface

from longtalk.lm.tree import ancestors, visibility

NAME = "longtalk_tree"
# Nodes attend in blocks, each over its own ancestors only, so that no mask spans the whole tree.
BLOCK = 128


@dataclass
class Path:
    """Each layer's keys and values for the ancestors of the next node."""

    length: int = 0
    layers: list[tuple[torch.Tensor, torch.Tensor]] = field(default_factory=list)


class Pass:
    """One forward pass over consecutive nodes. It leaves `before` whole, so it can be retried."""

    def __init__(self, before: Path, depths: np.ndarray, next_depth: int) -> None:
        self._before = before
        self._depths = np.concatenate([np.arange(before.length, dtype=depths.dtype), depths])
        self._kept = torch.from_numpy(ancestors(self._depths, next_depth))
        self._blocks: dict[int | None, list[tuple[torch.Tensor, torch.Tensor]]] = {}
        self.after = Path(len(self._kept))

    @property
    def windows(self) -> set[int]:
        """The sliding windows that the layers asked for."""
        return {window for window in self._blocks if window}

    def attend(
        self,
        query: torch.Tensor,
        key: torch.Tensor,
        value: torch.Tensor,
        scale: float,
        window: int | None,
        softcap: float | None,
    ) -> torch.Tensor:
        """Tensors are (heads, nodes, size), and the result is (nodes, heads, size)."""
        if self._before.length:
            old_key, old_value = self._before.layers[len(self.after.layers)]
            key, value = torch.cat([old_key, key], 1), torch.cat([old_value, value], 1)
        kept = self._kept.to(key.device)
        self.after.layers.append((key.index_select(1, kept), value.index_select(1, kept)))

        if window not in self._blocks:
            self._blocks[window] = list(self._plan(window, query))
        outputs = [
            _attention(
                block, key.index_select(1, seen), value.index_select(1, seen), mask, scale, softcap
            ).transpose(0, 1)
            for block, (seen, mask) in zip(query.split(BLOCK, 1), self._blocks[window], strict=True)
        ]
        return torch.cat(outputs)

    def _plan(
        self, window: int | None, like: torch.Tensor
    ) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        """For each block, the nodes that it may see, and its additive mask over them."""
        for start in range(self._before.length, len(self._depths), BLOCK):
            block = np.arange(start, min(start + BLOCK, len(self._depths)))
            seen = np.concatenate([ancestors(self._depths[:start], self._depths[start]), block])
            depths = self._depths[seen]
            visible = visibility(depths, len(block))
            if window:
                visible &= self._depths[block, None] - depths < window
            mask = torch.from_numpy(np.where(visible, np.float32(0), np.float32("-inf")))
            yield torch.from_numpy(seen).to(like.device), mask.to(like)


def _attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    mask: torch.Tensor,
    scale: float,
    softcap: float | None,
) -> torch.Tensor:
    # Query heads that share a key head become its batch, which saves copying the keys.
    grouped = query.unflatten(0, (len(key), -1))
    key, value = (x[:, None].expand(-1, grouped.shape[1], -1, -1) for x in (key, value))
    if softcap is None:
        output = torch.nn.functional.scaled_dot_product_attention(
            grouped, key, value, mask, scale=scale
        )
    else:
        scores = torch.tanh(grouped @ key.mT * (scale / softcap)) * softcap + mask
        output = scores.softmax(-1, dtype=torch.float32).to(value.dtype) @ value
    return output.flatten(0, 1)


def _forward(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    *,
    tree_pass: Pass,
    scaling: float | None = None,
    sliding_window: int | None = None,
    softcap: float | None = None,
    **others: Any,
) -> tuple[torch.Tensor, None]:
    if others.get("s_aux") is not None or others.get("position_bias") is not None:
        raise NotImplementedError("attention sinks and position biases")
    scale = query.shape[-1] ** -0.5 if scaling is None else scaling
    return tree_pass.attend(query[0], key[0], value[0], scale, sliding_window, softcap)[None], None


AttentionInterface.register(NAME, _forward)


@contextmanager
def tree_attention(model: Any) -> Iterator[None]:
    """Within this, the model takes a `tree_pass` argument in place of a mask and a cache."""
    usual = model.config._attn_implementation
    model.config._attn_implementation = NAME
    try:
        yield
    finally:
        model.config._attn_implementation = usual
