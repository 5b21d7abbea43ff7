"""The newest rows: in memory, in arrival order, under a chained hash index."""

import numpy as np
from numpy.typing import NDArray

from monitor.join.facts import Index, Rows, changes, opaque

INDEX_BYTES = 20
"""The most that the index takes for each row that there is room for."""


class Table:
    def __init__(self, kind: np.dtype[np.void], capacity: int) -> None:
        self.capacity = capacity
        self._count = 0
        self._rows: Rows = np.empty(1, kind)
        self._reserve(min(capacity, 1024))

    @property
    def rows(self) -> Rows:
        # Row 0 is left unused, so that 0 can end a chain.
        return self._rows[1 : self._count + 1]

    def add(self, rows: Rows) -> None:
        start, end = self._count + 1, self._count + len(rows) + 1
        if end > len(self._rows):
            self._reserve(max(end, min(4 * end, self.capacity)))
        opaque(self._rows)[start:end] = opaque(rows)
        self._count += len(rows)
        self._link(start, end)

    def find(self, ids: NDArray[np.uint64]) -> tuple[Index, Rows]:
        """All rows with these ids, and for each the position of its id."""
        stored = self._rows["id"]
        at = self._heads.take(self._slots(ids))
        asking = np.flatnonzero(at != 0)
        at = at.take(asking)
        owners, found = [asking[:0]], [at[:0]]
        while len(asking):
            hit = np.flatnonzero(stored[at.astype(np.intp)] == ids.take(asking))
            owners.append(asking.take(hit))
            found.append(at.take(hit))
            at = self._next.take(at)
            more = np.flatnonzero(at != 0)
            asking, at = asking.take(more), at.take(more)
        return np.concatenate(owners), self._rows.take(np.concatenate(found))

    def _slots(self, ids: NDArray[np.uint64]) -> Index:
        return (ids >> self._shift).view(np.intp)

    def _reserve(self, room: int) -> None:
        rows = np.empty(room + 1, self._rows.dtype)
        opaque(rows)[1 : self._count + 1] = opaque(self.rows)
        bits = room.bit_length() + 1
        self._rows, self._shift = rows, np.uint64(64 - bits)
        self._heads = np.zeros(1 << bits, np.uint32)
        self._next = np.empty(room + 1, np.uint32)
        self._link(1, self._count + 1)

    def _link(self, start: int, end: int) -> None:
        if start == end:
            return
        # Sorting brings together the rows that share a slot; each points at the one before it.
        packed = self._slots(self._rows["id"][start:end]) << 32 | np.arange(start, end)
        packed.sort()
        slots, at = packed >> 32, packed & 0xFFFFFFFF
        before = self._heads.take(slots)
        shared = np.flatnonzero(~changes(slots))
        before[shared] = at[shared - 1]
        self._next[at] = before
        self._heads[slots] = at.astype(np.uint32)  # Of repeated slots, numpy keeps the last.
