"""Reads each row's cells in no more detail than its result depends on.

A window's totals are a few cells. By time they are hundreds, and by time and score thousands.
"""

from dataclasses import replace
from typing import Literal

import numpy as np

from monitor.counts.cells import Cells
from monitor.events import NO_LABEL
from monitor.readings.cohort import Cohort, Window
from monitor.stats.arrays import Bools, Ints, total_by
from monitor.stats.strata import uneven

Detail = Literal["counts", "weights", "stretches", "all"]
"""What must come out right: plain counts; weighted ones too; those by time; and by score."""


def gather(
    cohort: Cohort,
    windows: list[Window],
    totals: Cells,
    detail: Detail,
    sampled: Bools,
    touched: Bools,
    *,
    by_step: bool,
) -> Cells:
    """By row and side, `sampled` is where outcomes stand for the predictions that have none.

    `touched` are the rows in which time decides whether an outcome is believed.
    """
    if detail == "all":
        return cohort.cells(windows, by_step=by_step)
    if detail == "counts":
        return _again(cohort, windows, totals, touched, by_step=by_step, banded=False)

    shape, group = (len(touched), cohort.classes), (totals.row, totals.predicted)
    timely = totals.count * ((totals.label != NO_LABEL) & ~totals.slow)
    size, labelled = total_by(shape, group, totals.count), total_by(shape, group, timely)
    slow = np.bincount(totals.row[totals.slow], minlength=len(touched)) > 0
    partial = (labelled > 0) & (labelled < size) & sampled.repeat([1, cohort.classes - 1], 1)
    weighted = partial.any(1)
    timed = weighted | touched | slow | (detail == "stretches")
    cells = _again(cohort, windows, totals, timed, by_step=by_step, banded=False)
    if not weighted.any():
        return cells

    # Scores bear on the weights only once a group is cut into strata, along either axis.
    scores = cohort.totals(windows, "unlabelled")
    stretch = cohort.stretch_numbers(windows, cells, by_step=by_step)
    cut = _is_cut(partial, scores, scores.band) | _is_cut(partial, cells, stretch)
    banded = cut | weighted & (touched | slow)
    return _again(cohort, windows, cells, banded, by_step=by_step, banded=True)


def _is_cut(partial: Bools, cells: Cells, place: Ints) -> Bools:
    """By row. `partial` marks the groups in question, by row and predicted class."""
    group = cells.row * partial.shape[1] + cells.predicted
    own = np.flatnonzero(partial.take(group))
    count, cut = cells.count.take(own), np.zeros_like(partial)
    labelled = count * (cells.label.take(own) != NO_LABEL)
    number = (np.cumsum(partial) - 1).take(group.take(own))
    cut[partial] = uneven(number, int(partial.sum()), place.take(own), count, labelled)
    found: Bools = cut.max(1)
    return found


def _again(
    cohort: Cohort, windows: list[Window], cells: Cells, rows: Bools, *, by_step: bool, banded: bool
) -> Cells:
    """The cells, with those of the `rows` read again by time."""
    if not rows.any():
        return cells
    numbers = np.arange(len(rows)).reshape(len(windows), -1)
    width = np.array([cohort.stretch(window, by_step=by_step) for window in windows])
    parts, replaced = [], np.zeros_like(rows)
    # Short windows and long ones are read apart, so that neither pays for the other's series.
    for one in np.unique(width):
        wanted = rows[numbers] & (width == one)[:, None]
        if wanted.any():
            some, members = np.flatnonzero(wanted.any(1)), wanted.any(0)
            read = replace(cohort, series=cohort.series[members]).cells(
                [windows[n] for n in some], by_step=by_step, banded=banded
            )
            block = numbers[np.ix_(some, members)]
            parts.append(replace(read, row=block.take(read.row)))
            replaced[block] = True
    return Cells.concat([cells[~replaced.take(cells.row)], *parts])
