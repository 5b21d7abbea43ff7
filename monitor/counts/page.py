"""The counts of up to an hour, for all models, as an immutable sparse table."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from monitor.bands import coarsen
from monitor.counts.cells import BAND, DELAYS, SEGMENT, SLOT, Ints, Keys


@dataclass(frozen=True, eq=False)
class Page:
    keys: Keys
    """Sorted and distinct."""
    counts: Ints

    @classmethod
    def of(cls, keys: Keys, counts: Ints) -> Self:
        # A stable sort merges sorted pieces in linear time.
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        first = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]])[: len(keys)])
        totals = np.add.reduceat(counts[order], first)
        return cls(keys[first[totals != 0]], totals[totals != 0])

    @classmethod
    def sum(cls, pages: Sequence["Page"]) -> Self:
        return cls.of(
            np.concatenate([page.keys for page in pages]),
            np.concatenate([page.counts for page in pages]),
        )

    def __neg__(self) -> Self:
        return type(self)(self.keys, -self.counts)

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def whole(self) -> "Page":
        """Summed over its steps."""
        keys = SLOT.clear(self.keys)
        # Old pages have no steps left, and should not be held twice.
        return (
            Page(self.keys, self.counts)
            if (keys == self.keys).all()
            else Page.of(keys, self.counts)
        )

    @cached_property
    def unbanded(self) -> "Page":
        """Summed over its score bands."""
        return Page.of(BAND.clear(self.keys), self.counts)

    def coarse(self) -> "Page":
        """Summed over its steps and over neighbouring score bands."""
        keys = self.whole.keys
        merged = BAND.clear(keys) | BAND.put(coarsen(BAND.get(keys)))
        return Page.of(np.where(SEGMENT.get(keys) == DELAYS, keys, merged), self.whole.counts)

    def between(self, limits: Keys) -> "Page":
        start, stop = self.keys.searchsorted(limits).tolist()
        return Page(self.keys[start:stop], self.counts[start:stop])

    def to_bytes(self) -> bytes:
        return self.keys.astype("<u8").tobytes() + self.counts.astype("<i8").tobytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        keys, counts = np.frombuffer(data, "<u8").reshape(2, -1)
        return cls(keys, counts.view("<i8"))


EMPTY = Page(np.empty(0, np.uint64), np.empty(0, np.int64))
