"""From a sign that no incident accounts for to an incident: a new one, or one that it joins."""

from collections.abc import Sequence

import numpy as np
from msgspec import structs

from monitor.baselines.breaks import last_break
from monitor.baselines.snapshot import Snapshot
from monitor.incidents.course import Course, trace
from monitor.incidents.incident import Incident, Severity
from monitor.incidents.recovery import HIDING
from monitor.incidents.signs import Kind, Sign
from monitor.incidents.subject import Subject
from monitor.stats.arrays import scale_odds
from monitor.times import DAY, FOREVER

_FIRST_REACH = 8 * DAY
"""Long enough to tell a decay from a step."""
_PAUSE = 0.1
"""Of an incident's predictions. After fewer than that, the same change is the same incident."""
_JOLT = 2
"""The factor on the odds of an error by which a decay becomes a sudden change."""


def kind_of(incident: Incident) -> Kind:
    return Kind.of(incident.cause, incident.segment)


def severity(incident: Incident) -> Severity:
    sudden = kind_of(incident) == Kind.MODEL and not incident.gradual
    return "page" if sudden or incident.floors else "ticket"


def earliest(snapshot: Snapshot, sign: Sign, length: int) -> int:
    """How far back from the sign's end a change can be sought, up to `length`."""
    model, settings = snapshot.models[sign.model], snapshot.config.model(sign.model)
    last = last_break(model.breaks, settings, model.timing, sign.view, length, sign.end)
    return max(last.end if last else sign.end - length, model.first_prediction)


def locate(subject: Subject, sign: Sign) -> Course:
    """Looks ever further back, while the change fills the time that has been looked at."""
    snapshot, reach = subject.snapshot, max(2 * sign.window, _FIRST_REACH)
    window = sign.end - sign.window
    while True:
        start = earliest(snapshot, sign, reach)
        course = trace(subject, start, sign.end, window, max(window, start))
        if course and course.start < window:
            course = trace(subject, start, sign.end, window, course.start)
        if course is None:
            return Course(min(max(start, window), sign.end - 1), sign.end)
        began = course.start if course.ramp is None else course.ramp
        if subject.countable(start) > sign.end - reach + DAY or began > start + reach / 4:
            return course
        reach *= 4


def accounts_for(incident: Incident, sign: Sign, since: int) -> bool:
    """Whether the sign, whose window was judged from `since`, is nothing new."""
    # What outcomes show outweighs what predictions alone suggested.
    overruled = incident.view == "live" != sign.view and sign.kind == Kind.SHIFT
    return incident.overlaps(since, sign.end) and kind_of(incident) >= sign.kind and not overruled


def joined(
    subject: Subject, sign: Sign, course: Course, incidents: Sequence[Incident]
) -> Incident | None:
    """The incident that turns out to be this change: a lesser one with the same beginning, or one
    that was closed too soon."""
    for one in sorted(incidents, key=lambda one: one.start, reverse=True):
        kind, end = kind_of(one), FOREVER if one.end is None else one.end
        vague = kind <= Kind.DOUBT or one.view == "live"
        if one.overlaps(course.start, course.end):
            halfway = (one.start + min(end, sign.end)) // 2
            if one.view == "live" or course.start <= max(halfway, min(one.detected, end)):
                return one
        elif end <= course.start and (kind == sign.kind or (vague and kind < sign.kind)):
            pause = subject.predictions(end, course.start)
            hid = subject.restless and course.start - end < HIDING
            if hid or pause <= _PAUSE * subject.predictions(one.start, end):
                return one
    return None


def with_sign(incident: Incident, sign: Sign, course: Course) -> Incident:
    """Open, and with the sign's cause."""
    start = course.start if course.ramp is None else course.ramp
    resumes = not incident.overlaps(start, course.end)
    gradual = sign.kind in (Kind.MODEL, Kind.SEGMENT) and course.ramp is not None
    return structs.replace(
        incident,
        cause=(sign.kind == Kind.SHIFT and course.shift) or sign.cause,
        class_=sign.class_,
        segment=sign.segment,
        view=sign.view,
        start=min(incident.start, start) if resumes else start,
        gradual=gradual or (resumes and incident.gradual),
        end=None,
        closed=None,
        ending=None,
    )


def jolted(signs: Sequence[Sign]) -> bool:
    """Whether a window is surely far worse than a longer one, as no slow decay makes it."""
    own = [sign for sign in signs if sign.kind == Kind.MODEL]
    for short in own:
        for long in (
            one for one in own if one.class_ == short.class_ and one.window > short.window
        ):
            (_, _, recall), (_, fpr, _) = short.rates
            usual_recall, usual_fpr = (np.array(rate[0]) for rate in long.rates)
            if recall < scale_odds(usual_recall, 1 / _JOLT) or fpr > scale_odds(usual_fpr, _JOLT):
                return True
    return False
