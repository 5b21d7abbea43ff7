"""Where no outcome must not be read as a negative, because the feed was not there."""

from dataclasses import replace

import numpy as np

from monitor.counts.cells import Cells, Ints, series_of
from monitor.events import NO_LABEL
from monitor.readings.cohort import Cohort, Window
from monitor.stats.arrays import Bools, Floats, ratio, total_by
from monitor.times import HOUR, floor_to

_MISSED_OUTCOMES = 50
"""A silence in which this many outcomes were due is a hole in the feed."""


def unheard(
    cohort: Cohort,
    windows: list[Window],
    cells: Cells,
    negative: Bools,
    due: Floats | None,
    *,
    by_step: bool,
) -> Bools:
    """By cell. `negative` marks the sides on which silence counts."""
    settings, side = cohort.settings, cells.predicted.clip(0, 1)
    settle = np.array([settings.settle_all, settings.settle_flagged])
    window, member = np.divmod(cells.row, len(cohort.series))
    width = np.array([cohort.stretch(one, by_step=by_step) for one in windows])

    # A hole at the edge of a window shows only with some time on either side.
    longest = int(settle[negative].max())
    around = []
    for (length, start, end), stretch in zip(windows, width.tolist(), strict=True):
        margin = min(longest, max(length, HOUR))
        settled = floor_to(min(end + margin, cohort.timing.heard - longest), cohort.history.step)
        around.append(Window(length, floor_to(start - margin, stretch), max(end, settled)))
    models, model = cohort.models()
    context = replace(cohort, series=series_of(models)).cells(around, by_step=by_step, banded=False)
    context = context[negative[context.predicted.clip(0, 1)]]
    starts: Ints = np.array([one.start for one in around])

    def place(ts: Ints, window: Ints) -> Ints:
        stretch: Ints = (ts - starts[window]) // width[window]
        return stretch

    if due is not None:
        due = due.reshape(len(windows), -1, 2)[:, cohort.whole_models].reshape(-1, 2)
    reach = np.repeat(-(-longest // width), len(models))
    holes = _holes(context, place(context.ts, context.row // len(models)), due, reach)
    column = np.minimum(place(cells.ts, window), holes.shape[1] - 1)
    missed: Bools = holes[window * len(models) + model[member], column]
    for first, last in cohort.timing.unheard:
        missed |= (cells.ts + width[window] + settle[side] > first) & (cells.ts <= last)
    missed &= negative[side]
    return missed


def _holes(cells: Cells, place: Ints, due: Floats | None, reach: Ints) -> Bools:
    """By row and stretch: runs without any outcome where many were due, and their surroundings."""
    shape, index = (len(reach), int(place.max(initial=0)) + 2), (cells.row, place)
    size = total_by(shape, index, cells.count)
    heard = total_by(shape, index, cells.count * (cells.label != NO_LABEL))
    # Positives may truly have become rare, so the lower of two rates sets what was due.
    rate = ratio(heard.sum(1), (size * (heard > 0)).sum(1))
    if due is not None:
        expected = cells.count * due[cells.row, cells.predicted.clip(0, 1)]
        rate = np.fmin(rate, ratio(total_by(shape[:1], index[:1], expected), size.sum(1)))
    heard[:, -1] = 1  # so that no run goes on into the next row
    run, quiet = np.cumsum(heard > 0), (heard == 0) & (size > 0)
    missed = np.bincount(run, (size * quiet * np.nan_to_num(rate)[:, None]).ravel())
    hole = quiet & (missed[run] >= _MISSED_OUTCOMES).reshape(shape)

    # Predictions on either side of a hole have lost those of their outcomes that fell into it.
    length = np.bincount(run, quiet.ravel())[run].reshape(shape)
    spread = np.where(hole, np.minimum(length, reach[:, None]), -shape[1])
    position = np.arange(shape[1])
    after = np.maximum.accumulate(position + spread, axis=1) >= position
    before = np.minimum.accumulate((position - spread)[:, ::-1], axis=1)[:, ::-1] <= position
    near: Bools = before | after
    return near
