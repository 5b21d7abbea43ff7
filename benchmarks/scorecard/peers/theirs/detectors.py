"""The peers' drift detectors, in every set-up worth trying, calibrated to one false-alarm rate.

Calibration takes hundreds of simulated days, which only ADWIN is fast enough for. The other rules
are restated on arrays, and `faithful` holds each against its library before any is used.
"""

from functools import cached_property

import numpy as np
from river.drift import ADWIN

from benchmarks.scorecard.peers.protocol import FALSE_ALARMS_A_WEEK, REFERENCE, calibrate

TN, FN, FP, TP = range(4)
ERRORS = {
    "all": ([FP, FN], [TP, TN]),
    "flags": ([FP], [TP]),
    "positives": ([FN], [TP]),
    "negatives": ([FP], [TN]),
}
"""The cells that are wrong and right, among the cases that a detector is shown."""
INPUTS = {
    "all errors": ["all"],
    "errors among flags": ["flags"],
    "errors in each class": ["positives", "negatives"],
}
CHUNKS = (5, 10, 15, 20, 30, 45, 60, 90)


class Errors:
    """Errors and cases by run and minute."""

    def __init__(self, counts, among):
        wrong, right = (counts[..., cells].sum(2) for cells in ERRORS[among])
        self.among, self.wrong, self.cases = among, wrong, wrong + right
        self.per_minute = max(round(self.cases[:, :REFERENCE].mean()), 1)

    @cached_property
    def places(self):
        """For each run, where among its cases the errors are, in random order within a minute."""
        rng, places = np.random.default_rng(0), []
        for wrong, cases in zip(self.wrong, self.cases, strict=True):
            right = cases - wrong
            before = np.repeat(right.cumsum() - right, wrong)
            before += rng.integers(np.repeat(right, wrong) + 1)
            places.append(np.sort(before) + np.arange(len(before)))
        return places

    def by_minute(self, alarmed_cases):
        alarms = np.zeros(self.cases.shape, bool)
        for run, cases in enumerate(alarmed_cases):
            alarms[run, self.cases[run].cumsum().searchsorted(cases, "right")] = True
        return alarms

    def rate(self, length):
        """Over the `length` minutes that end with each minute."""
        wrong, cases = (a.cumsum(1) for a in (self.wrong, self.cases))
        wrong, cases = (a - np.pad(a, [(0, 0), (length, 0)])[:, :-length] for a in (wrong, cases))
        return wrong / np.where(cases, cases, np.nan)


def ddm_alarms(places, warm_start, threshold):
    """DDM's statistic falls between errors, so only the cases at and just before them matter."""
    alarms, start = [], 0
    while len(places):
        seen, errors = places - start + 1, np.arange(1, len(places) + 1)
        n = np.stack([seen - 1, seen], 1).ravel()
        p = np.stack([errors - 1, errors], 1).ravel() / n.clip(1)
        s = np.sqrt(p * (1 - p) / n.clip(1))
        level = np.where(n > warm_start, p + s, np.inf)
        lowest = np.maximum.accumulate(np.arange(len(n)) * (level <= np.minimum.accumulate(level)))
        over = (n > warm_start) & (level > p[lowest] + threshold * s[lowest])
        if not over.any():
            break
        error = over.argmax() // 2
        alarms.append(places[error])
        start, places = places[error] + 1, places[error + 1 :]
    return alarms


def ddm(errors, minutes):
    warm_start = minutes * errors.per_minute
    return lambda knob: errors.by_minute(ddm_alarms(p, warm_start, knob) for p in errors.places)


def adwin(errors, minutes):
    """Fed the errors in each block of cases, and asked after every block."""
    size = minutes * errors.per_minute
    blocks = [
        np.bincount(places // size, minlength=total // size)[: total // size].tolist()
        for places, total in zip(errors.places, errors.cases.sum(1), strict=True)
    ]

    def alarms(values, delta):
        detector, found = ADWIN(delta, clock=1, min_window_length=2), []
        for block, value in enumerate(values, 1):
            detector.update(value)
            if detector.drift_detected:
                found.append(block * size - 1)
        return found

    return lambda knob: errors.by_minute(alarms(values, knob) for values in blocks)


def nannyml(errors, minutes):
    """Chunks that follow one another, against the mean ± knob × SD of the reference's chunks."""
    rate = errors.rate(minutes)
    reference = rate[:, minutes - 1 : REFERENCE : minutes]
    distance = np.abs(rate - np.nanmean(reference, 1)[:, None]) / np.nanstd(reference, 1)[:, None]
    # Each run's chunks start a minute later, since a change does not wait for one to begin.
    run, minute = np.indices(rate.shape)
    due = ((minute + 1 - run) % minutes == 0) & (minute + 1 >= REFERENCE + minutes)
    return lambda knob: due & (distance > knob)


def evidently(errors, minutes):
    """A sliding window, tested every minute against the reference ± a relative tolerance."""
    rate, reference = errors.rate(minutes), errors.rate(REFERENCE)[:, [REFERENCE - 1]]
    if errors.among != "negatives":  # accuracy, precision and recall are shares of right answers
        rate, reference = 1 - rate, 1 - reference
    distance = np.abs(rate - reference) / reference
    return lambda knob: distance > knob


PEERS = {
    "River DDM": (ddm, "warm start {} min", (60, 240), (1.2, 8)),
    "River ADWIN": (adwin, "blocks of {} min", (1,), (4, 1e-6, 7)),
    "NannyML": (nannyml, "chunks of {} min", CHUNKS, (1, 30)),
    "Evidently": (evidently, "last {} min, every minute", CHUNKS, (1e-4, 30, 14)),
}
"""The rule, the sizes tried, and the range of its knob."""


def answer(streams):
    """Alarms by peer, input, set-up and stream, from counts by run, minute and cell."""
    from benchmarks.scorecard.peers.theirs import faithful

    faithful.verify(streams["FPR ×3"])
    errors = {(name, a): Errors(counts, a) for name, counts in streams.items() for a in ERRORS}
    results = {}
    for peer, (rule, wording, sizes, (loosest, strictest, *halvings)) in PEERS.items():
        for shown, parts in INPUTS.items():
            for size in sizes:
                rate, alarms = FALSE_ALARMS_A_WEEK / len(parts), dict.fromkeys(streams, False)
                for among in parts:
                    unchanged = rule(errors["none", among], size)
                    knob = calibrate(unchanged, loosest, strictest, rate, *halvings)
                    for name in streams:
                        alarms[name] = alarms[name] | rule(errors[name, among], size)(knob)
                results[peer, shown, wording.format(size)] = alarms
    return results
