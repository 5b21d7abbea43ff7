"""The spans of time over which a model's serving threshold and classes stayed the same."""

from collections.abc import Sequence
from typing import NamedTuple

from monitor.baselines.baseline import Baseline, at_threshold
from monitor.outcomes.batch import Window
from monitor.times import FOREVER, NEVER


class Era(NamedTuple):
    start: int
    stop: int
    """The next era may start later: it is not known when exactly in between the change came."""
    threshold: float | None
    classes_since: int = NEVER
    """No baseline holds across the time at which a class was added."""


ALWAYS = Era(NEVER, FOREVER, None)


def era_at(eras: Sequence[Era], time: int) -> Era:
    return next(era for era in reversed(eras) if era.start <= time)


def clip(eras: tuple[Era, ...], length: int, end: int) -> tuple[Era, Window]:
    """The era that a window ends in, and the part of the window that lies within it."""
    era = era_at(eras, end - 1)
    return era, Window(length, max(end - length, era.start), min(end, era.stop))


def in_era(baseline: Baseline, home: Era, era: Era, *, given: bool) -> Baseline | None:
    """The baseline made in `home`, as it applies in `era`; None if its scores cannot say."""
    if era.classes_since != home.classes_since:
        return None
    # A file may have been cut at any threshold, whereas a stream was cut at the one served.
    foreign = given and home.threshold is not None and baseline.cut_elsewhere(home.threshold)
    if era.threshold is None:
        return baseline if home.threshold is None or foreign else None
    if era.threshold == home.threshold and not foreign:
        return baseline
    return at_threshold(baseline, era.threshold) if baseline.scored else None
