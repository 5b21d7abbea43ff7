"""Whether the cases after a change's likeliest end are as usual again."""

from typing import NamedTuple

import numpy as np

from monitor.baselines.compare import Compared, Predicted, hour_spans
from monitor.incidents.signs import Kind
from monitor.incidents.subject import Subject
from monitor.outcomes.batch import Window
from monitor.outcomes.observe import observe
from monitor.stats.confusion import reported
from monitor.stats.drift import DOUBT
from monitor.stats.signals import Signal, Signals
from monitor.times import HOUR

_OF_THE_MODEL = np.isin(
    list(Signal),
    [
        Signal.RECALL,
        Signal.FPR,
        Signal.ODDS_RATIO,
        Signal.LEVEL,
        Signal.AUC,
        Signal.RANKING,
    ],
)
_TRUST = 3
HIDING = 12 * HOUR


class Recovery(NamedTuple):
    evidence: float
    """The log likelihood ratio of the usual level against the incident's."""
    lingers: bool
    """Whether some of the change is surely left."""


def recovery(subject: Subject, start: int, turn: int, end: int, traced: float = 0) -> Recovery:
    """Compares the time from `turn` with that before it, allowing for the stream's wander.

    `traced` is the evidence of the scores' whole table, which takes the hours as independent.
    """
    snapshot, batch = subject.snapshot, subject.batch
    start = min(subject.countable(start), turn - 1)
    windows = [Window(b - a, a, b) for a, b in ((start, turn), (turn, end))]
    stack = subject.stack(start)
    if subject.view == "live":
        predicted = Predicted(stack, batch, windows, batch.totals(windows, "by_score"))
        signals = Signals.of(predicted.distances(), predicted.reference.dispersion.bursts)
    else:
        observed = observe(batch, subject.view, windows, stack.expected)
        if observed.too_soon.any():
            return Recovery(0, lingers=False)
        signals = Compared(stack, batch, windows, observed).signals()
    departure = stack.usual.departure(signals, hour_spans(windows))

    own = slice(None), reported(batch.classes).tolist().index(subject.class_)
    (during, after), (z, z_after) = departure.excess[own], departure.z[own]
    moved = np.abs(z) > min(DOUBT, 0.9 * np.abs(z).max())
    # A prior shift that outlasts a model change must not keep it open.
    if subject.kind in (Kind.MODEL, Kind.SEGMENT) and (moved & _OF_THE_MODEL).any():
        moved &= _OF_THE_MODEL
    left = (after * np.sign(during)).clip(0)
    matters = left > np.log1p(snapshot.config.tolerance) * Signal.units() / 2
    variance = (signals.variance + departure.wander**2)[own][1]
    power = np.nan_to_num(during**2 / variance) * moved
    # The signal that can tell best is chosen without a look at what it says.
    best = int(power.argmax())
    evidence = power[best] * (0.5 - left[best] / abs(during[best])) if power[best] else 0
    evidence = max(evidence, min(traced / _TRUST, evidence * _TRUST))
    # Where scores follow the time of day, a fault can hide for a morning.
    evidence *= min((end - turn) / HIDING, 1) if subject.restless else 1
    return Recovery(float(evidence), bool((moved & matters & (np.abs(z_after) > DOUBT)).any()))
