"""A fixed grid of score bands.

One grid for every model and score scale lets histograms add up across buckets and shards without
a first look at the data. Its edges are round numbers, because thresholds usually are.
"""

import numpy as np
from numpy.typing import NDArray

NO_SCORE = 0
COARSE = 8
"""Segments and old history keep one band in this many."""


def _edges() -> NDArray[np.float64]:
    tail = [float(f"{digit}e{power}") for power in range(-7, -2) for digit in range(1, 10)]
    unit = [*tail, *(n / 100 for n in range(1, 100)), *(round(1 - x, 7) for x in tail)]
    points = [float(f"{n}e{power}") for power in range(-1, 2) for n in range(10, 100)]
    large = [float(f"{digit}e{power}") for power in range(3, 8) for digit in range(1, 10)]
    positive = np.sort([*unit, *points, *large])
    return np.concatenate([[-np.inf], -positive[::-1], [0.0], positive, [np.inf]])


EDGES = _edges()
"""Band `b` holds the scores in `[EDGES[b - 1], EDGES[b])`."""


def band_of(scores: NDArray[np.float64]) -> NDArray[np.uint16]:
    """
    >>> band = band_of(np.array([0.815, np.nan]))
    >>> EDGES[band[0] - 1 : band[0] + 1], int(band[1])
    (array([0.81, 0.82]), 0)
    """
    # NaN and infinity sort past the last edge, and wrap round to NO_SCORE.
    return (np.searchsorted(EDGES, scores, side="right") % len(EDGES)).astype(np.uint16)


_COARSE = np.concatenate([[NO_SCORE], np.arange(len(EDGES)) // COARSE * COARSE + 1])


def coarsen(band: NDArray[np.integer]) -> NDArray[np.int64]:
    """The first band of each group of `COARSE`."""
    return _COARSE.take(band)
