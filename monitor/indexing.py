"""Positions in columns, for every layer that works on runs of rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def ranges(starts: NDArray[Any], sizes: NDArray[Any]) -> NDArray[np.int64]:
    """Every position in each range.

    >>> ranges(np.array([5, 0, 9]), np.array([2, 0, 1]))
    array([5, 6, 9])
    """
    positions: NDArray[np.int64] = np.repeat(starts + sizes - sizes.cumsum(), sizes)
    return positions + np.arange(len(positions))


def changes(*columns: NDArray[Any]) -> NDArray[np.bool_]:
    """Which rows differ from the one before; the first does."""
    differs = np.zeros(len(columns[0]), np.bool_)
    differs[:1] = True
    for column in columns:
        differs[1:] |= column[1:] != column[:-1]
    return differs
