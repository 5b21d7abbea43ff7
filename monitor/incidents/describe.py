"""What there is to say of an incident's whole span."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from msgspec import structs

from monitor.baselines.snapshot import Snapshot
from monitor.evaluate import evaluate
from monitor.incidents.explain import explained
from monitor.incidents.incident import Incident
from monitor.incidents.signs import Kind
from monitor.incidents.subject import Subject
from monitor.outcomes.watermarks import View


def describe(
    snapshot: Snapshot,
    incident: Incident,
    end: int,
    others: Iterable[Incident],
    view: View | None = None,
) -> Incident:
    """Up to `end`, in the incident's own view unless one with more outcomes has come so far."""
    snapshot = snapshot.about(incident.model, incident.class_)
    figures = figures_of(snapshot, incident, incident.start, end, view or incident.view)
    if figures is None:
        return incident
    kind, found = (Kind.of(c, incident.segment) for c in (incident.cause, figures["verdict"]))
    # The whole span can settle a doubt, or show a prior shift beside a model change.
    tells_more = kind == Kind.DOUBT < found or kind == found != Kind.SHIFT
    cause = figures["verdict"] if tells_more and figures["harmful"] else incident.cause
    incident = structs.replace(incident, figures=figures, cause=cause)
    return explained(snapshot, incident, end, others, view)


def figures_of(
    snapshot: Snapshot, incident: Incident, start: int, end: int, view: View
) -> dict[str, Any] | None:
    """A reading of the incident's series and class, over as much of the span as is still kept."""
    subject = Subject.of(snapshot, incident, end)
    if not subject or (start := subject.countable(start)) >= end:
        return None
    model = replace(snapshot.models[incident.model], breaks=())
    [block] = evaluate(snapshot, view, [model], [(end - start, end)])
    places = list(zip(block.segment, block.class_, strict=True))
    if (own := (incident.segment, incident.class_)) not in places:
        return None
    return next(block.take([places.index(own)]).rows())
