"""An immutable view of the counts and baselines, from which any reading can be derived."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from monitor.baselines.baseline import Baseline
from monitor.baselines.breaks import Break
from monitor.baselines.eras import Era
from monitor.baselines.stack import Stack, stack
from monitor.config import Config
from monitor.counts.history import History
from monitor.outcomes.batch import SeriesBatch
from monitor.outcomes.watermarks import Timing
from monitor.sample.rows import CaseSample

_MOST_TABLE_CELLS = 2_000_000
"""Of one pass, which bounds its memory however many models of many classes there are."""


class Deploy(NamedTuple):
    """The first prediction of a version."""

    time: int
    version: str
    shadow: bool
    series: int


@dataclass(frozen=True)
class Model:
    """What is known of one model that has made predictions."""

    name: str
    series: tuple[int, ...]
    """Sorted: the whole model, then its segments and the versions that a window still holds."""
    first_prediction: int
    last_prediction: int
    timing: Timing
    eras: tuple[Era, ...]
    baselines: Mapping[Era, tuple[Baseline | None, ...]]
    """For each of `series`."""
    breaks: tuple[Break, ...] = ()
    retired: tuple[int, ...] = ()
    """The series of its other versions, which keep their counts for the `history`."""
    deploys: tuple[Deploy, ...] = ()
    """Of all those versions, the oldest first."""
    described: str = ""
    """The version that the baseline describes, if that is known."""


@dataclass(frozen=True)
class Snapshot:
    config: Config
    model_names: Sequence[str]
    """By code, like `segment_names`."""
    segment_names: Sequence[tuple[str, str]]
    history: History
    models: Mapping[str, Model]
    sample: CaseSample = field(default_factory=CaseSample)
    only_shadows: Sequence[str] = ()
    """The models that have served nothing yet, and so are not among `models`."""

    def batches(self, models: Iterable[Model]) -> Iterator[tuple[SeriesBatch, list[Model]]]:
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
                versions = tuple(deploy.series for model in members for deploy in model.deploys)
                yield (
                    SeriesBatch(self.history, settings, timing, series, versions=versions),
                    members,
                )

    def stack(self, models: list[Model], era: Era, *, coarse: bool = False) -> Stack:
        baselines = [baseline for model in models for baseline in model.baselines[era]]
        if coarse:
            baselines = [baseline and baseline.coarse for baseline in baselines]
        classes = len(self.config.model(models[0].name).classes)
        return stack(tuple(baselines), classes, self.config.confidence)
