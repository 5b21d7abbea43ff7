"""When a change began and ended, from the cases' scores and outcomes over time."""

from typing import NamedTuple

import numpy as np

from monitor.bands import NO_SCORE, coarsen
from monitor.baselines.baseline import Baseline
from monitor.incidents.signs import Kind
from monitor.incidents.subject import Subject
from monitor.outcomes.batch import Window
from monitor.outcomes.observe import observe
from monitor.stats.arrays import Floats, Ints, ratio, total_by
from monitor.stats.episode import find_episode, ramp_start
from monitor.stats.table import Sample
from monitor.times import DAY, floor_to

_QUANTILES = (0.2, 0.5, 0.8, 0.95), (0.5,)
"""Where the baseline's unflagged and flagged scores are cut."""
_BINS = sum(len(cuts) + 1 for cuts in _QUANTILES)
_FEW = 20
_GRADUAL = 2 * DAY
"""A change that takes longer than this to come on is a decay."""


class Course(NamedTuple):
    start: int
    end: int
    """The end of the search, if it may be going on."""
    ramp: int | None = None
    """Where a gradual change set out."""


def trace(subject: Subject, start: int, end: int, reaches: int) -> Course | None:
    """The likeliest episode in `[start, end)` that goes on past `reaches`."""
    baseline, history = subject.model.baselines[subject.era][0], subject.snapshot.history
    if not baseline or (start := subject.countable(start)) >= end:
        return None
    bins = _Bins(subject, baseline, coarse=start < history.fine_since)
    edges, counts = _over_time(subject, bins, start, end)
    grouped = _by_class if _classes_apart(subject, counts.sum(0)) else _by_score
    table, usual = grouped(counts), grouped(bins.usual())
    past = min(max(int(edges.searchsorted(reaches, side="right")) - 1, 0), len(table) - 1)
    first, stop, gain, weights = find_episode(table, usual, past)
    if gain <= 0:
        return None

    def sharpened(place: int, sign: int) -> int:
        """To the step, within the buckets on both sides."""
        low, high = int(edges[max(place - 1, 0)]), int(edges[min(place + 1, len(table))])
        if low < history.fine_since or high - low <= 2 * history.step:
            return int(edges[place])
        steps, fine = _over_time(subject, bins, low, high)
        gains = np.einsum("tgc,gc->t", grouped(fine), weights)
        totals = sign * np.concatenate([[0], gains.cumsum()])
        return int(steps[np.flatnonzero(totals == totals.max())[0 if sign > 0 else -1]])

    began, ended = sharpened(first, -1), sharpened(stop, 1)
    if began >= ended:
        began, ended = int(edges[first]), int(edges[stop])
    ramp = ramp_start(table, usual, weights, edges[:-1] / DAY)
    slow = ramp is not None and end - edges[ramp] > _GRADUAL and end - began > _GRADUAL / 2
    return Course(began, ended, int(edges[ramp]) if slow else None)


class _Bins:
    """Counts by label (none, another class, this class) and by a few ranges of scores."""

    def __init__(self, subject: Subject, baseline: Baseline, *, coarse: bool) -> None:
        self._class, self._baseline = subject.class_, baseline
        self._coarse = coarse or baseline.is_coarse
        self._cuts: list[Ints] = [np.array([], np.int64)] * 2
        sample = baseline.sample
        for flagged, quantiles in enumerate(_QUANTILES if baseline.scored else ()):
            own = sample[((sample.predicted == self._class) == flagged) & (sample.band != NO_SCORE)]
            below = np.bincount(self._bands(own), own.count, 1).cumsum()
            self._cuts[flagged] = below.searchsorted(np.multiply(quantiles, below[-1]))

    def count(self, sample: Sample, amounts: Floats, stretch: Ints, stretches: int) -> Floats:
        unflagged, flagged = (cuts.searchsorted(self._bands(sample)) for cuts in self._cuts)
        place = np.where(sample.predicted == self._class, _BINS - 1 - flagged, unflagged)
        label = np.where(sample.label < 0, 0, 1 + (sample.label == self._class))
        return total_by((stretches, 3, _BINS), (stretch, label, place), amounts)

    def usual(self) -> Floats:
        sample, prevalence = self._baseline.sample, self._baseline.prevalence
        table: Floats = self.count(sample, sample.weighted, 0 * sample.row, 1)[0]
        if prevalence:
            table[1:] *= ratio([[1 - prevalence], [prevalence]], table[1:].sum(1)[:, None], 0)
        return table

    def _bands(self, sample: Sample) -> Ints:
        return coarsen(sample.band) if self._coarse else sample.band


def _over_time(subject: Subject, bins: _Bins, start: int, end: int) -> tuple[Ints, Floats]:
    """The edges of the stretches, and the counts in each."""
    batch, window = subject.batch, Window(end - start, start, end)
    width = batch.stretch(window)
    edges = np.arange(floor_to(start, width), end + width, width).clip(start, end)
    sample, ts = observe(batch, subject.view, [window]).sample("all")
    return edges, bins.count(sample, sample.count, ts // width - start // width, len(edges) - 1)


def _classes_apart(subject: Subject, seen: Floats) -> bool:
    """A model change is sought within each class, so that no prior shift can mimic it. That takes
    outcomes for most cases, whatever their scores."""
    labelled = ratio(seen[1:].sum(0), seen.sum(0))[seen.sum(0) > _FEW]
    even = labelled.min(initial=1) > max(0.8 * labelled.max(initial=0), 0.5)
    return subject.kind in (Kind.MODEL, Kind.SEGMENT) and bool(even and seen[1:].any())


def _by_class(counts: Floats) -> Floats:
    return counts[..., 1:, :]


def _by_score(counts: Floats) -> Floats:
    """The scores of all cases, and the outcomes at each. How many get an outcome has no say."""
    table = np.zeros((*counts.shape[:-2], 1 + _BINS, _BINS))
    table[..., 0, :], table[..., 1:, :2] = counts.sum(-2), counts[..., 1:, :].swapaxes(-1, -2)
    return table
