"""The confusion table of all predictions, estimated from those that have an outcome."""

from dataclasses import dataclass

import numpy as np

from monitor.stats.arrays import Floats, Ints, Rows, ratio, total_by
from monitor.stats.strata import stratify


@dataclass(frozen=True)
class Sample(Rows):
    """Cells with sampling weights. A label of −1 is no outcome."""

    row: Ints
    predicted: Ints
    band: Ints
    label: Ints
    count: Floats
    mass: Floats
    """With a label, the predictions that the cell stands for; without, those that nothing does."""
    square: Floats
    """The sum of squared weights, which is the variance of the mass."""


@dataclass(frozen=True)
class Table(Rows):
    """Indexed by row, predicted class and true class."""

    predictions: Floats
    known: Floats
    """Weighted counts over the strata that have outcomes."""
    unknown: Floats
    """Predictions in strata without any."""
    estimate: Floats
    """`known` plus a guess at `unknown`, which bounds and tests never rely on."""
    weight: Floats
    """Predictions for each effectively independent outcome."""

    @classmethod
    def unlabelled(cls, predictions: Floats) -> "Table":
        nothing = np.zeros((*predictions.shape, predictions.shape[1]))
        return cls(predictions, nothing, predictions, nothing, np.ones_like(predictions))


def weigh(
    row: Ints, stretch: Ints, predicted: Ints, band: Ints, label: Ints, count: Floats
) -> Sample:
    """Weigh each outcome by the inverse of its stratum's labelling rate."""
    has_label = label >= 0
    labelled = count * has_label
    group = row * (predicted.max(initial=0) + 1) + predicted
    size, hits = np.bincount(group, count), np.bincount(group, labelled)
    weight = ratio(size, hits, 0)[group]
    partial = np.flatnonzero(weight > 1)
    if len(partial):
        some, some_labelled = count[partial], labelled[partial]
        stratum = stratify(group[partial], stretch[partial], band[partial], some, some_labelled)
        size, hits = np.bincount(stratum, some), np.bincount(stratum, some_labelled)
        weight[partial] = ratio(size, hits, 0)[stratum]
    mass = count * np.where(has_label, weight, weight == 0)
    return Sample(row, predicted, band, label, count, mass, mass * np.maximum(weight, 1))


def tabulate(sample: Sample, rows: int, classes: int) -> Table:
    shape, index = (rows, classes, classes + 1), (sample.row, sample.predicted, sample.label + 1)
    count, mass, square = (
        total_by(shape, index, amounts) for amounts in (sample.count, sample.mass, sample.square)
    )
    predictions, unknown, mass, square = count.sum(2), mass[..., 0], mass[..., 1:], square[..., 1:]
    reviewed = mass.sum(2)
    unknown = np.where(reviewed > 0, unknown, predictions)
    share = ratio(mass, reviewed[..., None], 0)
    known = mass * ratio(predictions - unknown, reviewed, 0)[..., None]
    # Kish's effective size, unless one class's outcomes weigh more than the average.
    weight = np.maximum(ratio(square, mass, 1).max(2), 1)

    estimate = known + share * unknown[..., None]
    if classes == 2 and unknown[reviewed > 0].any():
        # Below the lowest score reviewed, positives are between as common and absent.
        moved = share[..., 1] * _unknown_below_reviewed(sample, rows) / 2
        estimate += moved[..., None] * [1, -1]
    return Table(predictions, known, unknown, estimate, weight)


def _unknown_below_reviewed(sample: Sample, rows: int) -> Floats:
    side = sample.row * 2 + sample.predicted
    labelled = sample.label >= 0
    lowest = np.full(rows * 2, np.iinfo(np.int64).max)
    np.minimum.at(lowest, side[labelled], sample.band[labelled])
    return total_by((rows * 2,), (side,), sample.mass * (sample.band < lowest[side])).reshape(-1, 2)
