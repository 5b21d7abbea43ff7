"""Learning baselines from the first settled span of the stream."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from monitor.config.baseline import LearnedBaseline
from monitor.counts.cells import model_of, segment_of
from monitor.readings.baseline import Baseline, summarise
from monitor.readings.cohort import Cohort, Window
from monitor.readings.ledger import Ledger, Model
from monitor.readings.outcomes import observe
from monitor.readings.regimes import NEARLY_ALL, Sides
from monitor.stats.arrays import total_by
from monitor.stats.dispersion import STRETCHES
from monitor.times import DAY, NEVER, ceil_to, format_time

ENOUGH = 200
"""Positives and flags, for a model that learns by default."""
_ENOUGH_FOR_SEGMENT = 30
_FEWEST = 10
_MOST_TABLE_CELLS = 256
"""Series times classes that are summarised at once, which bounds the memory that it takes."""


@dataclass(frozen=True)
class Attempt:
    """A span that becomes a baseline once it has settled, if it holds enough."""

    start: int
    end: int
    least: int
    hindrance: str = ""

    def describe(self) -> str:
        span = f"{format_time(self.start)} to {format_time(self.end)}"
        return (
            f"The baseline is learned from {span}, once that has settled. {self.hindrance}".strip()
        )


class Learner:
    """A model with a given baseline learns a day too: it measures how much the stream varies."""

    def __init__(self) -> None:
        self.attempts: dict[int, Attempt] = {}
        """By series."""

    def learn(
        self, ledger: Ledger, learned: Mapping[int, Baseline], first_seen: Mapping[int, int]
    ) -> Iterator[tuple[int, Baseline]]:
        """The series whose baseline is now complete. The caller adds each to `learned` at once."""
        while True:
            ready: dict[tuple[int, int], dict[str, list[int]]] = defaultdict(dict)
            for model in ledger.models.values():
                for series in model.series:
                    if series in learned:
                        continue
                    attempt = self._attempt(ledger, model, series, learned, first_seen[series])
                    if attempt and attempt.end <= model.timing.settled:
                        ready[attempt.start, attempt.end].setdefault(model.name, []).append(series)
            if not ready:
                return
            for span, chosen in ready.items():
                models = (replace(ledger.models[n], series=tuple(s)) for n, s in chosen.items())
                for cohort, _ in ledger.cohorts(models):
                    yield from self._try(ledger, cohort, span)

    def _attempt(
        self, ledger: Ledger, model: Model, series: int, learned: Mapping[int, Baseline], first: int
    ) -> Attempt | None:
        step, settings = ledger.config.step, ledger.config.model(model.name)
        wish = settings.baseline if isinstance(settings.baseline, LearnedBaseline) else None
        length = ceil_to((wish and wish.learn) or DAY, step)
        earliest = max(first, ceil_to((wish and wish.start) or NEVER, step))
        known = self.attempts.get(series)
        # Until a first span has been tried, an earlier prediction may still turn up.
        if known and known.hindrance:
            return self._plan(series, model, settings.settle_all, known)
        if not segment_of(series):
            start = max(earliest, min(ledger.history.pages, default=NEVER))
            least = ENOUGH * (len(settings.classes) - 1) if wish and not wish.learn else _FEWEST
            return self._plan(
                series, model, settings.settle_all, Attempt(start, start + length, least)
            )
        if (whole := learned.get(model.series[0])) and whole.span:
            start, end = whole.span
            if earliest >= end:
                # Late starters begin together, so that few spans need to be gathered.
                start = ceil_to(earliest, length)
                end = start + length
            return self._plan(
                series, model, settings.settle_all, Attempt(start, end, _ENOUGH_FOR_SEGMENT)
            )
        return None

    def _plan(self, series: int, model: Model, settle: int, attempt: Attempt) -> Attempt:
        """A span that has not settled before a change of threshold begins after it instead."""
        length = attempt.end - attempt.start
        settled_in = length + settle
        era = next(e for e in model.eras if max(attempt.start, e.start) + settled_in <= e.stop)
        start = max(attempt.start, era.start)
        if start != attempt.start:
            attempt = replace(attempt, start=start, end=start + length)
        self.attempts[series] = attempt
        return attempt

    def _try(
        self, ledger: Ledger, cohort: Cohort, span: tuple[int, int]
    ) -> Iterator[tuple[int, Baseline]]:
        start, end = span
        rows, page = len(cohort.series), ledger.history.span
        window, by_step = Window(end - start, start, end), end - start < STRETCHES * page
        observed = observe(cohort, "settled", [window], by_step=by_step, detail="counts")
        cells = observed.cells
        flags, positives = (
            total_by((rows,), (cells.row,), cells.count.clip(0) * (column > 0))
            for column in (cells.predicted, observed.believed)
        )
        done = np.zeros(rows, bool)
        steady = np.ones(rows, bool)
        for row, series in enumerate(cohort.series.tolist()):
            attempt = self.attempts.pop(series)
            settings = ledger.config.model(ledger.model_names[model_of(series)])
            steady[row] = segment_of(series) or isinstance(settings.baseline, LearnedBaseline)
            if observed.too_soon[row] or observed.misdescribed[row]:
                hindrance = observed.notes[row][0][1]
            elif min(flags[row], positives[row]) < attempt.least:
                hindrance = (
                    f"So far there are {positives[row]:.0f} positives and {flags[row]:.0f} flags, "
                    f"of the {attempt.least} each that it needs."
                )
            else:
                done[row] = True
                continue
            # Each retry gathers the whole span again, so they come ever more slowly.
            later = end + ceil_to(max((end - start) // 8, 1), min(page, end - start))
            begin = start
            if later - start > ledger.config.history / 2:
                begin = next((ts for ts in ledger.history.begins if ts >= end), end)
                later = begin + ceil_to(DAY, page)
            self.attempts[series] = Attempt(begin, later, attempt.least, hindrance)

        sides, aged = Sides.of(cells, rows), start < ledger.history.fine_since
        complete = (sides.labelled >= NEARLY_ALL * sides.total).min(1)
        for kind in (False, True):
            alike = np.flatnonzero(done & (steady == kind))
            size = max(_MOST_TABLE_CELLS // cohort.classes, 1)
            for some in (alike[n : n + size] for n in range(0, len(alike), size)):
                members = replace(cohort, series=cohort.series[some])
                seen = observe(members, "settled", [window], by_step=by_step)
                made = summarise(
                    seen.sample, seen.cells.ts, span, len(some), cohort.classes, steady=kind
                )
                for row, baseline in zip(some.tolist(), made, strict=True):
                    series = int(cohort.series[row])
                    baseline = replace(baseline, complete=bool(complete[row]))
                    yield series, baseline.coarse if aged or segment_of(series) else baseline
