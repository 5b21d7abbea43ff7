"""Decides which outcomes of a window can be believed, and weighs them."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from monitor.counts.cells import Cells
from monitor.events import NO_LABEL
from monitor.readings import regimes
from monitor.readings.baseline import Stack
from monitor.readings.cohort import Cohort, Window
from monitor.readings.delays import shortfall
from monitor.readings.reading import Notes, View
from monitor.readings.regimes import NEARLY_ALL, Sides
from monitor.readings.silence import unheard
from monitor.stats.arrays import Bools, Floats, total_by
from monitor.stats.table import Sample, weigh

_SIDES = ("unflagged", "flagged")
_MOST_BIAS = 0.1
"""Up to this share of a class may be outstanding; the bounds then widen to cover it."""
_NOTES = {
    "positives": (
        "missing",
        "Many {} predictions have no outcome and the outcomes are all positive, so nothing is "
        "estimated from them. If no outcome means negative, set `missing` to `negative` for them.",
    ),
    "audit": (
        "missing",
        "The outcomes of {} predictions look like a sample of both classes, so silence is not "
        "taken as negative and nothing is estimated from them. Set `missing` to `ignore` for them.",
    ),
    "slow": (
        "settle",
        "Many outcomes of {} predictions come too late for this window, which would bias it. "
        "Set `settle`, and `horizon` if need be, to cover their delay.",
    ),
    "unheard": (
        "outcomes",
        "The outcome feed has not covered all of this window. What it missed of the {} "
        "predictions is taken as unknown, not as negative.",
    ),
}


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
    baselines: Stack | None = None,
    *,
    by_step: bool = False,
    lean: bool = False,
) -> Observed:
    """A `lean` result has score bands only where the weights depend on them."""
    cells = _lean_cells(cohort, view, windows) if lean else cohort.cells(windows, by_step=by_step)
    settings, index = cohort.settings, cohort.series_index(windows)
    side, sides = cells.predicted.clip(0, 1), Sides.of(cells, len(index))
    used = np.array([view == "settled", view != "live"]) & (sides.total > 0)
    negative = np.array([getattr(settings.missing, name) == "negative" for name in _SIDES])
    negative &= [view == "settled", view != "live"]
    due = baselines.positive_rates[index] if baselines else None

    found = dict.fromkeys(_NOTES, np.zeros_like(used))
    if settings.binary and used.any():
        found["positives"] = regimes.positives_alone(cohort, windows, sides) & used & ~negative
        found["audit"] = regimes.sample_of_both(sides, negative, due) & used
    misdescribed = found["positives"] | found["audit"]

    bias, pending = shortfall(cohort, windows)
    timely_only = (view == "early") | (sides.labelled[:, 1] < NEARLY_ALL * sides.total[:, 1])
    if settings.reviewed_early:
        bias[:, 1], pending[:, 1] = regimes.review_bias(cohort, windows) * timely_only, 0
    elif baselines and settings.binary and not negative.any():
        bias = np.maximum(bias, regimes.awaited_positives(sides) * baselines.complete[index, None])
    too_soon = (bias > _MOST_BIAS) & used & ~misdescribed
    lacking = too_soon | (pending > 0.5) & used
    settle = np.array([settings.settle_all, settings.settle_flagged])
    waited = cohort.timing.heard - cohort.per_row([w.end for w in windows])[:, None] >= settle
    waited |= (view == "early") & ~negative
    found["slow"], found["unheard"] = lacking & waited, lacking & ~waited

    believed = (used & ~misdescribed & ~too_soon)[cells.row, side]
    believed &= ~(cells.slow & timely_only[cells.row] & settings.reviewed_early)
    if negative.any():
        missed = unheard(cohort, windows, cells, negative, due, by_step=by_step)
        found["unheard"] |= total_by(used.shape, (cells.row, side), cells.count * missed) > 0
        believed &= ~missed
        silent = negative[side] & believed
        cells = replace(cells, label=np.where(silent, cells.label.clip(0), cells.label))

    start = cohort.per_row([window.start for window in windows])
    stretch = (cells.ts - start[cells.row]) // cohort.history.step
    label = np.where(believed, cells.label, NO_LABEL)
    # A correction after an edit of `settle` can leave a slow cell just below zero.
    sample = weigh(cells.row, stretch, cells.predicted, cells.band, label, cells.count.clip(0))
    bias = (bias * (used & ~misdescribed & ~too_soon)).max(1)
    return Observed(cells, sample, bias, too_soon.max(1), misdescribed.max(1), _notes(found))


def _notes(found: dict[str, Bools]) -> Notes:
    notes: Notes = defaultdict(list)
    for name, (key, text) in _NOTES.items():
        for row in np.flatnonzero(found[name].any(1)).tolist():
            notes[row].append((key, text.format(" and ".join(compress(_SIDES, found[name][row])))))
    return notes


def _lean_cells(cohort: Cohort, view: View, windows: list[Window]) -> Cells:
    cells, size = cohort.cells(windows, banded=False), len(cohort.series)
    timely = (cells.label != NO_LABEL) & ~cells.slow
    shape = len(windows) * size, cohort.classes, 2
    split = total_by(shape, (cells.row, cells.predicted, timely * 1), cells.count)
    missing = cohort.settings.missing
    sampled = [view == "settled" and missing.unflagged == "ignore", missing.flagged == "ignore"]
    partial = split.all(2) & np.repeat(sampled, [1, cohort.classes - 1])
    needed = partial.reshape(len(windows), size, -1).any((0, 2))
    if view == "live" or not needed.any():
        return cells
    members = np.flatnonzero(needed)
    banded = replace(cohort, series=cohort.series[members]).cells(windows)
    window, member = np.divmod(banded.row, len(members))
    banded = replace(banded, row=window * size + members[member])
    return Cells.concat([cells[~needed[cells.row % size]], banded])
