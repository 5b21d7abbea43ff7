"""Decides which outcomes of a window can be believed, and weighs them."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from monitor.counts.cells import Cells, Ints, series_of
from monitor.events import NO_LABEL
from monitor.readings.cohort import Cohort, Window
from monitor.readings.delays import shortfall
from monitor.readings.reading import Notes, View
from monitor.stats.arrays import Bools, Floats, ranks, ratio, total_by
from monitor.stats.table import Sample, weigh
from monitor.times import DAY

_SIDES = ("unflagged", "flagged")
_MOST_BIAS = 0.1
"""Up to this share of a class may be outstanding; the bounds then widen to cover it."""
_MISSED_OUTCOMES = 50
"""A silence in which this many outcomes were due is a hole in the feed."""


@dataclass(frozen=True)
class Observed:
    cells: Cells
    """With silence turned into outcomes where it means something."""
    sample: Sample
    """The same cells, with only the outcomes that can be believed."""
    bias: Floats
    """By row, the share of one class's outcomes that is still to come."""
    too_soon: Bools
    misdescribed: Bools
    notes: Notes


def observe(
    cohort: Cohort,
    view: View,
    windows: list[Window],
    due: Floats | None = None,
    *,
    by_step: bool = False,
) -> Observed:
    """`due` is the baseline's outcomes per prediction, by row and side, if only positives speak."""
    cells = cohort.cells(windows, by_step=by_step)
    stretch = (
        cells.ts - cohort.per_row([w.start for w in windows])[cells.row]
    ) // cohort.history.step
    rows, side, label = len(windows) * len(cohort.series), cells.predicted.clip(0, 1), cells.label
    notes: Notes = defaultdict(list)

    def note(where: Bools, key: str, text: str) -> None:
        for row in np.flatnonzero(where.any(1)).tolist():
            sides = " and ".join(compress(_SIDES, where[row]))
            notes[row].append((key, text.format(side=sides, setting=f"`{key}`")))

    def by_side(amounts: Floats) -> Floats:
        return total_by((rows, 2), (cells.row, side), amounts)

    if view == "live":
        sample = weigh(cells.row, stretch, cells.predicted, cells.band, 0 * label - 1, cells.count)
        never = np.zeros(rows, bool)
        return Observed(cells, sample, np.zeros(rows), never, never, notes)

    used = np.array([view == "settled", True])
    negative = used & [getattr(cohort.settings.missing, s) == "negative" for s in _SIDES]
    total, labelled = by_side(cells.count), by_side(cells.count * (label != NO_LABEL))
    positive = by_side(cells.count * (label > 0))

    # Among the unflagged a few negatives, such as overturned chargebacks, change nothing.
    one_sided = (labelled > 0) & (2 * labelled < total) & (positive >= labelled * [0.95, 1])
    one_sided &= used & ~negative & cohort.settings.binary
    if one_sided[:, 1].any():
        # A precise model's sample can lack negatives by chance, if the feed does report them.
        share = _recent_false_share(cohort, windows)
        one_sided[:, 1] &= (share < 0.01) | ((1 - share) ** labelled[:, 1] < 0.001)
    note(
        one_sided,
        "missing",
        "Most {side} predictions have no outcome and the outcomes are all positive, so nothing is "
        "estimated from them. If no outcome means negative, set {setting} to `negative` for them.",
    )
    bias, pending = (part * used for part in shortfall(cohort, windows))
    too_soon = (bias > _MOST_BIAS) & (total > 0)
    settle = np.array([cohort.settings.settle_all, cohort.settings.settle_flagged])
    waited = cohort.timing.heard - cohort.per_row([w.end for w in windows])[:, None] >= settle
    lacking = too_soon | (pending > 0.5) & (total > 0)
    note(
        lacking & waited,
        "settle",
        "Many outcomes of {side} predictions come too late for this window, which would bias it. "
        "Set {setting} to cover their delay.",
    )
    uncovered = lacking & ~waited

    believed = (used & ~one_sided & ~too_soon)[cells.row, side]
    if negative.any():
        silent = negative[side]
        unheard = silent & _in_hole(cells, stretch, silent, rows, due, negative)
        for start, end in cohort.timing.unheard:
            width = cohort.per_row([cohort.stretch(w, by_step=by_step) for w in windows])[cells.row]
            unheard |= silent & (cells.ts + width + settle[side] > start) & (cells.ts <= end)
        uncovered |= by_side(cells.count * unheard) > 0
        believed &= ~unheard
        cells = replace(cells, label=np.where(silent & believed, label.clip(0), label))
    note(
        uncovered,
        "outcomes",
        "The outcome feed has not covered all of this window. What it missed of the {side} "
        "predictions is taken as unknown, not as negative.",
    )

    label = np.where(believed, cells.label, NO_LABEL)
    sample = weigh(cells.row, stretch, cells.predicted, cells.band, label, cells.count)
    bias = (bias * ~too_soon).max(1)
    return Observed(cells, sample, bias, too_soon.max(1), one_sided.max(1), notes)


def _recent_false_share(cohort: Cohort, windows: list[Window]) -> Floats:
    """By row, the share of negatives among the outcomes of its model's flags."""
    models, member = cohort.models()
    start = min(window.start - max(window.length, DAY) for window in windows)
    cells = cohort.history.cells(series_of(models), start, max(w.end for w in windows))
    flags = total_by((len(models), 3), (cells.row, cells.label + 1), cells.count * cells.predicted)
    return np.tile(ratio(flags[:, 1], flags[:, 1:].sum(1), 0)[member], len(windows))


def _in_hole(
    cells: Cells, stretch: Ints, silent: Bools, rows: int, due: Floats | None, negative: Bools
) -> Bools:
    """The cells in runs of stretches that have no outcome at all where many were due."""
    place = ranks(stretch)
    shape, index = (rows, int(place.max(initial=0)) + 2), (cells.row, place)
    size = total_by(shape, index, cells.count * silent)
    heard = total_by(shape, index, cells.count * (silent & (cells.label != NO_LABEL)))
    # Positives may truly have become rare, so the lower of two rates sets what was due.
    rate = ratio(heard.sum(1), (size * (heard > 0)).sum(1))
    if due is not None:
        sides = total_by((rows, 2), (cells.row, cells.predicted.clip(0, 1)), cells.count * silent)
        rate = np.fmin(rate, ratio(np.where(negative, due * sides, 0).sum(1), sides.sum(1)))
    heard[:, -1] = 1  # so that no run goes on into the next row
    run = np.cumsum(heard > 0).reshape(shape)
    missed = np.bincount(run.ravel(), (size * (heard == 0) * np.nan_to_num(rate)[:, None]).ravel())
    hole: Bools = (heard == 0) & (missed[run] >= _MISSED_OUTCOMES)
    return hole[index]
