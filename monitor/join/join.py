"""Turns batches of events into changes to the counts.

Predictions and outcomes are stored as facts. For the ids in a batch, the join works out the cases
with and without the batch and emits the difference, so the order of arrival cannot matter.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from monitor.catalog import Catalog
from monitor.errors import MonitorError
from monitor.events import MAX_SEGMENT_FIELDS, NO_ID, NO_LABEL, Batch, Cases, Outcomes, Predictions
from monitor.join import facts
from monitor.join.deadlines import Deadlines
from monitor.join.facts import OUTCOME, REPEAT, Index, Mask, Rows, concat, keep
from monitor.join.folder import Folder
from monitor.join.match import Pairs, answer, cases, pair
from monitor.join.repeats import judge_outcomes, judge_predictions
from monitor.join.store import Store
from monitor.join.terms import Terms
from monitor.times import NEVER

TOTALS = {
    "duplicate_predictions": "repeated a model and id, and did not count",
    "late_predictions": "arrived more than horizon plus grace behind the clock",
    "matched_outcomes": "found their prediction",
    "duplicate_outcomes": "were exact copies of an earlier one",
    "late_outcomes": "came after their prediction had closed, or were dated outside its horizon",
    "foreign_outcomes": "had a label that is not a class of the model that predicted the id",
    "overdue_outcomes": "still had no prediction once grace had passed; they go on waiting",
    "unmatched_outcomes": "never found a prediction",
    "refused_outcomes": "were past `limits.waiting_outcomes`, or the limit for one id",
}


class Join:
    def __init__(
        self,
        catalog: Catalog,
        folder: Path | None = None,
        stored: dict[str, Any] | None = None,
        memory_mb: float | None = None,
    ) -> None:
        """With no `folder`, spills to a temporary one. `stored` is what `checkpoint` returned."""
        stored = stored or {}
        self.totals = Counter(dict.fromkeys(TOTALS, 0) | stored.get("totals", {}))
        self._catalog = catalog
        self._broken = False
        self._clock: int = stored.get("clock", NEVER)
        self._terms = Terms(catalog, stored.get("terms"))
        self._open = Deadlines(stored.get("open", ()))
        self._waiting = Deadlines(stored.get("waiting", ()))
        self._within_grace = Deadlines(stored.get("within_grace", ()))

        # Rows never narrow: a case is taken back from every segment that it was counted in.
        self._width: int = max(catalog.segment_width, stored.get("width", 0))
        self._kind = facts.prediction_type(self._width)
        self._folder = Folder(folder)
        memory = int((memory_mb or catalog.config.limits.join_memory_mb) * 2**20) // 2
        self._predictions = Store(self._kind, self._terms.forgotten, self._folder, memory)
        self._outcomes = Store(OUTCOME, lambda rows: rows["ts"], self._folder, memory)
        if stored:
            kinds = map(facts.prediction_type, range(MAX_SEGMENT_FIELDS + 1))
            self._predictions.restore(stored["predictions"], kinds)
            self._outcomes.restore(stored["outcomes"], [OUTCOME])
            self._folder.sync(stored_files(stored))
        self._predictions.floor = self._clock
        self._outcomes.floor = self._terms.oldest_outcome(self._clock)

    @property
    def held_predictions(self) -> int:
        """Those that an outcome can still change."""
        return self._open.total

    @property
    def waiting_outcomes(self) -> int:
        return self._waiting.total

    def add(self, batch: Batch, clock: int) -> Cases:
        """The changes to the counts. `clock` is the engine's clock before this batch."""
        self._advance(clock)
        predictions = facts.prediction_rows(batch.predictions, self._kind)
        on_time = self._terms.closes(predictions) >= self._clock
        self._count("late_predictions", ~on_time)
        label, has_id = batch.predictions.label, batch.predictions.id != NO_ID
        labelled = label != NO_LABEL
        self._count("late_outcomes", labelled & ~on_time)

        outcomes = batch.outcomes
        if (both := labelled & on_time & has_id).any():
            outcomes = Outcomes.concat([outcomes, self._own_outcomes(batch.predictions[both])])
        answers = facts.outcome_rows(outcomes)
        late = (self._terms.closes(answers) < self._clock) | (outcomes.ts < self._outcomes.floor)
        self._count("late_outcomes", late)

        changes = []
        whole = on_time & ~has_id
        if (indexed := on_time & has_id).any() or len(outcomes):
            with self._writing():
                changes.append(self._resolve(keep(predictions, indexed), keep(answers, ~late)))
        if whole.any() or not changes:
            self._count("matched_outcomes", whole & labelled)
            own = answer(0, label[whole])
            changes.append(cases(keep(predictions, whole), own, np.ones(len(own), np.int64)))
        return Cases.concat(changes)

    def expire(self, clock: int) -> None:
        """Frees the memory and disk of what the clock has passed."""
        self._advance(clock)
        with self._writing():
            self._predictions.free_expired()
            self._outcomes.free_expired()

    def checkpoint(self) -> dict[str, Any]:
        """Makes what is held durable, and returns the JSON that opens it again."""
        with self._writing():
            stored = {
                "predictions": self._predictions.checkpoint(),
                "outcomes": self._outcomes.checkpoint(),
                "clock": self._clock,
                "width": self._width,
                "terms": self._terms.dump(),
                "totals": dict(self.totals),
                "open": self._open.dump(),
                "waiting": self._waiting.dump(),
                "within_grace": self._within_grace.dump(),
            }
            self._folder.sync(stored_files(stored))
        return stored

    def committed(self, stored: dict[str, Any] | None) -> None:
        """Deletes the files that this checkpoint does not need. Call it before adding more."""
        with self._writing():
            self._folder.keep_only(stored_files(stored) if stored else set())

    def close(self) -> None:
        self._folder.close()

    def _advance(self, clock: int) -> None:
        if clock > self._clock:
            self._clock = self._predictions.floor = clock
            self._outcomes.floor = self._terms.oldest_outcome(clock)
            self._open.pop(clock)
        self.totals["overdue_outcomes"] += self._within_grace.pop(self._clock)
        self.totals["unmatched_outcomes"] += self._waiting.pop(self._clock)

    def _resolve(self, new_predictions: Rows, new_outcomes: Rows) -> Cases:
        terms, catalog = self._terms, self._catalog
        ids = np.concatenate([new_predictions["id"], new_outcomes["id"]])
        ids, numbers = facts.number(ids)
        split = len(new_predictions)
        groups, predictions, held = _gather(
            self._predictions, ids, numbers[:split], new_predictions
        )
        their, outcomes, known = _gather(self._outcomes, ids, numbers[split:], new_outcomes)

        before, after = judge_predictions(groups, predictions, held, terms, catalog)
        is_open = terms.closes(predictions) >= self._clock
        after = np.where(is_open, after, before)
        was, now = before != REPEAT, after != REPEAT
        self._store_predictions(predictions, before, after)
        self.totals["duplicate_predictions"] += split + int(was.sum() - now.sum())

        copy, excess = judge_outcomes(their, outcomes, known, terms)
        self._count("duplicate_outcomes", copy)
        self._count("refused_outcomes", excess)
        if (dropped := copy | excess).any():
            their, outcomes = their[~dropped], keep(outcomes, ~dropped)

        pairs = pair(groups, predictions, their, outcomes, terms, catalog)
        usable = pairs.usable(predictions, after, terms) & is_open.take(pairs.prediction)
        self._store_outcomes(outcomes, known, pairs, usable & now.take(pairs.prediction), held)
        new = pairs.answers(len(predictions), usable)
        old = pairs.answers(
            len(predictions), pairs.usable(predictions, before, terms) & (pairs.outcome < known)
        )
        changed = is_open & ((was != now) | (old != new))
        out, into = np.flatnonzero(changed & was), np.flatnonzero(changed & now)
        return cases(
            predictions.take(np.concatenate([out, into])),
            np.concatenate([old.take(out), new.take(into)]),
            np.repeat([-1, 1], [len(out), len(into)]),
        )

    def _store_predictions(self, predictions: Rows, before: np.ndarray, after: np.ndarray) -> None:
        if not (changed := before != after).any():
            return
        predictions["status"] = after
        rows = keep(predictions, changed)
        self._predictions.add(rows)
        ts, life = rows["ts"], self._terms.life(rows)
        self._terms.newest = max(self._terms.newest, int(ts.max()))
        opened, displaced = before[changed] == REPEAT, rows["status"] == REPEAT
        self._open.add(ts[opened], life[opened])
        self._open.cancel(ts[displaced], life[displaced])

    def _store_outcomes(
        self, outcomes: Rows, known: int, pairs: Pairs, counted: Mask, held: int
    ) -> None:
        """Stores the outcomes after the first `known`, and tallies what became of each."""
        count = len(outcomes)
        if not count:
            return
        is_new = np.arange(count) >= known
        found = pairs.outcomes(count, np.ones(len(counted), np.bool_))
        waited = outcomes["waited"] & found
        if waited.any():
            waited &= ~pairs.outcomes(count, pairs.prediction < held)
            waited &= self._terms.closes(outcomes) >= self._clock
            for deadlines, ts, wait in self._waits(keep(outcomes, waited)):
                deadlines.cancel(ts, wait)

        decided, matched = waited | is_new & found, pairs.outcomes(count, counted)
        self._count("matched_outcomes", decided & matched)
        if (failed := decided & ~matched).any():
            is_class = pairs.outcomes(count, pairs.known)
            self._count("late_outcomes", failed & is_class)
            self._count("foreign_outcomes", failed & ~is_class)

        if len(alone := np.flatnonzero(is_new & ~found)):
            room = max(self._catalog.config.limits.waiting_outcomes - self._waiting.total, 0)
            self.totals["refused_outcomes"] += len(alone[room:])
            is_new[alone[room:]] = False
            outcomes["waited"][alone] = True
            for deadlines, ts, wait in self._waits(outcomes.take(alone[:room])):
                deadlines.add(ts, wait)
        self._outcomes.add(keep(outcomes, is_new))

    def _waits(self, outcomes: Rows) -> list[tuple[Deadlines, facts.Times, facts.Times]]:
        ts, life = outcomes["ts"], self._terms.life(outcomes)
        grace = life - self._terms.horizon(outcomes)
        return [(self._waiting, ts, life), (self._within_grace, ts, grace)]

    def _own_outcomes(self, rows: Predictions) -> Outcomes:
        """The outcomes on rows that are both events, with class indexes turned to label codes."""
        models = np.flatnonzero(np.bincount(rows.model))
        classes = self._catalog.class_of[models]
        model, code = np.nonzero(classes != NO_LABEL)
        code_of = np.zeros((models[-1] + 1, classes.max() + 1), np.uint16)
        code_of[models[model], classes[model, code]] = code
        return Outcomes(rows.id, rows.model, rows.ts, code_of[rows.model, rows.label])

    def _count(self, name: str, mask: Mask) -> None:
        self.totals[name] += int(np.count_nonzero(mask))

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """A write that stops half-way leaves the join unfit to go on with, or to checkpoint."""
        if self._broken:
            raise MonitorError("the join failed earlier; start again from the last checkpoint")
        self._broken = True
        try:
            yield
        except OSError as error:
            raise MonitorError(
                f"cannot write the join to {self._folder.path or 'a temporary folder'}: "
                f"{error}. Put that right and start again; the last checkpoint is whole."
            ) from error
        self._broken = False


def stored_files(stored: dict[str, Any]) -> set[str]:
    stores = stored["predictions"], stored["outcomes"]
    return {file[0] for store in stores for file in [store["log"], *store["runs"]] if file}


def _gather(store: Store, ids: facts.Ids, numbers: Index, new: Rows) -> tuple[Index, Rows, int]:
    """The stored rows of these ids, then the new: each one's id number, and how many are stored."""
    owners, rows = store.find(ids)
    return np.concatenate([owners, numbers]), concat([rows, new], new.dtype), len(rows)
