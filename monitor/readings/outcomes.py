"""Decides which outcomes of a window can be believed, and weighs them."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from monitor.counts.cells import Cells, series_of
from monitor.events import NO_LABEL
from monitor.readings.cohort import Cohort, Window
from monitor.readings.delays import shortfall
from monitor.readings.reading import Notes, View
from monitor.readings.silence import unheard
from monitor.stats.arrays import Bools, Floats, ratio, total_by
from monitor.stats.table import Sample, weigh
from monitor.times import DAY

_SIDES = ("unflagged", "flagged")
_MOST_BIAS = 0.1
"""Up to this share of a class may be outstanding; the bounds then widen to cover it."""
_MANY = 30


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
    lean: bool = False,
) -> Observed:
    """`due` is the baseline's outcomes per prediction, by row and side, if only positives speak.

    A `lean` result has score bands only where the weights depend on them.
    """
    cells = _lean_cells(cohort, view, windows) if lean else cohort.cells(windows, by_step=by_step)
    start = cohort.per_row([window.start for window in windows])
    stretch = (cells.ts - start[cells.row]) // cohort.history.step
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
    all_positive = (labelled > 0) & (positive >= labelled * [0.95, 1])
    one_sided = all_positive & (2 * labelled < total)
    # A feed of positives alone labels most flags of a precise model.
    mute = (positive == labelled).all(1) & (labelled[:, 1] >= _MANY)
    one_sided[:, 1] |= mute & (labelled[:, 1] < 0.98 * total[:, 1])
    one_sided &= used & ~negative & cohort.settings.binary
    if one_sided[:, 1].any():
        # A precise model's sample can lack negatives by chance, if the feed does report them.
        share = _recent_false_share(cohort, windows)
        one_sided[:, 1] &= (share < 0.01) | ((1 - share) ** labelled[:, 1] < 0.001)
    note(
        one_sided,
        "missing",
        "Many {side} predictions have no outcome and the outcomes are all positive, so nothing is "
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
        missed = unheard(cohort, windows, cells, negative, due, by_step=by_step)
        uncovered |= by_side(cells.count * missed) > 0
        believed &= ~missed
        cells = replace(cells, label=np.where(negative[side] & believed, label.clip(0), label))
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


def _lean_cells(cohort: Cohort, view: View, windows: list[Window]) -> Cells:
    cells, size = cohort.cells(windows, banded=False), len(cohort.series)
    shape = len(windows) * size, cohort.classes, 2
    split = total_by(shape, (cells.row, cells.predicted, cells.label.clip(max=0) + 1), cells.count)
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


def _recent_false_share(cohort: Cohort, windows: list[Window]) -> Floats:
    """By row, the share of negatives among its model's labelled flags, a day back or more."""
    models, member = cohort.models()
    longer = [Window(n + DAY, start - max(n, DAY), end) for n, start, end in windows]
    cells = replace(cohort, series=series_of(models)).cells(longer, banded=False)
    shape = len(windows) * len(models), 3
    flags = total_by(shape, (cells.row, cells.label + 1), cells.count * cells.predicted)
    share = ratio(flags[:, 1], flags[:, 1:].sum(1), 0)
    return share.reshape(len(windows), -1)[:, member].ravel()
