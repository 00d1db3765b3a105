"""Requests as a prefix tree, in which each distinct token prefix is one node.

Nodes are listed depth first. In that order their depths alone describe the tree: a node's depth is
its token's position, and its descendants are the deeper nodes that follow it without a break.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Request(NamedTuple):
    """Token ids, of which the last `scored` are the reply."""

    ids: np.ndarray
    scored: int


@dataclass(frozen=True)
class PrefixTree:
    tokens: np.ndarray
    depths: np.ndarray
    predictors: list[np.ndarray]
    """For each request, the nodes whose logits predict its reply's tokens."""

    @classmethod
    def of(cls, requests: Sequence[Request]) -> "PrefixTree":
        # A request's last token is only predicted, never read.
        inputs = [request.ids[:-1] for request in requests]
        path = np.empty(max(map(len, inputs)), dtype=np.int64)
        predictors = [path] * len(requests)
        tokens, depths, size = [], [], 0
        for index, shared in depth_first(inputs):
            ids = inputs[index]
            tokens.append(ids[shared:])
            depths.append(np.arange(shared, len(ids), dtype=np.int32))
            path[shared : len(ids)] = np.arange(size, size + len(ids) - shared)
            predictors[index] = path[len(ids) - requests[index].scored : len(ids)].copy()
            size += len(ids) - shared
        return cls(np.concatenate(tokens), np.concatenate(depths), predictors)

    def depth(self, node: int) -> int:
        """0 past the last node, as if a new root followed."""
        return int(self.depths[node]) if node < len(self.depths) else 0


def depth_first(sequences: Sequence[np.ndarray]) -> Iterator[tuple[int, int]]:
    """Each sequence's index, and how many tokens it begins with that the one before has too."""
    previous = sequences[0][:0]
    for index in sorted(range(len(sequences)), key=lambda i: sequences[i].tobytes()):
        yield index, _common_length(previous, sequences[index])
        previous = sequences[index]


def ancestors(depths: np.ndarray, depth: int) -> np.ndarray:
    """Which of these nodes are ancestors of a node at `depth` that follows them all."""
    shallowest_after = np.minimum.accumulate(np.append(depths, depth)[::-1])[::-1][1:]
    return np.flatnonzero(depths < shallowest_after)


def visibility(depths: np.ndarray, n: int) -> np.ndarray:
    """For each of the last `n` nodes, which nodes are it or its ancestors.

    The nodes before those `n` must be the ancestors of the first of them.
    """
    rows, columns = np.arange(len(depths) - n, len(depths))[:, None], np.arange(len(depths))
    after = np.where(rows > columns, depths[rows], np.iinfo(depths.dtype).max)
    return (rows >= columns) & (depths < np.minimum.accumulate(after, axis=0))


def _common_length(a: np.ndarray, b: np.ndarray) -> int:
    length = min(len(a), len(b))
    differences = np.flatnonzero(a[:length] != b[:length])
    return int(differences[0]) if len(differences) else length
