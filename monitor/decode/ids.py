"""Ids as 64-bit hashes, the same from every format.

Stored joins hold these hashes, so a change here needs a new state format.
"""

import numpy as np
from numpy.typing import NDArray

from monitor.decode.columns import Column
from monitor.events import NO_ID

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_WORDS_IN_CACHE = 32_768


def hash_ids(column: Column, size: int) -> NDArray[np.uint64]:
    """NO_ID where there is none.

    A hash library takes one Python object a call, which costs more than reading the id did.
    Here each 8 bytes are salted by their place and mixed, for all rows at once, and then summed.
    """
    hashes = np.full(size, NO_ID, np.uint64)
    if column.absent:
        return hashes
    for rows, text in column.texts().by_length():
        step = max(1, _WORDS_IN_CACHE * 8 // text.shape[1])
        parts = [_hash(text[at : at + step]) for at in range(0, len(text), step)]
        hashes[rows] = np.concatenate(parts)
    return hashes


def _hash(text: NDArray[np.uint8]) -> NDArray[np.uint64]:
    count, length = text.shape
    width = -(-length // 8)
    padded = np.zeros((count, width * 8), np.uint8)
    padded[:, :length] = text
    salts = _mix((np.arange(width, dtype=np.uint64) + np.uint64(length << 32)) * _GOLDEN)
    words = np.bitwise_xor(padded.view("<u8").T, salts[:, None], order="C")
    return np.maximum(_mix(words).sum(axis=0), np.uint64(NO_ID + 1))


def _mix(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The finalizer of SplitMix64, in place."""
    words ^= words >> np.uint64(30)
    words *= np.uint64(0xBF58476D1CE4E5B9)
    words ^= words >> np.uint64(27)
    words *= np.uint64(0x94D049BB133111EB)
    words ^= words >> np.uint64(31)
    return words
