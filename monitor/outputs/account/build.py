"""Puts a model's account together."""

import math
from typing import Any

import numpy as np

from monitor.advice.goals import Goal
from monitor.advice.watched import advise_model
from monitor.baselines.eras import clip
from monitor.baselines.snapshot import Model, Snapshot
from monitor.errors import InputError
from monitor.evaluate.reading import Readings
from monitor.labels import canonical
from monitor.outcomes.batch import SeriesBatch
from monitor.outcomes.watermarks import has_early_view
from monitor.outputs.account import details
from monitor.outputs.account.focus import most_telling, prior_harms
from monitor.outputs.account.moment import documents, narrowed, readings_at, snapshot_of
from monitor.outputs.account.question import BadQuestion, Question
from monitor.outputs.account.schema import Account, Advice, Reading
from monitor.outputs.account.segments import ranked_segments
from monitor.outputs.account.story import Situation, tell
from monitor.outputs.account.trend import trend
from monitor.outputs.account.words import listed, moment
from monitor.report import Report
from monitor.times import format_duration, from_datetime


def account_of(report: Report, question: Question) -> Account:
    name, report = question.name, narrowed(report, question.name)
    snapshot = snapshot_of(report)
    question = _checked(snapshot, question)
    settings, model = snapshot.config.model(name), snapshot.models.get(name)
    at = question.at if question.at is not None and question.at < report.clock else None

    blocks = readings_at(report, name, at)
    readings = documents(blocks)
    focus = most_telling(readings, settings.min_precision, question)
    found: dict[str, Any] = {"threshold": settings.threshold}
    if model and focus:
        found |= _evidence(snapshot, model, focus, readings) | _advice(snapshot, blocks, focus)

    status = report.models.get(name) if at is None else None
    situation = Situation(snapshot.config, name, report.clock, at, model, status, readings, focus)
    return Account(
        model=name,
        clock=moment(report.clock),
        at=None if at is None else moment(at),
        story=tell(situation, found.get("advice"), found.get("target_precision")),
        reading=focus,
        readings=[reading for reading in readings if not reading.segment],
        classes=list(settings.classes),
        confidence=snapshot.config.confidence,
        min_precision=settings.min_precision,
        capacity=settings.capacity,
        last_prediction=moment(model.last_prediction) if model else None,
        **found,
    )


def _checked(snapshot: Snapshot, question: Question) -> Question:
    """With the class as the config spells it."""
    settings, windows = snapshot.config.model(question.name), snapshot.config.windows
    if question.window not in (None, *windows):
        known = ", ".join(map(format_duration, windows))
        raise BadQuestion(f"window: it must be one of {known}")
    if question.view == "early" and not has_early_view(settings):
        raise BadQuestion("view: `early` exists only where flags settle sooner than the rest")
    if question.class_ is None:
        return question
    reported = {canonical(name): name for name in settings.classes[settings.binary :]}
    if (class_ := reported.get(canonical(question.class_))) is None:
        raise BadQuestion(f"class: this model reports {listed(list(reported.values()), 10)}")
    return question.model_copy(update={"class_": class_})


def _evidence(
    snapshot: Snapshot, model: Model, focus: Reading, readings: list[Reading]
) -> dict[str, Any]:
    era, window = clip(model.eras, focus.length, from_datetime(focus.end))
    settings, baseline = snapshot.config.model(model.name), model.baselines[era][0]
    batch = SeriesBatch(snapshot.history, settings, model.timing, np.array(model.series[:1]))
    cells, coarse = batch.cells([window]), window.start < snapshot.history.fine_since
    shown = details.shown_classes(batch, cells, focus)
    return {
        "threshold": era.threshold,
        "baseline_span": baseline and baseline.span and tuple(map(moment, baseline.span)),
        "trend": trend(snapshot, model, focus, None),
        "segments": ranked_segments(snapshot, model, era, focus, readings),
        "confusion": details.confusion(batch, window, focus, shown),
        "labels": details.labels(batch, window, cells, shown),
        "scores": details.scores(batch, cells, baseline, focus, coarse=coarse),
    }


def _advice(snapshot: Snapshot, blocks: list[Readings], focus: Reading) -> dict[str, Any]:
    """Aims for the floor, or else to win back what a prior shift took."""
    settings, then = snapshot.config.model(focus.model), focus.then.precision
    target = settings.min_precision
    if not target and then and prior_harms(focus):
        target = math.floor(then * 100) / 100 or then
    if not settings.binary:
        return {"no_advice": "one threshold does not set the precision of one class among many"}
    if focus.verdict == "unconfirmed_shift" or focus.harm_is_open:
        return {"no_advice": "the baseline's scores hold only if the model has not changed"}
    if focus.verdict == "population_shift":
        return {"no_advice": "the baseline's scores do not stand for today's cases"}
    try:
        advice = advise_model(snapshot, blocks, focus.model, Goal(precision=target, curve=True))
    except InputError as error:
        return {"no_advice": str(error)}
    return {"advice": Advice.model_validate(advice), "target_precision": target}
