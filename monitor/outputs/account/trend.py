"""One class, window and view of a model, over time."""

from monitor.outputs.account.moment import countable_ends, documents, take, whole_only
from monitor.outputs.account.schema import Reading
from monitor.readings.ledger import Ledger, Model
from monitor.readings.reading import ESTIMATES, View
from monitor.times import DAY, ceil_to, from_datetime

_MOST_POINTS, _FEWEST_POINTS = 48, 12
_MOST_PAGES = 1200
_MOST_TABLE_CELLS = 200_000
"""With `_MOST_PAGES`, this bounds the work: long windows and many classes get fewer points."""


def trend(ledger: Ledger, model: Model, focus: Reading) -> list[Reading]:
    model, ends = whole_only(model), _ends(ledger, model, focus)
    points = _at(ledger, model, focus, focus.view, ends)
    if focus.view == "live":
        points = _withdraw(ledger, model, focus, points)
    # The focus may hold on to a verdict that a window on its own would not reach.
    return sorted([focus, *(p for p in points if p.end != focus.end)], key=lambda p: p.end)


def _ends(ledger: Ledger, model: Model, focus: Reading) -> list[int]:
    history, length, end = ledger.history, focus.length, from_datetime(focus.end)
    reach = max(8 * length, min(24 * length, DAY))
    if focus.onset:
        reach = max(reach, (end - from_datetime(focus.onset)) * 3 // 2)
    last = min(end + reach // 3, model.timing.end(focus.view))
    first = max(last - reach * 4 // 3 if last > end else end - reach, model.first_prediction)
    classes = len(ledger.config.model(model.name).classes)
    points = min(max(_MOST_PAGES * history.span // length, _FEWEST_POINTS), _MOST_POINTS)
    points = max(min(points, _MOST_TABLE_CELLS // classes**2), 1)
    stride = ceil_to(max((last - first) // points, 1), history.step)
    wanted = [*range(end - stride, first, -stride), *range(end + stride, last + 1, stride)]
    return countable_ends(ledger, model, length, wanted)


def _at(ledger: Ledger, model: Model, like: Reading, view: View, ends: list[int]) -> list[Reading]:
    blocks = ledger.readings(view, [model], [(like.length, end) for end in ends])
    return documents(take(block, [block.class_.index(like.class_)]) for block in blocks)


def _withdraw(ledger: Ledger, model: Model, focus: Reading, points: list[Reading]) -> list[Reading]:
    """Live estimates do not stand where the outcomes, as far as they go, show a model change."""
    broken = set()
    views: tuple[View, ...] = ("settled", "early")
    for view in views:
        latest = model.timing.end(view)
        wanted = [min(from_datetime(point.end), latest) for point in points]
        judged = _at(
            ledger, model, focus, view, countable_ends(ledger, model, focus.length, wanted)
        )
        changed = {from_datetime(one.end) for one in judged if one.model_changed}
        broken |= {n for n, end in enumerate(wanted) if end in changed}
    lesser = {"stable": "insufficient_data", "prior_shift": "unconfirmed_shift"}
    return [
        point.model_copy(
            update=dict.fromkeys(ESTIMATES) | {"verdict": lesser.get(point.verdict, point.verdict)}
        )
        if n in broken
        else point
        for n, point in enumerate(points)
    ]
