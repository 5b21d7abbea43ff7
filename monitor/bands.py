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


_ROUGH_SHIFT = 46
"""A float's top 18 bits place it to within a band, except among the finest ones."""


def _rough_bands() -> NDArray[np.uint16]:
    first = np.arange(2 ** (64 - _ROUGH_SHIFT), dtype=np.uint64) << np.uint64(_ROUGH_SHIFT)
    last = first | np.uint64(2**_ROUGH_SHIFT - 1)
    with np.errstate(invalid="ignore"):
        lowest = np.fmin(first.view(np.float64), last.view(np.float64))
    return np.minimum(EDGES.searchsorted(lowest, side="right"), len(EDGES) - 2).astype(np.uint16)


_ROUGH = _rough_bands()


def band_of(scores: NDArray[np.float64]) -> NDArray[np.uint16]:
    """
    >>> band = band_of(np.array([0.815, np.nan]))
    >>> EDGES[band[0] - 1 : band[0] + 1], int(band[1])
    (array([0.81, 0.82]), 0)
    """
    # A look-up is ten times as fast as a search, which is left for the few that it misses.
    band: NDArray[np.uint16] = _ROUGH.take(scores.view(np.uint64) >> np.uint64(_ROUGH_SHIFT))
    band += scores >= EDGES.take(band)
    missed = np.flatnonzero(~(scores < EDGES.take(band)) | np.isinf(scores))
    rest = scores[missed]
    band[missed] = np.where(np.isfinite(rest), EDGES.searchsorted(rest, side="right"), NO_SCORE)
    return band


_COARSE = np.concatenate([[NO_SCORE], np.arange(len(EDGES)) // COARSE * COARSE + 1])


def coarsen(band: NDArray[np.integer]) -> NDArray[np.int64]:
    """The first band of each group of `COARSE`."""
    return _COARSE.take(band)
