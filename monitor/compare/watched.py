"""Compares two versions of a watched model, from its counts."""

from dataclasses import replace

import numpy as np

from monitor.bands import coarsen
from monitor.baselines.eras import era_at
from monitor.baselines.snapshot import Model, Snapshot
from monitor.compare.comparison import Comparison
from monitor.compare.overlap import side_by_side
from monitor.compare.trial import Arm, Terms, in_strata, split
from monitor.counts.cells import Cells, model_of, segment_of, series_of
from monitor.events import SHADOW
from monitor.outcomes.batch import SeriesBatch, Window
from monitor.outcomes.observe import Observed, observe
from monitor.outcomes.watermarks import View
from monitor.times import ceil_to

APART = "The two versions have not run at the same time, and other times differ by themselves."


def compare(
    snapshot: Snapshot,
    model: Model,
    incumbent: int,
    candidate: int,
    start: int,
    end: int,
    view: View = "settled",
    error_rate: float | None = None,
) -> Comparison:
    """The versions are series. That of the whole model stands for the traffic that names none.

    The bounds hold over all calls with one `start` and a growing `end`, but for `error_rate`,
    which is by default what `confidence` leaves.
    """
    history, settings = snapshot.history, snapshot.config.model(model.name)
    whole = np.array([series_of(model_of(candidate))])
    batch = SeriesBatch(history, settings, model.timing, whole)
    start = max(start, *history.begins[:1], era_at(model.eras, end - 1).classes_since)
    start = ceil_to(start, history.span if start < history.fine_since else history.step)
    end = min(end, model.timing.end(view))
    if SHADOW in (snapshot.segment_names[segment_of(one)][0] for one in (incumbent, candidate)):
        return Comparison(notes=("A shadow is compared on the cases that both versions scored.",))
    cells = side_by_side(snapshot, batch, (incumbent, candidate), start, end)
    if not cells:
        return Comparison(notes=(APART,))
    window, versions = cells

    era = era_at(model.eras, window.end - 1)
    usual = model.baselines[era][0] if model.series[0] == whole[0] else None
    expected = snapshot.stack([_alone(model)], era).expected if usual else None
    # How outcomes arrive is a matter of the feed, which the whole model shows best.
    observed = observe(batch, view, [window], expected)
    bursts = usual.dispersion[-1].max() if usual and usual.dispersion is not None else 1
    rate = error_rate or 1 - snapshot.config.confidence
    terms = Terms(settings.classes, snapshot.config.tolerance, rate, float(bursts))
    arms = [_arm(cells, observed, batch, window) for cells in versions]
    found = split(*in_strata(arms[0], arms[1], history.span), terms)
    notes = tuple(text for _, text in observed.notes.get(0, ()))
    if not found.together:
        return replace(found, notes=notes or (APART,))
    return replace(found, start=max(found.start, start), end=window.end, notes=notes + found.notes)


def _arm(cells: Cells, observed: Observed, batch: SeriesBatch, window: Window) -> Arm:
    kept = cells.count > 0
    for span in batch.settings.exclude:
        kept &= (cells.ts + batch.stretch(window) <= span.start) | (cells.ts >= span.end)
    cells, label = observed.believe(replace(cells, row=0 * cells.row)[kept])
    band = coarsen(cells.band) if window.start < batch.history.fine_since else cells.band
    return Arm(cells.ts, cells.predicted, band, label, cells.count)


def _alone(model: Model) -> Model:
    baselines = {era: all_[:1] for era, all_ in model.baselines.items()}
    return replace(model, series=model.series[:1], baselines=baselines)
