"""An immutable view of the counts and baselines, from which any reading can be derived."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from monitor.config import Config
from monitor.counts.history import History
from monitor.readings.assess import assess
from monitor.readings.baseline import Baseline, Stack, stack
from monitor.readings.cohort import Cohort, Window
from monitor.readings.feeds import Timing
from monitor.readings.memory import Memory
from monitor.readings.present import present
from monitor.readings.reading import Readings, View
from monitor.readings.thresholds import Era, clip

_MOST_TABLE_CELLS = 2_000_000
"""Of one pass, which bounds its memory however many models of many classes there are."""


@dataclass(frozen=True)
class Model:
    """What is known of one model that has made predictions."""

    name: str
    series: tuple[int, ...]
    """Sorted: the whole model, then its segments."""
    first_prediction: int
    last_prediction: int
    timing: Timing
    eras: tuple[Era, ...]
    baselines: Mapping[Era, tuple[Baseline | None, ...]]
    """For each of `series`."""


@dataclass(frozen=True)
class Ledger:
    config: Config
    model_names: Sequence[str]
    """By code, like `segment_names`."""
    segment_names: Sequence[tuple[str, str]]
    history: History
    models: Mapping[str, Model]

    def readings(
        self,
        view: View,
        models: Iterable[Model],
        spans: Sequence[tuple[int, int]],
        memory: Memory | None = None,
    ) -> Iterator[Readings]:
        """For each of the `spans`, given as window length and end."""
        for cohort, members in self.cohorts(models):
            by_era: dict[tuple[Era, bool], list[tuple[Window, int]]] = defaultdict(list)
            for length, end in sorted(spans, key=lambda span: span[1]):
                era, window = clip(members[0].eras, length, end)
                by_era[era, window.start < self.history.fine_since].append((window, end))
            for (era, coarse), pairs in by_era.items():
                windows = [window for window, _ in pairs]
                baselines = self.stack(members, era, coarse=coarse)
                within = replace(cohort, since=era.start)
                result = assess(self.config, within, baselines, view, windows, memory)
                shown = [window._replace(end=end) for window, end in pairs]
                names = self.model_names, self.segment_names
                yield from present(self.config, *names, cohort, view, shown, result)

    def cohorts(self, models: Iterable[Model]) -> Iterator[tuple[Cohort, list[Model]]]:
        alike: dict[Any, list[Model]] = defaultdict(list)
        for model in sorted(models, key=lambda model: model.name):
            settings = self.config.model(model.name)
            kind = len(settings.classes), settings.horizon, settings.settle, settings.missing
            alike[kind, model.timing, model.eras].append(model)
        for ((classes, *_), timing, _), group in alike.items():
            group.sort(key=lambda model: model.series[0])
            size = max(_MOST_TABLE_CELLS // (classes**2 * len(group[0].series) * 4), 1)
            for members in (group[n : n + size] for n in range(0, len(group), size)):
                series = np.array([one for model in members for one in model.series])
                settings = self.config.model(members[0].name)
                yield Cohort(self.history, settings, timing, series), members

    def stack(self, models: list[Model], era: Era, *, coarse: bool = False) -> Stack:
        baselines = [baseline for model in models for baseline in model.baselines[era]]
        if coarse:
            baselines = [baseline and baseline.coarse for baseline in baselines]
        classes = len(self.config.model(models[0].name).classes)
        return stack(tuple(baselines), classes, self.config.confidence)
