"""Small helpers for arrays whose first axis is the row: one series in one window."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


@dataclass(frozen=True)
class Rows:
    """Arrays, or other Rows, that are indexed as one."""

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(*(getattr(self, name)[rows] for name in self.__dataclass_fields__))


def ratio(top: ArrayLike, bottom: ArrayLike, undefined: float = np.nan) -> Floats:
    result = np.full(np.broadcast(top, bottom).shape, undefined, np.float64)
    np.divide(top, bottom, out=result, where=np.not_equal(bottom, 0))
    return result


def log_ratio(top: ArrayLike, bottom: ArrayLike) -> Floats:
    """Finite even where either is zero, and zero where both are."""
    result: Floats = np.log(np.maximum(top, 1e-100)) - np.log(np.maximum(bottom, 1e-100))
    return result


def log_odds_ratio(share: Floats, other: Floats) -> Floats:
    return log_ratio(share, other) - log_ratio(1 - share, 1 - other)


def scale_odds(share: Floats, factor: Floats | float) -> Floats:
    return ratio(share * factor, share * factor + 1 - share)


def total_by(shape: tuple[int, ...], index: tuple[Ints, ...], amounts: Floats) -> Floats:
    """The amounts, summed into an array of `shape` at the given indexes."""
    flat = index[0]
    for size, position in zip(shape[1:], index[1:], strict=True):
        flat = flat * size + position
    return np.bincount(flat, amounts, math.prod(shape)).astype(np.float64).reshape(shape)


def ranks(values: Ints) -> Ints:
    """Small non-negative integers, renumbered without gaps."""
    numbers: Ints = np.cumsum(np.bincount(values) > 0) - 1
    return numbers[values]
