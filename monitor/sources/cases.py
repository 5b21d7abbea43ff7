"""A file of labelled cases, weighted like a stream's: for a baseline, or for threshold advice."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from monitor.advice.curve import Scored
from monitor.advice.goals import Goal, advise
from monitor.bands import band_of, coarsen
from monitor.catalog import Catalog
from monitor.config import Config, parse_config
from monitor.config.decisions import chosen_decision, member_name, parts_of
from monitor.errors import InputError
from monitor.events import Predictions
from monitor.stats.arrays import Ints
from monitor.stats.dispersion import STRETCHES
from monitor.stats.table import Sample, weigh
from monitor.times import DAY, NEVER

log = logging.getLogger(__name__)


def read_cases(path: Path, catalog: Catalog, model: str) -> Predictions:
    """With an empty label read as the model's `missing` says."""
    from monitor.sources.files import read_labelled

    rows = read_labelled(path, catalog, model, keep_unlabelled=True)
    missing = catalog.config.model(model).missing
    negative = np.array([missing.unflagged, missing.flagged]) == "negative"
    label = np.where(negative[rows.predicted.clip(0, 1)], rows.label.clip(0), rows.label)
    if len(np.unique(label[label >= 0])) < 2:
        of = f" for {decision}" if (decision := parts_of(model)[1]) else ""
        raise InputError(
            f"the labels{of} in {path} are all of one class. "
            "If an empty label means negative, set `missing: negative` in the config"
        )
    return replace(rows, label=label)


def span_of(rows: Predictions) -> tuple[int, int] | None:
    first, last = int(rows.ts.min()), int(rows.ts.max())
    return (first, last + 1) if NEVER < first < last else None


def weigh_cases(rows: Predictions, series: Ints) -> Sample:
    """Series 0 is the whole model; the others are segments, which keep coarser score bands."""
    band = band_of(rows.score).astype(np.int64)
    span = span_of(rows)
    stretch = (rows.ts - span[0]) * STRETCHES // (span[1] - span[0]) if span else 0 * series
    predicted, label = rows.predicted.clip(0).astype(np.int64), rows.label.astype(np.int64)
    band = np.where(series > 0, coarsen(band), band)
    return weigh(series, stretch, predicted, band, label, np.ones(len(rows)))


def advise_from_files(
    path: Path,
    confirm: Path | None,
    config: Config | None,
    model: str | None,
    goal: Goal,
    decision: str | None = None,
) -> dict[str, Any]:
    config = config or parse_config({})
    model = model or config.unnamed_model
    model = member_name(model, chosen_decision(config.model(model).decision_names, decision))
    cases, per_day = _scored(path, config, model)
    return advise(
        cases,
        goal,
        held_out=_scored(confirm, config, model)[0] if confirm else None,
        per_day=per_day,
        multiclass=not config.model(model).binary,
        confidence=config.confidence,
    )


def _scored(path: Path, config: Config, model: str) -> tuple[Scored, float | None]:
    """The cases, and how many come a day where the file has times."""
    rows = read_cases(path, Catalog(config), model)
    span, scored = span_of(rows), ~np.isnan(rows.score)
    per_day = span and len(rows) * DAY / (span[1] - span[0])
    if not scored.any():
        raise InputError(f"{path} has no scores; name their column under `fields.score`")
    if not scored.all():
        log.warning("skipped %d rows of %s that have no score", (~scored).sum(), path)
    rows = rows[scored]
    sample = weigh_cases(rows, np.zeros(len(rows), np.int64))
    labelled = sample.label >= 0
    if sample.weighted[~labelled].sum() > 0.01 * len(rows):
        raise InputError(
            f"{path} has no labels for part of its scores or times, so recall cannot be known. "
            "Label a random sample of those rows too"
        )
    positive = rows.label == (1 if config.model(model).binary else rows.predicted)
    return Scored(rows.score, positive, sample.count, sample.weighted)[labelled], per_day
