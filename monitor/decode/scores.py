"""Scores: plain numbers, numbers in text, and vectors with one for each class."""

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.decode.columns import Values
from monitor.labels import canonical

_THOUSANDS_OR_DECIMALS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def number(value: Any) -> float:
    """NaN for what is not one finite number beyond doubt.

    >>> [number(x) for x in ("0.93", "0,93", "93%", "1,234", "high", True)]
    [0.93, 0.93, 0.93, nan, nan, nan]
    """
    try:
        if isinstance(value, bytes):
            value = value.decode()
        if isinstance(value, str) and not _THOUSANDS_OR_DECIMALS.fullmatch(text := value.strip()):
            text = text.replace(",", ".")
            value = Decimal(text[:-1]) / 100 if text.endswith("%") else float(text)
        if type(value) in (float, int, Decimal) and math.isfinite(value):
            return float(value)
    except (ValueError, ArithmeticError):
        pass
    return math.nan


def vector(value: Any, classes: Sequence[str]) -> list[float] | None:
    """A score for each class in the configured order, from a list or an object keyed by class.

    >>> vector({"B": 0.75, "a": 0.25}, ["a", "b"]), vector([0.2, 0.3, 0.5], ["a", "b"])
    ([0.25, 0.75], None)
    """
    if isinstance(value, dict):
        named = {canonical(name): score for name, score in value.items()}
        value = [named.get(name) for name in classes]
    if not isinstance(value, list) or len(value) != len(classes):
        return None
    scores = [score if type(score) is float else number(score) for score in value]
    return scores if math.isfinite(sum(scores)) else None


def matrix(values: list[Any]) -> NDArray[np.float64] | None:
    """All at once, if the values are lists of finite numbers and of one length above 1."""
    if set(map(type, values)) != {list} or len(widths := set(map(len, values))) > 1:
        return None
    numbers = Values(list(chain.from_iterable(values))).numbers()[0]
    usable = widths.pop() > 1 and np.isfinite(numbers).all()
    return numbers.reshape(len(values), -1) if usable else None
