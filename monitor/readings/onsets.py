"""When each finding most likely began."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from monitor.counts.cells import Ints
from monitor.readings.cohort import Cohort, Window
from monitor.readings.outcomes import observe
from monitor.readings.reading import View
from monitor.stats.arrays import Bools, ranks
from monitor.stats.dispersion import SHARES, shares_over_time
from monitor.stats.likelihood import Change
from monitor.stats.onset import change_point
from monitor.times import NEVER

Causes = Mapping[str, tuple[Change, Bools]]
"""By the name of a share: its change, and where that is a finding. The last that applies counts."""


def find_onsets(
    cohort: Cohort, view: View, windows: list[Window], causes: Causes, known: Ints
) -> Ints:
    onset = known.copy()
    sought = np.any([found for _, found in causes.values()], 0) & (known == NEVER)
    oldest = min(cohort.history.pages, default=NEVER)
    for number, (length, start, end) in enumerate(windows):
        rows = np.arange(len(cohort.series)) + number * len(cohort.series)
        # A window that a change of threshold cut short must not look back across it.
        earliest = oldest if end - start == length else start
        reach = 2 * length
        while sought[rows].any():
            span = Window(reach // 4, max(end - reach, earliest), end)
            members = np.flatnonzero(sought[rows].any(1))
            some = {name: (c[rows[members]], f[rows[members]]) for name, (c, f) in causes.items()}
            found = _search(replace(cohort, series=cohort.series[members]), view, span, some)
            onset[rows[members]] = np.where(sought[rows[members]], found, onset[rows[members]])
            # A change that fills the whole span began before it.
            sought[rows] &= (onset[rows] < span.start + reach / 4) & (span.start > earliest)
            reach *= 4
    return onset


def _search(cohort: Cohort, view: View, span: Window, causes: Causes) -> Ints:
    observed = observe(cohort, view, [span])
    stretch = ranks((observed.cells.ts - span.start) // cohort.history.step)
    starts = np.full(stretch.max(initial=0) + 1, span.start)
    starts[stretch] = observed.cells.ts
    shape = len(cohort.series), len(starts), cohort.classes
    shares = shares_over_time(observed.sample, stretch, shape)[:, :, 0].swapaxes(3, 4)
    onset = np.full(shares.shape[2:4], NEVER)
    for name, (change, found) in causes.items():
        first, second = shares[SHARES.index(name)][:, found]
        direction = np.sign(change.now - change.then)[found]
        onset[found] = starts[change_point(first, second, change.then[found], direction)]
    return onset
