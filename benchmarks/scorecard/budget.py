"""False verdicts under continuous watching, against a budget of one a year for each model.

A year has half a million steps, so a plain G-test first picks out the windows that are at least
three standard deviations off. The product's evaluation then judges those; its bar is above four.
"""

from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np
from scipy.signal import lfilter
from scipy.special import chdtri, ndtr

from benchmarks.scorecard.world import print_table
from monitor.bands import band_of
from monitor.config import parse_config
from monitor.counts.cells import Cells
from monitor.counts.history import History
from monitor.readings.assess import assess
from monitor.readings.baseline import stack, summarise
from monitor.readings.cohort import Cohort, Window
from monitor.readings.feeds import Timing
from monitor.sources.simulator import THRESHOLD, Truth
from monitor.stats.dispersion import Dispersion
from monitor.stats.table import weigh
from monitor.times import DAY, MINUTE, NEVER, YEAR

CONFIG = parse_config({})
EDGES = np.array([0, 0.03, 0.1, 0.25, 0.5, 0.7, 1])
FLAGGED, BANDS = EDGES[:-1] >= THRESHOLD, band_of(EDGES[:-1]).astype(int)
MODELS = [
    (prevalence, per_hour, audit)
    for prevalence, per_hour in (
        (0.01, 20_000),
        (0.1, 2000 / 24),
        (0.0001, 1_000_000),
        (0.001, 20_000),
        (0.5, 20_000),
        (0.01, 1_000_000),
    )
    for audit in (1, 0.02, 0)
]
"""Prevalence, events an hour, and the share of the unflagged that is labelled."""
STREAMS = {
    "no change": {},
    "bursty: each case recurs about 8 times": {"repeats": 8},
    "daily rhythm of ±30% in prevalence": {"rhythm": 0.3},
    "wandering prevalence (blame of the model only)": {"wander": 0.5},
}
_SCREEN = 3.0


@dataclass(frozen=True)
class _Suspects(Cohort):
    """One series, with a window for each of the tables that the screen picked."""

    tables: np.ndarray

    def cells(self, windows, *, by_step=False):
        return _cells(self.tables)


def _cells(tables):
    row, interval, label = np.nonzero(tables)
    count = tables[row, interval, label].astype(float)
    return Cells(row, 0 * row, FLAGGED[interval] * 1, BANDS[interval], label - 1, count)


def _stream(rng, prevalence, per_hour, audit, minutes, calm, repeats=1, rhythm=0.0, wander=0.0):
    """Counts by minute, score interval and label (none, negative, positive)."""
    shift = rhythm * np.sin(np.arange(minutes) * 2 * np.pi * MINUTE / DAY)
    if wander:
        pull = MINUTE / DAY
        steps = rng.normal(0, wander * np.sqrt(2 * pull), minutes - calm)
        shift[calm:] += lfilter([1], [1, pull - 1], steps)
    odds = prevalence / (1 - prevalence) * np.exp(shift)
    mix = np.stack([1 / (1 + odds), odds / (1 + odds)], axis=1)[:, None]
    means = 2 * Truth(0.5).shares(EDGES) * mix * per_hour / 60 / repeats
    rate = np.where(FLAGGED, 1, audit)[:, None]
    cases = rng.poisson(np.dstack([(means * (1 - rate)).sum(2), means * rate]))
    if repeats > 1:
        cases[cases > 0] += rng.negative_binomial(cases[cases > 0], 1 / repeats)
    return cases


def _deviance(now, then):
    """Of the G-test that two tables, on the first axis, have the same shares."""

    def entropy(table):
        shares = table / sum(table).clip(1e-9)
        return -sum(table * np.log(shares.clip(1e-300)))

    return 2 * (entropy(now + then) - entropy(now) - entropy(then))


