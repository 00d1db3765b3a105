"""Losses over a pool of turns: a row of scores and one of labels for each context.

A NaN label marks a place that holds no turn.
"""

import torch


def triplet_loss(scores: torch.Tensor, labels: torch.Tensor, margin: float = 1.0) -> torch.Tensor:
    """The hinge for each pair of turns, the one with the higher label being the positive.

    It is averaged within a pool, then over pools. Equal labels make no pair.
    """
    pairs = labels[:, :, None] > labels[:, None, :]
    hinges = (scores[:, None, :] - scores[:, :, None] + margin).relu()
    return ((hinges * pairs).sum((1, 2)) / pairs.sum((1, 2)).clamp(min=1)).mean()


def listwise_loss(scores: torch.Tensor, labels: torch.Tensor, temperature: float) -> torch.Tensor:
    """The cross-entropy of the scores' softmax against that of the labels over `temperature`."""
    absent = labels.isnan()
    wanted = (labels / temperature).masked_fill(absent, -torch.inf).softmax(1)
    given = scores.masked_fill(absent, -torch.inf).log_softmax(1).masked_fill(absent, 0)
    return -(wanted * given).sum(1).mean()
