"""Counts to reports. It holds what that needs of the past: baselines, findings and incidents."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from monitor.bands import NO_SCORE
from monitor.baselines.breaks import Break, exclusions
from monitor.baselines.following import Follower
from monitor.baselines.learning import Learner
from monitor.baselines.registry import Baselines, Given
from monitor.baselines.revisions import Revisions
from monitor.baselines.snapshot import Model, Snapshot
from monitor.catalog import Freed
from monitor.config.decisions import owner_of
from monitor.counted import Counted, summary_of
from monitor.counts.cells import model_of, series_of
from monitor.evaluate import evaluate
from monitor.evaluate.decisions import merged
from monitor.evaluate.hysteresis import Hysteresis
from monitor.evaluate.reading import Readings
from monitor.incidents.log import IncidentLog
from monitor.incidents.opening import kind_of
from monitor.incidents.signs import Kind
from monitor.incidents.tracker import Tracker
from monitor.outcomes.watermarks import VIEWS, Timing, View, settle_of
from monitor.report import Report
from monitor.roster import Roster, rosters
from monitor.status import statuses
from monitor.times import DAY, FOREVER, HOUR, NEVER, ceil_to, floor_to

ROWS = 128
"""Series times ends in one pass."""
_MOST_MISSED = 4 * ROWS


class Due(NamedTuple):
    view: View
    models: list[Model]
    ends: Sequence[int]


class Evaluator:
    def __init__(
        self, counted: Counted, given: Given, stored: Mapping[str, bytes], now: int
    ) -> None:
        self._counted, self._config = counted, counted.config
        self.hysteresis = Hysteresis(summary_of(stored).get("findings", {}))
        self.incidents = IncidentLog(stored)
        self.tracker = Tracker(self.incidents, summary_of(stored).get("incidents", {}))
        self.leads = True
        """Whether it decides what the incidents are. In a cluster only the leader does."""
        self._reported: int = summary_of(stored).get("reported", NEVER)
        self._settled: dict[str, int] = {}
        """By model: where its settled windows ended then."""
        self.keep_from = FOREVER
        """Counts for windows that end at or after this time are kept in full."""
        self._shown_of: tuple[int, int] | None = None
        """How many series had been seen when `_shown` was made, and the catalog's version."""
        self._shown: dict[int, Roster] = {}
        self.baselines = Baselines(counted.catalog, given, stored)
        self.learner = Learner(self.baselines)
        followed = summary_of(stored).get("thresholds", {})
        self._follower = Follower(self.baselines, self._config.step, followed)
        self._revisions = Revisions(summary_of(stored).get("revisions", {}))
        oldest = min(counted.store.history().buckets, default=NEVER)
        for model, first in counted.appended.items():
            self.baselines.append_classes(model, first, counted.clock)
        self.baselines.reconcile(counted.clock, now, oldest, counted.store.first_seen, self._scored)

    def learn(self) -> None:
        """Brings the baselines up to date with all that has settled."""
        self._meet_new_classes()
        regrouped = self._regrouped()
        snapshot, learner, learned = self.snapshot(), self.learner, self.baselines.learned
        if self._follower.follow(snapshot, self._counted.carried, self._counted.store.first_seen):
            snapshot = self.snapshot()
        for model in self._revisions.outdated(snapshot, learned, self._counted.backfills):
            learner.start_over(model)
        learner.learn(snapshot, self._counted.store.first_seen | regrouped, self._troubled)
        self._revisions.note(snapshot, learner.attempts)

    def set_back(self) -> None:
        """Forgets what was found and planned at a time that had not come."""
        self.hysteresis, self.learner.attempts = Hysteresis(), {}
        self._reported = min(self._reported, self._counted.clock)
        if self.leads:
            self.tracker.set_back(self._counted.clock)

    def forget(self, freed: Freed) -> None:
        if gone := self._counted.forget(freed):
            self._drop(gone)
            self.baselines.free(freed.models)
            self._revisions.forget(gone)
            self._follower.forget(gone)
            self._shown_of = None

    def snapshot(self) -> Snapshot:
        counted, catalog = self._counted, self._counted.catalog
        history, first_seen = counted.store.history(), counted.store.first_seen
        if self._shown_of != (known := (len(first_seen), catalog.version)):
            self._shown_of, self._shown = known, rosters(counted)
        served = {code: roster for code, roster in self._shown.items() if roster.lasting}
        models, timings = {}, counted.timings(history, served)
        for code, roster in served.items():
            name, last = catalog.models[code], int(counted.last_prediction[code])
            timing, first = timings[code], first_seen[series_of(code)]
            shown, retired = roster.split(counted, self._read_since(timing, first))
            for series in (*retired, *roster.displaced):
                self.learner.attempts.pop(series, None)
            eras, baselines = self.baselines.eras(code), self.baselines.in_force(code, shown)
            model = Model(name, shown, first, last, timing, eras, baselines, retired=retired)
            whole = self.baselines.learned.get(shown[0])
            described, deploys = whole.version if whole else "", roster.deploys(counted)
            models[name] = replace(
                model, breaks=self._breaks(model), deploys=deploys, described=described
            )
        unserved = tuple(catalog.models[code] for code in self._shown if code not in served)
        names = tuple(catalog.models), tuple(catalog.segments)
        return Snapshot(self._config, *names, history, models, counted.sample.view(), unserved)

    def report(self) -> Report:
        snapshot, clock = self.snapshot(), self._counted.clock
        longest = max(self._config.windows)
        active = [
            model
            for model in snapshot.models.values()
            if model.last_prediction + self._config.model(model.name).settle_all + longest >= clock
        ]
        due = []
        for view in VIEWS:
            by_end = defaultdict(list)
            for model in active:
                end = model.timing.end(view)
                if model.first_prediction < end <= model.last_prediction + longest:
                    by_end[end].append(model)
            due += [Due(view, models, [end]) for end, models in by_end.items()]
        if self.leads:
            self.follow(snapshot, self._missed(active))
        self._settled = {model.name: model.timing.settled for model in active}
        before = self.hysteresis.copy()
        readings, self._reported = self._evaluate(snapshot, due), clock
        if self.leads:
            if changed := self._track(snapshot, clock, readings):
                self.hysteresis = before
                self._start_afresh(changed)
                readings = self._evaluate(snapshot, due)
            self.tracker.retire(snapshot, clock, {owner_of(model.name) for model in active})
        snapshot, shown = self._with_breaks(snapshot, snapshot.models), tuple(readings)
        incidents, feeds = self.incidents.all(), self._counted.watermarks.covered()
        status = statuses(snapshot, active, self.learner.attempts, shown, incidents)
        return Report(
            clock, tuple(merged(self._config, shown)), status, feeds, snapshot.showing(), incidents
        )

    def follow(self, snapshot: Snapshot, due: Sequence[Due]) -> list[Readings]:
        """Reads many ends at once, as if each had been read when it fell due.

        An incident that closes changes the windows from then on, which are then read again.
        """

        def falls_due(view: View, model: str, end: int) -> int:
            return end + settle_of(self._config.model(model), view)

        def part(first: int, stop: int) -> list[Due]:
            return [
                Due(
                    view,
                    some,
                    [e for e in ends if first <= falls_due(view, some[0].name, e) < stop],
                )
                for view, some, ends in due
            ]

        found, done = list[Readings](), NEVER
        while True:
            before, by_clock = self.hysteresis.copy(), defaultdict(list)
            for block in self._evaluate(snapshot, part(done, FOREVER)):
                by_clock[falls_due(block.view, block.model[0], block.end)].append(block)
            for clock in sorted(by_clock):
                if clock > done and (changed := self._track(snapshot, clock, by_clock[clock])):
                    break
                found += merged(self._config, by_clock[clock])
            else:
                return found
            self.hysteresis = before
            self._evaluate(snapshot, part(done, clock))
            self._start_afresh(changed)
            done = clock

    def age(self, open_since: int) -> None:
        """Thins out and drops the counts that no window or baseline needs in full."""
        config, longest, clock = self._config, max(self._config.windows), self._counted.clock
        # Outcomes can still change counts as old as this, and windows reach back from there.
        needed = min(open_since, self.keep_from) - longest
        # A replay reads windows late, and must find as much of their past as a daemon did.
        due = self.keep_from if clock - config.history <= self.keep_from < clock else clock
        wanted, kept = [needed - HOUR, due - longest - DAY], [needed, due - config.history]
        for model in self.snapshot().models.values():
            if model.last_prediction > needed:
                attempt = self.learner.attempts.get(model.series[0])
                wanted += [attempt.start] if attempt else []
                # A feed that stays silent must not pin the span for ever.
                if attempt and attempt.end > needed - config.history:
                    kept.append(attempt.start)
                if model.timing.settled > model.first_prediction:
                    wanted.append(model.timing.settled - longest - HOUR)
        drop_before = min(kept)
        self._counted.store.age(max(min(wanted), drop_before), floor_to(drop_before, config.step))
        self.baselines.drop_eras(drop_before - HOUR, self._counted.store.first_seen)

    def changes(self) -> dict[str, bytes | None]:
        """The stored entries that baselines and incidents have changed since the last call."""
        for series in self._counted.store.first_seen:
            self.baselines.eras(model_of(series))
        return self.baselines.changes() | self.incidents.changes()

    def dump(self) -> dict[str, Any]:
        return {
            "findings": self.hysteresis.dump(),
            "revisions": self._revisions.dump(),
            "thresholds": self._follower.dump(),
            "incidents": self.tracker.dump(),
            "reported": self._reported,
        }

    def _scored(self, model: int) -> bool:
        """Whether its latest predictions have scores, and so show where they are cut."""
        last, whole = int(self._counted.last_prediction[model]), np.array([series_of(model)])
        if last == NEVER:
            return False
        cells = self._counted.store.history().totals(whole, [(last - DAY, last + HOUR)], "by_score")
        return bool(cells.count[cells.band != NO_SCORE].sum() > cells.count.sum() / 2)

    def _breaks(self, model: Model) -> tuple[Break, ...]:
        breaks = exclusions(self._config.model(model.name)) + self.incidents.breaks(model.name)
        whole = self.baselines.learned.get(model.series[0])
        if whole and whole.succeeds and whole.span:
            return *breaks, Break("version", NEVER, whole.span[0])
        return breaks

    def _troubled(self, name: str) -> int:
        """Until when the whole model, or a version of it, was last at fault."""
        incidents = (entry.incident for entry in self.incidents.of(name))
        ends = (one.end or FOREVER for one in incidents if kind_of(one) == Kind.MODEL)
        return max(ends, default=NEVER)

    def _with_breaks(self, snapshot: Snapshot, names: Iterable[str]) -> Snapshot:
        """With those of incidents that have closed since it was taken."""
        models = dict(snapshot.models)
        for name in filter(self.incidents.of, names):
            models[name] = replace(models[name], breaks=self._breaks(models[name]))
        return replace(snapshot, models=models)

    def _evaluate(self, snapshot: Snapshot, due: Sequence[Due]) -> list[Readings]:
        found: list[Readings] = []
        for view, models, ends in due:
            models = [replace(model, breaks=self._breaks(model)) for model in models]
            size = max(ROWS // sum(len(model.series) for model in models), 1)
            for some in (ends[start : start + size] for start in range(0, len(ends), size)):
                spans = [(length, end) for end in some for length in self._config.windows]
                found += evaluate(snapshot, view, models, spans, self.hysteresis)
        return found

    def _track(self, snapshot: Snapshot, clock: int, blocks: list[Readings]) -> list[Model]:
        """Returns the models whose breaks have changed."""
        names = {name for block in blocks for name in block.model}
        if self._config.has_decisions:
            owners = set(map(owner_of, names))
            names = {name for name in snapshot.models if owner_of(name) in owners}
        before = {name: self.incidents.breaks(name) for name in names}
        shown = self._with_breaks(snapshot, names).showing()
        self.tracker.see(shown, clock, merged(self._config, blocks))
        return [snapshot.models[n] for n in names if self.incidents.breaks(n) != before[n]]

    def _start_afresh(self, models: list[Model]) -> None:
        """Findings from before an incident closed must not lower the bar for the next one."""
        for model in models:
            if last := max(self.incidents.breaks(model.name), key=lambda b: b.since, default=None):
                self.hysteresis.forget(model.series, VIEWS[VIEWS.index(last.view) :])

    def _missed(self, models: list[Model]) -> list[Due]:
        """The windows that fell due unseen, as in an outage, as finely as is quick to read."""
        config, clock, shortest = self._config, self._counted.clock, min(self._config.windows)
        # A view that a silent feed held back leaps ahead when that returns.
        leaps = (m.timing.settled - self._settled.get(m.name, FOREVER) for m in models)
        gap = min(max([clock - self._reported, *leaps]), max(config.windows))
        most = _MOST_MISSED // max(sum(len(model.series) for model in models), 1)
        if gap <= 2 * shortest or not most:
            return []
        every = ceil_to(max(gap // most, shortest), self._counted.store.span)
        due = defaultdict(list)
        for view, model in product(VIEWS[:-1], models):
            end = model.timing.end(view)
            seen = self._settled.get(model.name, NEVER) if view == "settled" else NEVER
            unseen = end - gap if view == "settled" else end - min(gap, clock - self._reported)
            first = ceil_to(max(unseen, seen, model.first_prediction) + 1, every)
            ends = range(first, min(end, model.last_prediction), every)
            due[view, ends, settle_of(config.model(model.name), view)].append(model)
        return [Due(view, some, ends) for (view, ends, _), some in due.items() if ends]

    def _drop(self, series: Collection[int]) -> None:
        self.baselines.drop(series)
        self.hysteresis.forget(series)
        for one in series:
            self.learner.attempts.pop(one, None)

    def _meet_new_classes(self) -> None:
        """A class may be in the config long before it is deployed, which is then no fault."""
        counted = self._counted
        for model, first in self.baselines.unseen_classes().items():
            history, whole = counted.store.history(), np.array([series_of(model)])
            since = floor_to(self.baselines.eras(model)[-1].classes_since, history.span)
            span = since - history.span, ceil_to(counted.clock + 1, history.span)
            if (history.totals(whole, [span], "unbanded").predicted >= first).any():
                self.baselines.begin_classes(model, counted.clock)
                self.learner.start_over(model)
                roster = self._shown.get(model, Roster())
                self.hysteresis.forget(roster.lasting + roster.versions)

    def _regrouped(self) -> dict[int, int]:
        """An OTHER that has gained or lost values learns anew, once no window holds its past."""
        times, longest = self._counted.catalog.watchlist.regrouped, max(self._config.windows)
        since = {series_of(*other): time + longest for other, time in times.items()}
        for series, time in since.items():
            learned, attempt = self.baselines.learned.get(series), self.learner.attempts.get(series)
            planned = attempt.start if attempt else FOREVER
            if (learned.span[0] if learned and learned.span else planned) < time:
                self._drop([series])
        return since

    def _read_since(self, timing: Timing, first: int) -> int:
        """Where the earliest window begins that is still to be read, if only as one missed."""
        longest, clock = max(self._config.windows), self._counted.clock
        end = min((end for end in map(timing.end, VIEWS) if end > first), default=NEVER)
        missed = min(clock - self._reported, longest) if self._reported > NEVER else 0
        return min(end - missed, self.keep_from) - longest
