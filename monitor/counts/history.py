"""Reading the counts of any span of time."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.counts.cells import BAND, LABEL, PREDICTED, SERIES, SLOT, Cells, Ints
from monitor.counts.page import EMPTY, Page
from monitor.events import SLOW
from monitor.times import HOUR


def page_span(step: int) -> int:
    return step * min(max(HOUR // step, 1), 60)


@dataclass(frozen=True)
class History:
    """An immutable view of all counts."""

    step: int
    pages: Mapping[int, Page]
    """By the time at which they begin."""
    fine_since: int
    """Earlier pages have lost their steps and most of their score bands."""

    @property
    def span(self) -> int:
        return page_span(self.step)

    @cached_property
    def begins(self) -> list[int]:
        return sorted(self.pages)

    def cells(
        self, series: Ints, start: int, end: int, *, by_step: bool = False, banded: bool = True
    ) -> Cells:
        """The cells of the sorted `series` in `[start, end)`, a page or a step to a stretch."""
        span, limits = self.span, SERIES.put(np.array([series[0], series[-1] + 1]))
        begins = self.begins[
            bisect_right(self.begins, start - span) : bisect_left(self.begins, end)
        ]
        parts = [EMPTY]
        for begin in begins:
            page, whole = self.pages[begin], start <= begin <= end - span
            page = page.whole if whole and not by_step else page
            page = (page if banded else page.unbanded).between(limits)
            if not whole:
                ts = begin + SLOT.get(page.keys) * self.step
                inside = (start <= ts) & (ts < end)
                page = Page(page.keys[inside], page.counts[inside])
            parts.append(page if whole or by_step else page.whole)

        keys = np.concatenate([part.keys for part in parts])
        counts = np.concatenate([part.counts for part in parts], dtype=np.float64)
        ts = np.repeat([0, *begins], [len(part) for part in parts])
        # Keys come in runs of one series, and each run needs only one look-up.
        found = SERIES.get(keys)
        first = np.flatnonzero(np.diff(found, prepend=-1))
        place = series.searchsorted(found[first])
        place[series[place] != found[first]] = -1
        row = np.repeat(place, np.diff(first, append=len(keys)))
        if place.min(initial=0) < 0:
            wanted = row >= 0
            keys, counts, ts, row = keys[wanted], counts[wanted], ts[wanted], row[wanted]
        ts = ts + SLOT.get(keys) * self.step if by_step else ts
        label = LABEL.get(keys) - 1
        slow = label >= SLOW
        label[slow] -= SLOW
        return Cells(row, ts, PREDICTED.get(keys), BAND.get(keys), label, counts, slow)
