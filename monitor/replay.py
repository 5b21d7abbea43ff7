"""Steps the engine through recorded events, saying at each moment what a daemon would have."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from monitor.counts.cells import model_of
from monitor.engine import Engine
from monitor.events import Batch
from monitor.readings.delays import cut_short
from monitor.readings.feeds import has_early_view
from monitor.readings.ledger import Ledger, Model
from monitor.readings.reading import VIEWS, Readings, View
from monitor.times import DAY, NEVER, ceil_to


class Replay:
    """Gives readings for the windows that end on multiples of `every`."""

    def __init__(self, engine: Engine, every: int) -> None:
        self._engine, self._every = engine, every
        self._next_end: dict[tuple[str, View], int] = {}
        settings = [engine.config.defaults, *engine.config.models.values()]
        self._settles = {0}.union(*({s.settle_all, s.settle_flagged} for s in settings))
        self._longest_silence = max(*engine.config.windows, 7 * DAY)

    def run(self, batches: Iterable[Batch]) -> Iterator[Readings]:
        """The batches must be in time order."""
        engine = self._engine
        for batch in batches:
            engine.rejects.update(batch.rejects)
            predictions, outcomes = batch.predictions, batch.outcomes
            while len(predictions) or len(outcomes):
                yield from self._run_until(int(min([*predictions.ts[:1], *outcomes.ts[:1]])))
                stop = self._next_stop(engine.clock)
                p, o = predictions.ts.searchsorted(stop), outcomes.ts.searchsorted(stop)
                engine.ingest(Batch(batch.feed, predictions[:p], outcomes[:o]))
                predictions, outcomes = predictions[p:], outcomes[o:]

        ledger, heard = engine.ledger(), max(engine.feeds.covered().values(), default=NEVER)
        for model in ledger.models.values():
            span = model.first_prediction, model.last_prediction
            short = cut_short(ledger.history, model_of(model.series[0]), *span, heard)
            engine.feeds.finish(model.name, cut_short=short)
        if ledger.models:
            end = max(self._last_end() + max(self._settles), self._next_stop(engine.clock))
            yield from self._run_until(end)

    def _run_until(self, time: int) -> Iterator[Readings]:
        engine = self._engine
        # Past this point nothing more falls due until the next prediction.
        idle_from = max(self._last_end() + max(self._settles), engine.clock + self._every)
        while engine.clock != NEVER and (stop := self._next_stop(engine.clock)) <= min(
            time, idle_from
        ):
            engine.advance(stop)
            yield from self._due_readings(engine.ledger())
        engine.advance(time)

    def _next_stop(self, clock: int) -> int:
        return min(ceil_to(clock + 1 - settle, self._every) + settle for settle in self._settles)

    def _last_end(self) -> int:
        return ceil_to(int(self._engine.last_prediction.max()) + 1, self._every)

    def _due_readings(self, ledger: Ledger) -> Iterator[Readings]:
        due: dict[tuple[int, int], list[Model]] = defaultdict(list)
        for model in ledger.models.values():
            early = has_early_view(ledger.config.model(model.name))
            for order, view in enumerate(VIEWS):
                if view != "early" or early:
                    for end in self._take_ends(ledger, model, view):
                        due[order, end].append(model)
        self._engine.keep_from = min(self._next_end.values(), default=-NEVER)
        for (order, end), models in sorted(due.items()):
            spans = [(length, end) for length in ledger.config.windows]
            yield from ledger.readings(VIEWS[order], models, spans, self._engine.memory)

    def _take_ends(self, ledger: Ledger, model: Model, view: View) -> list[int]:
        first = ceil_to(model.first_prediction + 1, self._every)
        first = self._next_end.get((model.name, view), first)
        last = min(model.timing.end(view), self._last_end())
        ends = np.arange(first, max(first, last + 1), self._every)
        self._next_end[model.name, view] = first + len(ends) * self._every
        # A stray date years from the rest must not bring a reading for every hour in between.
        pages = np.sort([NEVER, *ledger.history.pages])
        latest = np.minimum(
            pages[pages.searchsorted(ends) - 1] + ledger.history.span, model.last_prediction
        )
        shown: list[int] = ends[ends <= latest + self._longest_silence].tolist()
        return shown
