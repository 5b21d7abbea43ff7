"""Reading the counts of any span of time."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from monitor.counts.cells import BAND, LABEL, PREDICTED, SERIES, SLOT, Cells, Ints
from monitor.counts.page import EMPTY, Page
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

    def cells(self, series: Ints, start: int, end: int, *, by_step: bool = False) -> Cells:
        """The cells of the sorted `series` in `[start, end)`, a page or a step to a stretch."""
        parts, begins = [EMPTY], [0]
        span, first, last = self.span, int(series[0]), int(series[-1])
        for begin, page in self.pages.items():
            if not start - span < begin < end:
                continue
            if start <= begin <= end - span:
                part = (page if by_step else page.whole).between(first, last)
            else:
                part = page.between(first, last)
                ts = begin + SLOT.get(part.keys) * self.step
                inside = (start <= ts) & (ts < end)
                part = Page(part.keys[inside], part.counts[inside])
                part = part if by_step else part.whole
            parts.append(part)
            begins.append(begin)

        keys = np.concatenate([part.keys for part in parts])
        found = SERIES.get(keys)
        row = series.searchsorted(found)
        wanted = series[row] == found
        keys = keys[wanted]
        ts = np.repeat(begins, [len(part) for part in parts])[wanted]
        return Cells(
            row[wanted],
            ts + SLOT.get(keys) * self.step if by_step else ts,
            PREDICTED.get(keys),
            BAND.get(keys),
            LABEL.get(keys) - 1,
            np.concatenate([part.counts for part in parts])[wanted].astype(np.float64),
        )
