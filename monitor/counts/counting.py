"""From cases to the cells that they fall in."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.bands import coarsen
from monitor.counts.bucket import Bucket
from monitor.counts.cells import BAND, DELAYS, LABEL, MODEL, PREDICTED, SEGMENT, SLOT, Bits
from monitor.counts.delays import delay_band
from monitor.events import NO_LABEL, NO_SEGMENT, SLOW, UNCOUNTED, Cases, SomeCases

Fields = dict[Bits, NDArray[Any]]


def by_bucket(cases: SomeCases, span: int) -> Iterator[tuple[int, SomeCases]]:
    first = int(cases.ts.min()) // span
    if cases.ts.max() // span == first:
        yield first * span, cases
        return
    bucket = cases.ts // span - first
    order = np.argsort(bucket.astype(np.min_scalar_type(bucket.max())), kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(bucket.take(order))) + 1):
        yield (first + int(bucket[rows[0]])) * span, cases[rows]


def count(cases: Cases, begin: int, step: int) -> Iterator[Bucket]:
    """The cells of one bucket's cases: their model's, version's, segments' and delay's."""
    slot, counted = ((cases.ts - begin) // step).astype(np.uint8), cases.band != UNCOUNTED
    kind: Fields = {MODEL: cases.model, PREDICTED: cases.predicted}
    timed: Fields = {LABEL: cases.label + 1, SLOT: slot}
    back, served = cases.weight < 0, ~cases.shadow
    fine = kind | timed | {BAND: cases.band}
    yield from _count(fine, back, counted & served)
    if cases.version.any():
        versioned = counted & (cases.version != NO_SEGMENT)
        yield from _count(fine | {SEGMENT: cases.version}, back, versioned)
    if cases.segments.size:
        coarse = kind | timed | {BAND: coarsen(cases.band * counted)}
        for segment in cases.segments.T:
            yield from _count(coarse | {SEGMENT: segment}, back, served & (segment != NO_SEGMENT))
    label = cases.label - (counted & (cases.label >= SLOW)) * np.int16(SLOW)
    delayed: Fields = {LABEL: label + 1, BAND: delay_band(cases.delay)}
    for delays in _count(kind | delayed, back, served & (cases.label != NO_LABEL)):
        yield Bucket(delays.keys | SEGMENT.put(DELAYS), delays.counts)


def _count(fields: Fields, back: NDArray[np.bool_], wanted: NDArray[np.bool_]) -> Iterator[Bucket]:
    """Cases that are taken `back` count as −1.

    Each field is packed into just the bits that it needs here. That is seldom over 32 in all, and
    such numbers sort in a third of the time.
    """
    widths = {bits: int(column.max()).bit_length() for bits, column in fields.items()}
    narrow = sum(widths.values()) <= 32
    packed: NDArray[Any] = np.zeros(len(back), np.uint32 if narrow else np.uint64)
    places, shift = {}, 0
    for bits in sorted(fields):
        if widths[bits]:
            packed |= np.left_shift(fields[bits], shift, dtype=packed.dtype, casting="unsafe")
            places[bits], shift = Bits(shift, widths[bits]), shift + widths[bits]

    for sign, chosen in ((1, wanted & ~back), (-1, wanted & back)):
        if chosen.any():
            distinct, counts = np.unique(packed[chosen], return_counts=True)
            keys, wide = np.zeros(len(distinct), np.uint64), distinct.astype(np.uint64)
            for bits, place in places.items():
                keys |= bits.put(place.get(wide))
            yield Bucket(keys, sign * counts)
