"""Prevalence without outcomes: today's predictions as a mixture of the baseline's classes.

Predictions are binned by predicted class and score. Without scores there is a bin for each
predicted class, and the fit is the usual correction of the flag rate.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc, ndtri, rel_entr

from monitor.stats.arrays import Bools, Floats, Ints, Rows, ratio, total_by
from monitor.stats.quadrants import scale_of
from monitor.stats.table import Sample, Table

_BANDS = 1024
_SHRINK = 2 / 3
"""Each bin leaves this share of its side above it, so bins are finest where positives are."""
_FEWEST_IN_TOP_BIN = 20
ENOUGH_SCORED = 0.9
_ESTIMATED_WEIGHTS = 1.05
"""Widens the limits, whose formula takes the weights as known; alone it can cover only 93%."""


@dataclass(frozen=True)
class Bins:
    """Where the bins of each series and predicted class begin. They ignore the labels."""

    starts: Ints
    numbers: Ints
    classes: int

    @property
    def depth(self) -> int:
        return 12 if self.classes == 2 else 3

    @classmethod
    def of(cls, baseline: Sample, series: int, classes: int) -> "Bins":
        sides = np.arange(series * classes) * _BANDS
        keys = (baseline.row * classes + baseline.predicted) * _BANDS + baseline.band
        starts, place = np.unique(np.concatenate([sides, keys]), return_inverse=True)
        count = total_by(starts.shape, (place[len(sides) :],), baseline.count * (baseline.band > 0))
        side = starts // _BANDS
        total = np.bincount(side, count)
        at_or_above = np.cumsum(total)[side] - np.cumsum(count) + count
        left = np.maximum(at_or_above, _FEWEST_IN_TOP_BIN) / np.maximum(total[side], 1)
        bins = cls(starts, np.maximum(np.log(left) / np.log(_SHRINK), 0).astype(np.int64), classes)
        np.minimum(bins.numbers, bins.depth - 1, out=bins.numbers)
        return bins

    def find(self, sample: Sample, series: Ints) -> Ints:
        return self.numbers[self._place(series[sample.row], sample.predicted, sample.band)]

    def first_band(self, series: Ints, predicted: Ints, band: Ints) -> Ints:
        """One band to stand for all those of a bin. No score stays no score."""
        first = np.maximum(self._firsts[self._place(series, predicted, band)], 1)
        return np.where(band > 0, first, 0)

    @cached_property
    def _firsts(self) -> Ints:
        new = (np.diff(self.numbers, prepend=-1) != 0) | (self.starts % _BANDS == 0)
        firsts: Ints = np.maximum.accumulate(self.starts * new) % _BANDS
        return firsts

    def _place(self, series: Ints, predicted: Ints, band: Ints) -> Ints:
        keys = (series * self.classes + predicted) * _BANDS + band
        return self.starts.searchsorted(keys, side="right") - 1

    def histogram(self, sample: Sample, series: Ints) -> tuple[Floats, Bools]:
        """Predictions by row, predicted class and bin; and the rows with enough scores."""
        shape = len(series), self.classes, self.depth
        index = sample.row, sample.predicted, self.find(sample, series)
        scored = total_by(shape, index, sample.count * (sample.band > 0))
        total = total_by(shape[:2], index[:2], sample.count)
        enough = (scored.sum(2) >= ENOUGH_SCORED * total).all(1) & total.any(1)
        # The few without a score are spread like the rest.
        spread = scored * ratio(total, scored.sum(2), 0)[..., None]
        unbinned = total[..., None] * (np.arange(self.depth) == 0)
        return np.where(enough[:, None, None], spread, unbinned), enough


@dataclass(frozen=True)
class Components(Rows):
    """The baseline's weighted counts by row, predicted class, bin and true class."""

    counts: Floats
    weight: Floats
    scored: Bools

    @classmethod
    def of(cls, baseline: Sample, table: Table, bins: Bins) -> "Components":
        series = np.arange(len(table.weight))
        sizes, scored = bins.histogram(baseline, series)
        index = (
            baseline.row,
            baseline.predicted,
            bins.find(baseline, series),
            baseline.label.clip(0),
        )
        usable = (baseline.label >= 0) & (baseline.band > 0)
        mass = total_by((*sizes.shape, bins.classes), index, baseline.mass * usable)
        mass *= scored[:, None, None, None]
        # Bin sizes are counted, so outcomes need only say what each bin is made of.
        overall = ratio(table.estimate, table.predictions[..., None], 0)[:, :, None]
        reviewed = mass.sum(3, keepdims=True)
        shares = np.where(reviewed > 0, ratio(mass, reviewed), overall)
        return cls(shares * sizes[..., None], table.weight, scored)


@dataclass(frozen=True)
class Fit(Rows):
    prevalence: Floats
    """Intervals by row and class."""
    deviance: Floats
    freedom: Floats
    observed: Floats
    """Shares by row, predicted class and bin."""
    noise: Floats
    """The variance of the difference between each of those and its fitted share."""
    shapes: Floats
    """P(predicted class, bin | true class)."""
    scored: Bools


