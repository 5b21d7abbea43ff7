"""Learns from each span that falls due, and keeps the baselines that come of it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from monitor.baselines.attempts import ENOUGH, Attempt, longer, plan
from monitor.baselines.baseline import Baseline
from monitor.baselines.breaks import is_excluded
from monitor.baselines.days import GROWTH, grown, period, study
from monitor.baselines.eras import Era, era_at
from monitor.baselines.first import first_baselines
from monitor.baselines.registry import Baselines
from monitor.baselines.snapshot import Model, Snapshot
from monitor.baselines.stack import forget_stacks
from monitor.baselines.variation import Variation, usuals
from monitor.baselines.versions import Lineup, as_whole, busiest, successor
from monitor.config import ModelConfig
from monitor.config.baseline import LearnedBaseline
from monitor.counts.cells import model_of, segment_of, series_of
from monitor.outcomes.batch import SeriesBatch
from monitor.outcomes.maturity import until_final, wait_for_positives
from monitor.stats.arrays import Bools
from monitor.stats.confusion import reported
from monitor.stats.record import DAYS
from monitor.times import DAY, NEVER, ceil_to

_IMMATURE = "Positives are still being reported at `settle`, so that span waits for them."
_NEW = "A new version has taken over."
_PROBATION, _PROBATION_IF_RESTLESS = DAY, 3 * DAY
"""For so long a version must serve alone. One day says little of a stream that wanders."""
_LASTING = 14 * DAY
_MOST_TABLE_CELLS = 4000
"""Series times classes squared that study a day at once, which bounds the memory that it takes."""


class Learner:
    """A model with a given baseline learns too, but only how much its stream varies."""

    def __init__(self, baselines: Baselines) -> None:
        self._baselines = baselines
        self.attempts: dict[int, Attempt] = {}
        """By series."""
        self._heirlooms: dict[int, Variation] = {}
        """By series: what a version that is taking over inherits."""

    def learn(
        self, snapshot: Snapshot, first_seen: Mapping[int, int], troubled: Callable[[str], int]
    ) -> None:
        """From every span that is due, in their order.

        `troubled` says until when a model was at fault. No version takes over on such a time.
        """
        while True:
            ready: dict[tuple[int, int, bool], dict[str, list[int]]] = defaultdict(dict)
            for model in snapshot.models.values():
                learned = self._baselines.learned
                for series, attempt in plan(snapshot, model, first_seen, learned, self.attempts):
                    self.attempts[series] = attempt
                    if attempt.due <= model.timing.settled:
                        kind = attempt.start, attempt.end, bool(attempt.least)
                        ready[kind].setdefault(model.name, []).append(series)
            if not ready:
                self._heirlooms.clear()
                return
            for (start, end, first), chosen in ready.items():
                models = [replace(snapshot.models[n], series=tuple(s)) for n, s in chosen.items()]
                # A takeover plans all of its model's series anew.
                models = [m for m in models if self._is_planned(m.series[0], start, end)]
                for seen, alike in self._as_described(snapshot, models, start, end):
                    for batch, members in seen.batches(alike):
                        learn = self._learn_first if first else self._learn_day
                        learn(seen, batch, members[0].eras, (start, end))
                        forget_stacks()
                for model in models:
                    if model.deploys and not segment_of(model.series[0]):
                        self._follow_versions(
                            snapshot, snapshot.models[model.name], end, troubled(model.name)
                        )

    def start_over(self, model: int) -> None:
        self._baselines.forget(model)
        self.attempts = {s: a for s, a in self.attempts.items() if model_of(s) != model}

    def _is_planned(self, series: int, start: int, end: int) -> bool:
        attempt = self.attempts.get(series)
        return bool(attempt and (attempt.start, attempt.end) == (start, end))

    def _described(self, model: Model) -> Model:
        """The snapshot may be from before the last lesson."""
        whole = self._baselines.learned.get(series_of(model_of(model.series[0])))
        return replace(model, described=whole.version if whole else "")

    def _first_version(self, snapshot: Snapshot, model: Model, start: int, end: int) -> str:
        """A given baseline describes what was there at first, whatever came during the span."""
        whole = series_of(model_of(model.series[0]))
        own = self._baselines.learned.get(whole) or self.attempts.get(whole)
        if (own and own.succeeds) or not self._baselines.is_given(whole):
            return busiest(snapshot, model, start, end)
        leader = Lineup.of(snapshot, replace(model, described=""), [(end, end)]).leader
        return leader.version if leader else ""

    def _as_described(
        self, snapshot: Snapshot, models: list[Model], start: int, end: int
    ) -> Iterator[tuple[Snapshot, list[Model]]]:
        """Where other versions ran, only the baseline's own has anything to teach."""
        plain = [model for model in models if not model.deploys]
        for model in (self._described(model) for model in models if model.deploys):
            known = self._baselines.learned.get(series_of(model_of(model.series[0])))
            name = model.described if known else self._first_version(snapshot, model, start, end)
            lineup = Lineup.of(snapshot, replace(model, described=name), [(start, end)])
            if lineup.foreign[0] and (known or lineup.leader):
                # Segments are not counted by version, so only a lasting split can teach them.
                lasting = lineup.has_lasted(max((known and known.first_end) or end, end - _LASTING))
                own = as_whole(snapshot.history, lineup.leader, segments=lasting)
                yield replace(snapshot, history=own), [model]
            else:
                plain.append(model)
        yield snapshot, plain

    def _follow_versions(self, snapshot: Snapshot, model: Model, end: int, troubled: int) -> None:
        """Notes which version was learned, and lets one that has served alone take over."""
        whole, settings = model.series[0], snapshot.config.model(model.name)
        if not (own := self._baselines.learned.get(whole)) or not own.span:
            return
        first = own.span[0], own.first_end or own.span[1]
        if not own.version:
            leader = Lineup.of(snapshot, self._described(model), [(end, end)]).leader
            name = self._first_version(snapshot, model, *first) or (
                leader.version if leader and leader.time < end else ""
            )
            self._baselines.add(whole, own := replace(own, version=name))
        earliest = max(first[1], troubled, end - GROWTH, model.eras[-1].start)
        found = successor(snapshot, self._described(model), earliest, end)
        classes = len(reported(len(settings.classes)))
        restless = usuals([own.variation], classes).restless[0]
        if not found or end - found[1] < (_PROBATION_IF_RESTLESS if restless else _PROBATION):
            return
        attempt = Attempt(
            found[1], end, ENOUGH * (len(settings.classes) - 1), _NEW, own.wait, succeeds=True
        )
        batch = SeriesBatch(snapshot.history, settings, model.timing, np.array([whole]))
        [made] = first_baselines(batch, (attempt.start, end), np.array([attempt.least]))
        if isinstance(made, str) or is_excluded(settings, attempt.start, end):
            return
        for series in model.series:
            if (old := self._baselines.learned.get(series)) and old.variation:
                self._heirlooms[series] = old.variation.inherited(attempt.start // DAY, classes)
        self.start_over(model_of(whole))
        self.attempts[whole] = attempt

    def _learn_first(
        self, snapshot: Snapshot, batch: SeriesBatch, eras: Sequence[Era], span: tuple[int, int]
    ) -> None:
        (start, end), members = span, batch.series.tolist()
        attempts = [self.attempts.pop(series) for series in members]
        settings = [_settings(snapshot, series) for series in members]
        learns = np.array([isinstance(one.baseline, LearnedBaseline) for one in settings])
        learns |= [attempt.succeeds for attempt in attempts]
        made = first_baselines(batch, span, np.array([one.least for one in attempts]))

        waits = wait_for_positives(batch, start, end).tolist()
        for series, attempt, baseline, wait in zip(members, attempts, made, waits, strict=True):
            if attempt.wait < wait:
                self.attempts[series] = replace(attempt, hindrance=_IMMATURE, wait=wait)
            elif isinstance(baseline, Baseline):
                variation, succeeds = self._heirlooms.pop(series, None), attempt.succeeds
                baseline = replace(baseline, variation=variation, succeeds=succeeds)
                self._baselines.add(series, replace(baseline, wait=attempt.wait))
            else:
                self.attempts[series] = longer(snapshot, attempt, baseline)

        done = np.isin(batch.series, list(self.attempts), invert=True)
        day = ceil_to(DAY, period(snapshot.history))
        for first in range(start, end, day)[-DAYS:]:
            piece = first, min(first + day, end)
            self._study(snapshot, _some(batch, done), eras, piece, learns[done])

    def _learn_day(
        self, snapshot: Snapshot, batch: SeriesBatch, eras: Sequence[Era], span: tuple[int, int]
    ) -> None:
        for series in batch.series.tolist():
            del self.attempts[series]
        self._forget_immature(batch)
        batch = _some(
            batch, np.array([s in self._baselines.learned for s in batch.series.tolist()], bool)
        )
        ordinary = self._study(snapshot, batch, eras, span, np.zeros(len(batch.series), bool))
        since = max(era_at(eras, span[0]).start, span[0] - GROWTH + 1)
        ordinary &= np.array(
            [self._grows(snapshot, s, since, span[0]) for s in batch.series.tolist()], bool
        )
        for some in _pieces(_some(batch, ordinary)):
            members = some.series.tolist()
            baselines = [self._baselines.learned[series] for series in members]
            for series, baseline in zip(members, grown(some, baselines, span), strict=True):
                self._baselines.add(series, baseline)

    def _grows(self, snapshot: Snapshot, series: int, since: int, day: int) -> bool:
        """Only a baseline that began `since` then does, unless the config says what it holds."""
        wish, own = _settings(snapshot, series).baseline, self._baselines.learned[series]
        fixed = self._baselines.is_given(series) or (
            isinstance(wish, LearnedBaseline) and wish.learn
        )
        fine_enough = own.is_coarse or day >= snapshot.history.fine_since
        return bool(own.span and own.span[0] >= since and fine_enough and not fixed)

    def _study(
        self,
        snapshot: Snapshot,
        batch: SeriesBatch,
        eras: Sequence[Era],
        span: tuple[int, int],
        trusted: Bools,
    ) -> Bools:
        """Brings the variation up to the span's end. Says for which series it was ordinary."""
        era = era_at(eras, span[0])
        ordinary = np.zeros(len(batch.series), bool)
        # A span with two thresholds, an exclusion or no baseline of its own has nothing to teach.
        usable = [
            span[1] <= era.stop
            and not is_excluded(_settings(snapshot, s), *span)
            and self._baselines.choose(s, era)
            for s in batch.series.tolist()
        ]
        for some in _pieces(_some(batch, np.array(list(map(bool, usable)), bool))):
            rows = batch.series.searchsorted(some.series)
            baselines = tuple(usable[row] for row in rows)
            lesson = study(snapshot.config, some, baselines, span, trusted=trusted[rows])
            ordinary[rows] = lesson.ordinary
            for series, variation in zip(some.series.tolist(), lesson.variations, strict=True):
                own = self._baselines.learned[series]
                self._baselines.add(series, replace(own, variation=variation))
        for series, baseline in zip(batch.series.tolist(), usable, strict=True):
            if not baseline:
                self._baselines.add(series, self._baselines.learned[series].skipping_to(span[1]))
        return ordinary

    def _forget_immature(self, batch: SeriesBatch) -> None:
        """Drops the baselines that later outcomes have shown to lack many of their positives."""
        final = until_final(batch)
        for series in batch.series[batch.whole_models].tolist():
            own, model = self._baselines.learned[series], model_of(series)
            start, end = own.span or (NEVER, NEVER)
            end = own.first_end or end
            if own.wait >= final or batch.timing.settled >= end + final + 2 * DAY:
                continue
            if wait_for_positives(replace(batch, series=np.array([series])), start, end) == final:
                self.start_over(model)


def _settings(snapshot: Snapshot, series: int) -> ModelConfig:
    return snapshot.config.model(snapshot.model_names[model_of(series)])


def _some(batch: SeriesBatch, chosen: Bools) -> SeriesBatch:
    return replace(batch, series=batch.series[chosen])


def _pieces(batch: SeriesBatch) -> Iterator[SeriesBatch]:
    size = max(_MOST_TABLE_CELLS // batch.classes**2, 1)
    for start in range(0, len(batch.series), size):
        yield replace(batch, series=batch.series[start : start + size])
