"""What there is to say about each model beside its readings."""

from collections.abc import Mapping

import numpy as np

from monitor.config.baseline import LearnedBaseline
from monitor.counts.cells import series_of
from monitor.readings.delays import delay_cells, quantiles
from monitor.readings.learning import Attempt
from monitor.readings.ledger import Ledger, Model
from monitor.readings.model_advice import advise_for_floors
from monitor.readings.reading import Readings
from monitor.readings.report import LabelHealth, ModelStatus
from monitor.stats.arrays import ratio, total_by
from monitor.times import DAY, NEVER, floor_to


def statuses(
    ledger: Ledger,
    active: list[Model],
    attempts: Mapping[int, Attempt],
    readings: tuple[Readings, ...],
) -> dict[str, ModelStatus]:
    config = ledger.config
    found = {
        name: ModelStatus(NEVER, NEVER, 0, None, None, settings.min_precision, {}, None)
        for name, settings in config.models.items()
        if name not in ledger.models
    }
    labels, advice = _label_health(ledger, active), advise_for_floors(ledger, readings)
    for model in active:
        settings, timing = config.model(model.name), model.timing
        learns = isinstance(settings.baseline, LearnedBaseline)
        baseline, attempt = model.baselines[model.eras[-1]][0], attempts.get(model.series[0])
        due = floor_to(timing.live - settings.settle_all, config.step)
        found[model.name] = ModelStatus(
            model.last_prediction,
            timing.settled if timing.settled > model.first_prediction else NEVER,
            max(due - max(timing.settled, model.first_prediction), 0),
            baseline.span if baseline else None,
            attempt.describe() if learns and attempt else None,
            settings.min_precision,
            labels[model.name],
            advice.get(model.name),
        )
    return found


def _label_health(ledger: Ledger, models: list[Model]) -> dict[str, dict[str, LabelHealth]]:
    health = {}
    for cohort, members in ledger.cohorts(models):
        codes, end = cohort.models()[0], cohort.timing.settled
        start = floor_to(end - DAY, ledger.history.span)
        shape = len(codes), cohort.classes
        cells = ledger.history.totals(series_of(codes), [(start, end)], "unbanded")
        index = cells.row, cells.predicted
        labelled = total_by(shape, index, cells.count * (cells.label >= 0))
        coverage = ratio(labelled, total_by(shape, index, cells.count))
        delays = quantiles(delay_cells(ledger.history, codes, start, end), *shape, [0.5, 0.95])
        for model, rows in zip(members, np.stack([coverage, *delays], -1).tolist(), strict=True):
            classes = ledger.config.model(model.name).classes
            health[model.name] = {
                c: LabelHealth(*row) for c, row in zip(classes, rows, strict=True)
            }
    return health