def _screen(tables, baseline, spread, model_only):
    """Time is the tables' last axis. Returns the suspects of the settled and the live view."""

    def pairs(table):
        (_, fp, tp), (unknown, tn, fn) = table[FLAGGED].sum(0), table[~FLAGGED].sum(0)
        tn = tn + unknown
        rates = {"recall": (tp, fn), "fpr": (fp, tn)}
        mix = {"precision": (tp, fp), "flags": (tp + fp, fn + tn), "prevalence": (tp + fn, fp + tn)}
        return {n: np.array(pair) for n, pair in (rates if model_only else rates | mix).items()}

    now, then = pairs(tables), pairs(baseline)
    off = {n: _deviance(now[n], then[n]) > _SCREEN**2 * getattr(spread, n) for n in now}
    live = off.get("flags", np.zeros_like(off["fpr"]))
    if baseline[~FLAGGED, 2].any():
        shapes = baseline[:, 1:] * (baseline.sum(1) / baseline[:, 1:].sum(1).clip(1))[:, None]
        shapes /= shapes.sum(0)
        scores, (fpr, tpr) = tables.sum(1), shapes[FLAGGED].sum(0)
        # Any one mix fits no better than the best, so this overstates the misfit.
        mix = ((scores[FLAGGED].sum(0) / scores.sum(0).clip(1) - fpr) / (tpr - fpr)).clip(0, 1)
        mixed = (mix * shapes[:, 1] + (1 - mix) * shapes[:, 0]) * baseline.sum()
        limit = spread.scores * chdtri(len(BANDS) - 2, 2 * ndtr(-_SCREEN))
        live = live | (_deviance(scores, mixed) > limit)
    return np.any(list(off.values()), axis=0), live


def false_alarms(rng, model, years, stream):
    """The findings of one model over all its windows and views. A run of them counts once."""
    prevalence, per_hour, _ = model
    learning = int(max(DAY / MINUTE, 200 / (0.6 * prevalence * per_hour / 60)))
    longest = max(CONFIG.windows) // MINUTE
    counts = _stream(
        rng, *model, learning + longest + int(years * YEAR / MINUTE), learning, **stream
    )
    cells = _cells(counts[:learning])
    sample = weigh(0 * cells.row, cells.row, cells.predicted, cells.band, cells.label, cells.count)
    [baseline] = summarise(sample, cells.row, (0, learning), 1, 2)
    baselines, spread = stack((baseline,), 2, CONFIG.confidence), Dispersion(*baseline.dispersion)
    timing = Timing(0, NEVER, 0, -NEVER, ())
    cohort = _Suspects(History(MINUTE, {}, NEVER), CONFIG.defaults, timing, np.array([0]), None)

    totals, alarms = np.moveaxis(counts, 0, 2).cumsum(2, dtype=float).copy(), 0
    for length in CONFIG.windows:
        steps = length // MINUTE
        # Long windows hardly change in a step, so they are looked at 240 times a window.
        ends = np.arange(learning + longest, len(counts), max(steps // 240, 1))
        tables = totals.take(ends, 2) - totals.take(ends - steps, 2)
        picked = _screen(tables, totals[..., [learning - 1]], spread, "wander" in stream)
        for view, suspect in zip(("settled", "live"), picked, strict=True):
            suspect = np.flatnonzero(suspect)
            if not len(suspect):
                continue
            windows = [Window(length, 0, length)] * len(suspect)
            some = replace(cohort, tables=np.moveaxis(tables[..., suspect], 2, 0))
            found = assess(CONFIG, some, baselines, view, windows, None).findings
            wrong = found.model if "wander" in stream else found.model | found.prior | found.moved
            alarms += (np.diff(ends[suspect[wrong[:, 0]]], prepend=-steps) > steps).sum()
    return alarms


def main(years=102):
    rows = []
    for name, stream in STREAMS.items():
        rng, models = np.random.default_rng(0), cycle(MODELS)
        alarms = sum(false_alarms(rng, next(models), 0.5, stream) for _ in range(2 * years))
        rows.append([name, years, alarms, f"{alarms / years:.2f}"])
    print_table("False verdicts", ["Stream", "Model-years", "False verdicts", "A year"], rows)
