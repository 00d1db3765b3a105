"""Requests as a prefix tree, in which each distinct token prefix is one node."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np


class Request(NamedTuple):
    """Token ids, of which the last `scored` are the reply."""

    ids: np.ndarray
    scored: int


class PrefixTree:
    """Nodes are numbered depth first, so a node's descendants follow it without a break.

    Each node has one of the `tokens`, that token's position in `depths`, and in `ends` the first
    node past its descendants. Each request's `predictors` are the nodes that predict its reply.
    """

    def __init__(self, requests: Sequence[Request]) -> None:
        # A request's last token is only predicted, never read.
        inputs = [request.ids[:-1] for request in requests]
        walk = list(depth_first(inputs))
        self.tokens = np.concatenate([inputs[index][shared:] for index, shared in walk])
        self.depths = np.concatenate([np.arange(shared, len(inputs[i])) for i, shared in walk])
        self.ends = np.empty_like(self.depths)
        path, size = self.depths[:0], 0
        self.predictors = [path] * len(requests)
        for index, shared in walk:
            start, size = size, size + len(inputs[index]) - shared
            path = np.concatenate([path[:shared], np.arange(start, size)])
            self.ends[path] = size
            self.predictors[index] = path[-requests[index].scored :].copy()

    def sees(self, node: int | np.ndarray, others: np.ndarray) -> np.ndarray:
        """Which of the others are this node or its ancestors."""
        return (others <= node) & (node < self.ends[others])


def depth_first(sequences: Sequence[np.ndarray]) -> Iterator[tuple[int, int]]:
    """Each sequence's index, and how many tokens it begins with that the one before has too."""
    previous = sequences[0][:0]
    for index in sorted(range(len(sequences)), key=lambda i: sequences[i].tobytes()):
        ids = sequences[index]
        same = ids[: len(previous)] == previous[: len(ids)]
        yield index, len(same) if same.all() else int(same.argmin())
        previous = ids