def fit(
    histogram: Floats,
    scored: Bools,
    components: Components,
    bursts: Floats,
    confidence: float,
) -> Fit:
    """Iterated weighted least squares, with the baseline's own noise in the weights."""
    scored = scored & components.scored
    rows, classes, depth = histogram.shape
    ones = np.ones(classes)  # a product is much faster than a sum over a short axis
    observed = _unbin(histogram[..., None], scored).reshape(rows, -1)
    counts = _unbin(components.counts, scored)
    scale = scale_of(counts, (counts @ ones)[..., None], components.weight[..., None, None])
    counts, scale = (
        a.reshape(rows, -1, classes) for a in (counts, scale * bursts[:, None, None, None])
    )

    total = np.maximum(observed.sum(1, keepdims=True), 1)
    observed, unit = observed / total, bursts[:, None] / total
    used = (counts @ ones > 0) | (observed > 0)
    sizes = np.maximum(counts.sum(1, keepdims=True), 1e-9)
    shapes, units = counts / sizes, np.minimum(scale / sizes, 1)
    # Two pseudo-counts for each class stand in for what the baseline was too small to show.
    padded = shapes + units * ratio(2 * used, used.sum(1, keepdims=True), 0)[..., None]

    noise0 = padded * units

    def weights(mix: Floats) -> tuple[Floats, Floats, Floats]:
        floored = np.maximum(mix, unit)
        unit0 = ratio(_times(noise0, floored**2), _times(padded, floored), 1)
        pooled = (observed * unit0 + _times(shapes, mix) * unit) / (unit + unit0)
        return unit0, pooled, (pooled + np.minimum(unit, unit0) / 2) * (unit + unit0)

    mix = ratio(sizes[:, 0], sizes.sum(2))
    for _ in range(3):
        influence = least_squares(shapes, weights(mix)[2])
        free = _times(influence, observed)
        mix = free.clip(0)
    noise = weights(mix)[2]
    # Classes that come out negative are dropped, and the rest are fitted again.
    outside = (free < 0).any(1)
    for _ in range(2):
        kept = shapes[outside] * (mix[outside] > 0)[:, None]
        mix[outside] = _times(least_squares(kept, noise[outside]), observed[outside]).clip(0)
    unit0, pooled, noise = weights(mix)
    fitted = _times(shapes, mix)
    deviance = 2 * (rel_entr(observed, pooled) / unit + rel_entr(fitted, pooled) / unit0).sum(
        1
    ).clip(0)
    freedom = np.maximum(used.sum(1) - (mix > 0).sum(1), 1)

    mix = ratio(mix, mix.sum(1, keepdims=True), 0)
    # A shape that is slightly off misleads by more than chance would, however many the events.
    stretch = np.where(chdtrc(freedom, deviance) < 0.01, deviance / freedom, 1)
    z = _ESTIMATED_WEIGHTS * ndtri((1 + confidence) / 2) * np.sqrt(stretch)[:, None]
    lower, upper = _limits(free, mix, influence, shapes, noise0, unit, z)
    prevalence = np.stack([mix, np.minimum(lower, mix), np.maximum(upper, mix)], axis=-1)
    grid = rows, classes, depth
    noise = noise.reshape(grid)
    return Fit(
        prevalence,
        deviance,
        freedom,
        observed.reshape(grid),
        noise,
        shapes.reshape(*grid, -1),
        scored,
    )


def _times(matrix: Floats, vector: Floats) -> Floats:
    return (matrix @ vector[..., None])[..., 0]


def _unbin(counts: Floats, scored: Bools) -> Floats:
    counts, first = counts.copy(), (np.arange(counts.shape[2]) == 0)[:, None]
    counts[~scored] = counts[~scored].sum(2, keepdims=True) * first
    return counts


def least_squares(shapes: Floats, noise: Floats) -> Floats:
    """The matrix that turns observed shares into class weights."""
    weighted = (shapes / noise[..., None]).swapaxes(-1, -2)
    gram = weighted @ shapes
    ridge = np.eye(gram.shape[-1]) * (1e-12 * gram + 1e-30)
    # `solve` takes several times as long over so many right-hand sides.
    influence: Floats = np.linalg.inv(gram + ridge) @ weighted
    return influence


def _limits(
    free: Floats,
    mix: Floats,
    influence: Floats,
    shapes: Floats,
    noise0: Floats,
    unit: Floats,
    z: Floats,
) -> tuple[Floats, Floats]:
    """Score limits: the variance is taken at each limit, since it grows with prevalence."""
    own = np.eye(mix.shape[1], dtype=bool)
    response = influence @ shapes

    def spread(amounts: Floats) -> Floats:
        """Of each class's estimate, from each true class."""
        mean, size = influence @ amounts, amounts.sum(1)[:, None]
        variance: Floats = influence**2 @ amounts - 2 * response * mean + response**2 * size
        return variance.clip(0)

    others = ratio((mix[:, None] + 1e-12) * ~own, ((mix[:, None] + 1e-12) * ~own).sum(2)[..., None])
    window, baseline = spread(shapes), spread(noise0)
    window_own, window_rest = window[:, own], (window * others).sum(2)
    baseline_own, baseline_rest = baseline[:, own], (baseline * others**2).sum(2)
    half_event = np.abs(influence).max(2) * unit / 2

    def limit(sign: int) -> Floats:
        centre = free.clip(0, 1)
        t = centre
        for _ in range(8):
            variance = unit * (t * window_own + (1 - t) * (window_rest + t))
            variance += t**2 * baseline_own + (1 - t) ** 2 * baseline_rest
            reach: Floats = (centre + sign * (z * np.sqrt(variance) + half_event)).clip(0, 1)
            t = (t + reach) / 2
        return reach

    # Classes that look alike cannot be told apart at all.
    separable = np.abs(response - own).max(2) < 0.01
    return np.where(separable, limit(-1), 0), np.where(separable, limit(1), 1)
