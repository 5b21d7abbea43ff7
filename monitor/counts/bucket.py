"""The counts of up to an hour, for all models, as an immutable sparse table."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from monitor.bands import coarsen
from monitor.counts.cells import BAND, DELAYS, LABEL, PAIRS, PREDICTED, SEGMENT, SLOT, Ints, Keys
from monitor.events import SLOW


@dataclass(frozen=True, eq=False)
class Bucket:
    keys: Keys
    """Sorted and distinct."""
    counts: Ints

    @classmethod
    def of(cls, keys: Keys, counts: Ints) -> Self:
        # A stable sort merges sorted pieces in linear time.
        order = np.argsort(keys, kind="stable")
        return cls._of_sorted(keys.take(order), counts.take(order))

    @classmethod
    def _of_sorted(cls, keys: Keys, counts: Ints) -> Self:
        is_last = np.ones(len(keys), np.bool_)
        np.not_equal(keys[1:], keys[:-1], out=is_last[:-1])
        last = np.flatnonzero(is_last)
        # Over so many short stretches, this is several times as fast as `reduceat`.
        totals = counts.cumsum().take(last)
        totals[1:] -= totals[:-1]
        if not totals.all():
            kept = np.flatnonzero(totals != 0)
            last, totals = last.take(kept), totals.take(kept)
        return cls(keys.take(last), totals)

    @classmethod
    def sum(cls, buckets: Sequence["Bucket"]) -> "Bucket":
        if len(buckets := [bucket for bucket in buckets if len(bucket)] or [EMPTY]) == 1:
            return buckets[0]
        return cls.of(
            np.concatenate([bucket.keys for bucket in buckets]),
            np.concatenate([bucket.counts for bucket in buckets]),
        )

    def __neg__(self) -> Self:
        return type(self)(self.keys, -self.counts)

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def slots(self) -> NDArray[np.uint8]:
        slots: NDArray[np.uint8] = self.keys.astype(np.uint8) & (2**SLOT.width - 1)
        return slots

    @cached_property
    def whole(self) -> "Bucket":
        """Summed over its steps."""
        # Old buckets have no steps left, and should not be held twice.
        if not self.slots.any():
            return Bucket(self.keys, self.counts)
        return Bucket._of_sorted(SLOT.clear(self.keys), self.counts)

    def in_steps(self, first: int, stop: int) -> "Bucket":
        return self._where(self._is_in_steps(first, stop))

    def over_steps(self, first: int, stop: int) -> "Bucket":
        """Summed over some of its steps."""
        return Bucket._of_sorted(
            SLOT.clear(self.keys), self.counts * self._is_in_steps(first, stop)
        )

    @cached_property
    def block_sums(self) -> dict[tuple[int, str], tuple[list["Bucket"], "Bucket"]]:
        """By length of time and margin: the buckets that followed this one, and the sum of all."""
        return {}

    @cached_property
    def unbanded(self) -> "Bucket":
        """The cases, summed over their score bands."""
        cases = self._where(SEGMENT.get(self.keys) < PAIRS)
        return Bucket.of(BAND.clear(cases.keys), cases.counts)

    @cached_property
    def by_score(self) -> "Bucket":
        """The cases by score band, and by whether they have a label but not by which."""
        cases = self._where(SEGMENT.get(self.keys) < PAIRS)
        return Bucket._of_sorted(LABEL.cap(cases.keys, 1), cases.counts)

    @cached_property
    def delays(self) -> "Bucket":
        """With the second class in place of any flag."""
        delays = self._where(SEGMENT.get(self.keys) == DELAYS)
        return Bucket.of(PREDICTED.cap(delays.keys, 1), delays.counts)

    @cached_property
    def stragglers(self) -> "Bucket":
        """The delays past the horizon."""
        return self.delays._where(LABEL.get(self.delays.keys) > SLOW)

    def coarse(self) -> "Bucket":
        """Summed over its steps and over neighbouring score bands."""
        keys, segment = self.whole.keys, SEGMENT.get(self.whole.keys)
        merged = BAND.clear(keys) | BAND.put(coarsen(BAND.get(keys)))
        pairs = np.flatnonzero((segment >= PAIRS) & (segment != DELAYS))
        shadows = coarsen(PREDICTED.get(merged[pairs]))
        merged[pairs] = PREDICTED.clear(merged[pairs]) | PREDICTED.put(shadows)
        return Bucket.of(np.where(segment == DELAYS, keys, merged), self.whole.counts)

    def between(self, limits: Keys) -> "Bucket":
        start, stop = self.keys.searchsorted(limits).tolist()
        return Bucket(self.keys[start:stop], self.counts[start:stop])

    def to_bytes(self) -> bytes:
        keys, counts = self.keys.astype("<u8"), self.counts.astype("<i8")
        return msgspec.msgpack.encode({"keys": keys.data, "counts": counts.data})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        columns = msgspec.msgpack.decode(data)
        return cls(np.frombuffer(columns["keys"], "<u8"), np.frombuffer(columns["counts"], "<i8"))

    def _where(self, kept: NDArray[np.bool_]) -> "Bucket":
        if kept.all():
            return Bucket(self.keys, self.counts)
        rows = np.flatnonzero(kept)
        return Bucket(self.keys.take(rows), self.counts.take(rows))

    def _is_in_steps(self, first: int, stop: int) -> NDArray[np.bool_]:
        slots = self.slots
        inside: NDArray[np.bool_] = (slots >= first) & (slots < stop)
        return inside


EMPTY = Bucket(np.empty(0, np.uint64), np.empty(0, np.int64))
