"""Adding cases to the counts, and letting old counts go."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from monitor.counts.cells import DELAYS, SERIES, SLOT, keys_of, segment_of
from monitor.counts.history import History, page_span
from monitor.counts.page import EMPTY, Page
from monitor.events import Cases
from monitor.times import NEVER

_FOLD_AT = 200_000


class Tally:
    def __init__(self, step: int, pages: Mapping[int, Page] = {}, fine_since: int = NEVER) -> None:
        self._step = step
        self.span = page_span(step)
        self._pages = dict(pages)
        self._fine_since = fine_since
        self._pending: list[Cases] = []
        self._pending_rows = 0
        self.first_seen: dict[int, int] = {}
        """The first step with a prediction, by series."""

    def add(self, cases: Cases) -> None:
        if len(cases):
            self._pending.append(cases)
            self._pending_rows += len(cases)
        # Folding costs a pass over each page touched, so small batches share one.
        if self._pending_rows >= _FOLD_AT:
            self._fold()

    def history(self) -> History:
        self._fold()
        return History(self._step, dict(self._pages), self._fine_since)

    def age(self, coarse_before: int, drop_before: int) -> None:
        self._fold()
        coarse_before -= coarse_before % self.span
        for begin in list(self._pages):
            if begin + self.span <= drop_before:
                del self._pages[begin]
            elif self._fine_since <= begin < coarse_before:
                self._pages[begin] = self._pages[begin].coarse()
        self._fine_since = max(self._fine_since, coarse_before)

    def _fold(self) -> None:
        if not self._pending:
            return
        cases = Cases.concat(self._pending)
        self._pending, self._pending_rows = [], 0

        # Within a group of one page and one sign, counting is a plain sort of the keys.
        group = cases.ts // self.span * 2 + (cases.weight < 0)
        group -= group.min()
        order = np.argsort(group.astype(np.min_scalar_type(group.max())), kind="stable")
        changes: dict[int, list[Page]] = defaultdict(list)
        for rows in np.split(order, np.flatnonzero(np.diff(group[order])) + 1):
            part = cases[rows]
            begin = int(part.ts[0] - part.ts[0] % self.span)
            keys = keys_of(part, (part.ts - begin) // self._step)
            keys, counts = np.unique(keys, return_counts=True)
            changes[begin].append(Page(keys, counts * part.weight[0]))
        for begin, parts in changes.items():
            self.merge(begin, Page.sum(parts))

    def merge(self, begin: int, change: Page) -> None:
        """Add counts to the page that starts at `begin`."""
        self._pages[begin] = Page.sum([self._pages.get(begin, EMPTY), change])
        if not len(change):
            return
        series = SERIES.get(change.keys)
        first = np.flatnonzero(np.diff(series, prepend=-1))
        starts = begin + np.minimum.reduceat(SLOT.get(change.keys), first) * self._step
        for one, start in zip(series[first].tolist(), starts.tolist(), strict=True):
            if segment_of(one) != DELAYS and start < self.first_seen.get(one, -NEVER):
                self.first_seen[one] = start
