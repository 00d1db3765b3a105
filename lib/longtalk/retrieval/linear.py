"""What the rankers that weigh signals share: putting scores on one scale, and the fit."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

_RIDGE = 1e-3


def z_scores(scores: np.ndarray) -> np.ndarray:
    """In standard deviations from their mean; all 0 if they are equal."""
    return (scores - scores.mean()) / (scores.std() or 1)


def fit_weights(features: Sequence[np.ndarray], targets: Sequence[np.ndarray]) -> np.ndarray:
    """The linear weights whose softmax over each query's candidates best matches its targets.

    For each query, `features` has a row for each candidate and `targets` a number, 0 or more. A
    query counts by the sum of its targets.
    """
    x, y = np.concatenate(features, dtype=np.float64), np.concatenate(targets)
    sizes = np.array([len(target) for target in targets])
    starts = np.cumsum(sizes) - sizes
    mass = np.add.reduceat(y, starts)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = x @ weights
        scores -= np.repeat(np.maximum.reduceat(scores, starts), sizes)
        odds = np.exp(scores)
        totals = np.add.reduceat(odds, starts)
        value = (mass @ np.log(totals) - y @ scores) / len(sizes)
        slope = (odds * np.repeat(mass / totals, sizes) - y) @ x / len(sizes)
        return value + _RIDGE * weights @ weights, slope + 2 * _RIDGE * weights

    return minimize(loss, np.zeros(x.shape[1]), jac=True, method="L-BFGS-B").x
