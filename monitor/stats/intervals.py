"""Confidence intervals. The last axis of an interval is value, lower and upper."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import betaincinv

from monitor.stats.arrays import Floats, ratio

_NORMAL_FROM = 1e7
"""Past this many of both kinds the beta quantile is slow, and shrinks like a normal one."""


def clopper_pearson(hits: Floats, misses: Floats, confidence: float) -> Floats:
    """
    >>> clopper_pearson(np.array(24.0), np.array(40.0), 0.95).round(3)
    array([0.375, 0.257, 0.505])
    """
    hits, misses = np.broadcast_arrays(hits, misses)
    tail = (1 - confidence) / 2
    lower, upper = _lower(hits, misses, tail), 1 - _lower(misses, hits, tail)
    return np.stack([ratio(hits, hits + misses), lower, upper], axis=-1)


def _lower(hits: Floats, misses: Floats, tail: float) -> Floats:
    limit = np.zeros(hits.shape)
    some = hits > 0
    # Small counts recur across rows, and each quantile takes microseconds.
    pairs, back = np.unique(hits[some] + 1j * misses[some], return_inverse=True)
    a, b = pairs.real, pairs.imag + 1
    shrink = np.maximum(np.minimum(a, b) / _NORMAL_FROM, 1)
    mean = a / (a + b)
    quantile = betaincinv(a / shrink, b / shrink, tail)
    limit[some] = np.where(shrink > 1, mean + (quantile - mean) / np.sqrt(shrink), quantile)[back]
    return limit


def propagate(formula: Callable[..., Sequence[Floats]], inputs: Sequence[Floats]) -> Floats:
    """Intervals for functions of independent inputs, by the method of variance estimates recovery.

    Each input moves to its limits in turn, and the distances add in quadrature. The results are
    stacked on the axis before the last.
    """
    moves = 2 * len(inputs) + 1
    moved = [np.repeat(interval[None, ..., 0], moves, axis=0) for interval in inputs]
    for n, interval in enumerate(inputs):
        moved[n][2 * n + 1], moved[n][2 * n + 2] = interval[..., 1], interval[..., 2]
    results = np.stack(formula(*moved), axis=-1)
    value = results[0]
    distance = np.nan_to_num(results[1:] - value).reshape(len(inputs), 2, *value.shape)
    down = np.sqrt((np.minimum(distance.min(1), 0) ** 2).sum(0))
    up = np.sqrt((np.maximum(distance.max(1), 0) ** 2).sum(0))
    return np.stack([value, value - down, value + up], axis=-1)
