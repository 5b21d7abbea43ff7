"""Puts a model's account together."""

import math
from typing import Any

import numpy as np

from monitor.errors import InputError
from monitor.labels import canonical
from monitor.outputs.account import details
from monitor.outputs.account.focus import most_telling, prior_harms
from monitor.outputs.account.moment import documents, ledger_of, narrowed, readings_at
from monitor.outputs.account.question import BadQuestion, Question
from monitor.outputs.account.schema import Account, Advice, Reading
from monitor.outputs.account.segments import ranked_segments
from monitor.outputs.account.story import Situation, tell
from monitor.outputs.account.trend import trend
from monitor.outputs.account.words import listed, moment
from monitor.readings.advice import Goal
from monitor.readings.cohort import Cohort
from monitor.readings.feeds import has_early_view
from monitor.readings.ledger import Ledger, Model
from monitor.readings.model_advice import advise_model
from monitor.readings.reading import Readings
from monitor.readings.report import Report
from monitor.readings.thresholds import clip
from monitor.times import format_duration, from_datetime


def account_of(report: Report, question: Question) -> Account:
    name, report = question.name, narrowed(report, question.name)
    ledger = ledger_of(report)
    question = _checked(ledger, question)
    settings, model = ledger.config.model(name), ledger.models.get(name)
    at = question.at if question.at is not None and question.at < report.clock else None

    blocks = readings_at(report, name, at)
    readings = documents(blocks)
    focus = most_telling(readings, settings.min_precision, question)
    found: dict[str, Any] = {"threshold": settings.threshold}
    if model and focus:
        found |= _evidence(ledger, model, focus, readings) | _advice(ledger, blocks, focus)

    status = report.models.get(name) if at is None else None
    situation = Situation(ledger.config, name, report.clock, at, model, status, readings, focus)
    return Account(
        model=name,
        clock=moment(report.clock),
        at=None if at is None else moment(at),
        story=tell(situation, found.get("advice"), found.get("target_precision")),
        reading=focus,
        readings=[reading for reading in readings if not reading.segment],
        classes=list(settings.classes),
        confidence=ledger.config.confidence,
        min_precision=settings.min_precision,
        last_prediction=moment(model.last_prediction) if model else None,
        **found,
    )


def _checked(ledger: Ledger, question: Question) -> Question:
    """With the class as the config spells it."""
    settings, windows = ledger.config.model(question.name), ledger.config.windows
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
    ledger: Ledger, model: Model, focus: Reading, readings: list[Reading]
) -> dict[str, Any]:
    era, window = clip(model.eras, focus.length, from_datetime(focus.end))
    settings, baseline = ledger.config.model(model.name), model.baselines[era][0]
    cohort = Cohort(ledger.history, settings, model.timing, np.array(model.series[:1]))
    cells, coarse = cohort.cells([window]), window.start < ledger.history.fine_since
    shown = details.shown_classes(cohort, cells, focus)
    return {
        "threshold": era.threshold,
        "baseline_span": baseline and baseline.span and tuple(map(moment, baseline.span)),
        "trend": trend(ledger, model, focus),
        "segments": ranked_segments(ledger, model, era, focus, readings),
        "confusion": details.confusion(cohort, window, focus, shown),
        "labels": details.labels(cohort, window, cells, shown),
        "scores": details.scores(cohort, cells, baseline, focus, coarse=coarse),
    }


def _advice(ledger: Ledger, blocks: list[Readings], focus: Reading) -> dict[str, Any]:
    """Aims for the floor, or else to win back what a prior shift took."""
    settings, then = ledger.config.model(focus.model), focus.then.precision
    target = settings.min_precision
    if not target and then and prior_harms(focus):
        target = math.floor(then * 100) / 100 or then
    if not settings.binary:
        return {"no_advice": "one threshold does not set the precision of one class among many"}
    if focus.verdict == "unconfirmed_shift":
        return {"no_advice": "the baseline's scores hold only if the model has not changed"}
    try:
        advice = advise_model(ledger, blocks, focus.model, Goal(precision=target, curve=True))
    except InputError as error:
        return {"no_advice": str(error)}
    return {"advice": Advice.model_validate(advice), "target_precision": target}
