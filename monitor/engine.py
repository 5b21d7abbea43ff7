"""The one engine behind `run`, `replay` and `demo`. It does no I/O and is told the time."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from monitor.catalog import Catalog
from monitor.counts.cells import model_of, segment_of
from monitor.counts.journal import Journal
from monitor.counts.lateness import Lateness
from monitor.counts.tally import Tally
from monitor.errors import InputError
from monitor.events import NO_LABEL, Batch
from monitor.join import Join
from monitor.labels import canonical
from monitor.readings.baselines import Baselines, Given
from monitor.readings.feeds import Feeds
from monitor.readings.learning import Learner
from monitor.readings.ledger import Ledger, Model
from monitor.readings.memory import Memory
from monitor.readings.reading import VIEWS, Readings
from monitor.readings.report import Report
from monitor.readings.status import statuses
from monitor.times import DAY, NEVER, floor_to, format_duration


class Engine:
    def __init__(
        self,
        catalog: Catalog,
        join: Join,
        baselines: Given | None = None,
        stored: Mapping[str, bytes] = {},
        now: int = NEVER,
    ) -> None:
        self.catalog, self.join, self.config = catalog, join, catalog.config
        saved: dict[str, Any] = msgspec.json.decode(stored.get("engine", b"{}"))
        self.shelved = self._check_edits(saved)
        self.clock: int = saved.get("clock", NEVER)
        self.events = Counter[str](saved.get("events", {}))
        self.rejects = Counter[str](saved.get("rejects", {}))
        self.memory = Memory(saved.get("findings", {}))
        self.feeds = Feeds(self.config, saved.get("feeds", {}))
        self.keep_from = -NEVER
        """Counts for windows that end at or after this time are kept in full."""

        self.journal = Journal(stored)
        self.tally = Tally(self.config.step, self.journal.pages, saved.get("fine_since", NEVER))
        self.tally.first_seen.update(saved.get("first_seen", []))
        self.last_prediction = np.full(len(catalog.horizon), NEVER)
        self.last_prediction[: len(saved.get("last", []))] = saved.get("last", [])

        self._shown_of = 0
        """How many series had been seen when `_shown` was made."""
        self._shown: dict[int, tuple[int, ...]] = {}
        self._lateness = Lateness(catalog)
        self.learner = Learner()
        self.baselines = Baselines(catalog, baselines or {}, stored)
        oldest = min(self.journal.pages, default=NEVER)
        self.baselines.reconcile(self.clock, now, oldest, self.tally.first_seen)

    def expect_feed(self, name: str) -> None:
        self.feeds.expect(name)

    def lose_outcomes(self, start: int, end: int) -> None:
        self.feeds.lose(start, end)

    def ingest(self, batch: Batch) -> None:
        if self.shelved:
            kept = ~np.isin(batch.predictions.model, list(self.shelved))
            self.rejects.update(unknown_prediction=int((~kept).sum()))
            batch = replace(batch, predictions=batch.predictions[kept])
        predictions, outcomes = batch.predictions, batch.outcomes
        self.tally.add(self._lateness.marked(self.join.add(batch, self.clock)))
        if self.join.stragglers:
            self.tally.add(self._lateness.uncounted(self.join.stragglers))
        np.maximum.at(self.last_prediction, predictions.model, predictions.ts)
        inline = predictions.ts[predictions.label != NO_LABEL]
        if len(inline) or len(outcomes):
            latest = max(inline.max(initial=NEVER), outcomes.ts.max(initial=NEVER))
            self.feeds.hear(batch.feed, int(latest))
        self.events.update(prediction=len(predictions), outcome=len(outcomes) + len(inline))
        self.rejects.update(batch.rejects)

    def advance(self, clock: int) -> None:
        before, self.clock = self.clock, max(self.clock, clock)
        if self.clock // self.config.step > before // self.config.step:
            self.join.expire(self.clock)
        if self.clock // self.tally.span > before // self.tally.span:
            self._age(self.ledger())

    def report(self) -> Report:
        ledger = self.ledger()
        windows, longest = self.config.windows, max(self.config.windows)
        active = [
            model
            for model in ledger.models.values()
            if model.last_prediction + self.config.model(model.name).settle_all + longest
            >= self.clock
        ]
        readings: list[Readings] = []
        for view in VIEWS:
            by_end = defaultdict(list)
            for model in active:
                end = model.timing.end(view)
                if model.first_prediction < end <= model.last_prediction + longest:
                    by_end[end].append(model)
            for end, models in by_end.items():
                readings += ledger.readings(view, models, [(w, end) for w in windows], self.memory)
        shown = tuple(readings)
        status = statuses(ledger, active, self.learner.attempts, shown)
        return Report(self.clock, shown, status, self.feeds.covered(), ledger)

    def ledger(self) -> Ledger:
        """The present counts, with every baseline that can be learned from them."""
        ledger, learned = self.unlearned_ledger(), self.baselines.learned
        before = len(learned)
        for series, baseline in self.learner.learn(ledger, learned, self.tally.first_seen):
            self.baselines.add(series, baseline)
        return self.unlearned_ledger() if len(learned) > before else ledger

    def changes(self) -> dict[str, bytes | None]:
        history, models = self.tally.history(), range(len(self.catalog.models))
        saved = {
            "step": self.config.step,
            "classes": [self.shelved.get(model) or self._classes(model) for model in models],
            "configured": [*self.config.models, *(self.catalog.models[m] for m in self.shelved)],
            "clock": self.clock,
            "events": self.events,
            "rejects": self.rejects,
            "findings": self.memory.dump(),
            "feeds": self.feeds.dump(),
            "fine_since": history.fine_since,
            "first_seen": list(self.tally.first_seen.items()),
            "last": self.last_prediction[: len(models)].tolist(),
        }
        for series in self.tally.first_seen:
            self.baselines.eras(model_of(series))
        entries = self.journal.changes(history.pages) | self.baselines.changes()
        return entries | {"engine": msgspec.json.encode(saved)}

    def unlearned_ledger(self) -> Ledger:
        history, catalog, first_seen = self.tally.history(), self.catalog, self.tally.first_seen
        if self._shown_of != len(first_seen):
            self._shown_of, self._shown = len(first_seen), self._shown_series()
        models = {}
        for code, shown in self._shown.items():
            name, last = catalog.models[code], int(self.last_prediction[code])
            timing = self.feeds.timing(name, self.clock, last)
            eras, baselines = self.baselines.eras(code), self.baselines.in_force(code, shown)
            models[name] = Model(name, shown, first_seen[shown[0]], last, timing, eras, baselines)
        return Ledger(self.config, tuple(catalog.models), tuple(catalog.segments), history, models)

    def _shown_series(self) -> dict[int, tuple[int, ...]]:
        """By model: the whole, then its segments in the fields that the config still lists."""
        catalog, grouped = self.catalog, defaultdict(list)
        for series in sorted(self.tally.first_seen):
            model, segment = model_of(series), segment_of(series)
            if not segment or catalog.segments[segment][0] in catalog.settings(model).segments:
                grouped[model].append(series)
        return {model: tuple(own) for model, own in grouped.items() if model not in self.shelved}

    def _age(self, ledger: Ledger) -> None:
        config, longest = self.config, max(self.config.windows)
        # Outcomes can still change counts as old as this, and windows reach back from there.
        needed = min(self.join.open_since, self.keep_from) - longest
        wanted, kept = [needed, self.clock - longest - DAY], [needed, self.clock - config.history]
        for model in ledger.models.values():
            if model.last_prediction > needed:
                attempt = self.learner.attempts.get(model.series[0])
                wanted += [attempt.start] if attempt else []
                # A feed that stays silent must not pin the span for ever.
                if attempt and attempt.end > needed - config.history:
                    kept.append(attempt.start)
                if model.timing.settled > model.first_prediction:
                    wanted.append(model.timing.settled - longest)
        drop_before = min(kept)
        self.tally.age(max(min(wanted), drop_before), floor_to(drop_before, config.step))

    def _classes(self, model: int) -> list[str]:
        return [canonical(name) for name in self.catalog.settings(model).classes]

    def _check_edits(self, saved: dict[str, Any]) -> dict[int, list[str]]:
        """Returns the classes of models that have left the config and do not fit `defaults`."""
        way_on = "Put it back, or start afresh with another `state_dir`"
        if saved.get("step", self.config.step) != self.config.step:
            step = format_duration(saved["step"])
            raise InputError(f"step: the stored counts are in steps of {step}. {way_on}")
        shelved = {}
        for model, classes in enumerate(saved.get("classes", [])):
            name = self.catalog.models[model]
            if saved["last"][model] == NEVER or classes == self._classes(model):
                continue
            if name in self.config.models or name not in saved["configured"]:
                raise InputError(
                    f"{self.catalog.key(model)}.classes: the stored counts of {name!r} are for "
                    f"{classes}. {way_on}"
                )
            shelved[model] = classes
        return shelved
