"""The engine over the sum of all shards' counts. Every member has one, and serves from it."""

from collections import Counter, defaultdict

import msgspec
import numpy as np

from monitor.catalog import Catalog
from monitor.cluster.board import Board
from monitor.cluster.shard import ShardHead, shard_head
from monitor.counts.page import Page
from monitor.counts.tally import Tally
from monitor.engine import Engine
from monitor.join import Join
from monitor.readings.baselines import Baselines, Given
from monitor.readings.feeds import Feeds
from monitor.readings.learning import Attempt
from monitor.readings.ledger import Ledger
from monitor.readings.memory import Memory
from monitor.readings.report import Report
from monitor.sources.source import wall_clock
from monitor.times import NEVER

LEADER = "leader"


class SummedTally(Tally):
    """Shards age their counts a little later than the sum does, which must not show in it."""

    fine_since = dropped_before = NEVER

    def age(self, coarse_before: int, drop_before: int) -> None:
        super().age(coarse_before, drop_before)
        self.fine_since = self.history().fine_since
        self.dropped_before = max(self.dropped_before, drop_before)

    def merge(self, begin: int, change: Page) -> None:
        if begin + self.span > self.dropped_before:
            super().merge(begin, change.coarse() if begin < self.fine_since else change)


class Assembly(Engine):
    """What depends on when it was evaluated is the leader's to decide: baselines, held verdicts
    and ageing. The other members take those from the board."""

    tally: SummedTally

    def __init__(self, catalog: Catalog, given: Given, board: Board, *, leading: bool) -> None:
        self._board, self._given, self._leading = board, given, leading
        stored = board.values(LEADER)
        for shard in range(catalog.config.shards):
            counts = board.values(f"shard-{shard}")
            stored |= {f"{name}/{shard}": value for name, value in counts.items()}
        # Its join stays empty. It only tells which counts are still open.
        super().__init__(catalog, Join(catalog, memory_mb=1), given, stored, wall_clock())
        first_seen, self.tally = self.tally.first_seen, SummedTally(self.config.step)
        for begin, page in self.journal.pages.items():
            self.tally.merge(begin, page)
        # An aged page no longer tells in which step a series began, but the leader's record does.
        self.tally.first_seen |= first_seen
        self.journal.pages = {}
        self.heads: list[ShardHead] = []
        self.version = 0
        """Rises whenever a report would change, other than by the clock."""
        self._recall()

    def follow(self, fine_since: int, dropped_before: int) -> None:
        """Takes in what has been posted since the last call."""
        if fine_since > self.tally.fine_since or dropped_before > self.tally.dropped_before:
            self.tally.age(fine_since, dropped_before)
        changes: dict[int, list[Page]] = defaultdict(list)
        decided = set()
        for author, name, old, new in self._board.changes():
            if author != LEADER:
                pages = changes[int(name.split("/")[1])]
                pages += [-Page.from_bytes(old)] if old else []
                pages += [Page.from_bytes(new)] if new else []
            elif old != new and not self._leading:
                decided.add(name.split("/")[0])
        for begin, pages in changes.items():
            if pages:
                self.tally.merge(begin, Page.sum(pages))
        if decided & {"baseline", "terms"}:
            self.baselines = Baselines(self.catalog, self._given, self._board.values(LEADER))
        before, self.heads = self.heads, self._read_heads()
        heard = [(h.events, h.lost_outcomes) for h in self.heads]
        if changes or decided or heard != [(h.events, h.lost_outcomes) for h in before]:
            self.version += 1
            self._hear()
        self.advance(min(head.clock for head in self.heads))

    def advance(self, clock: int) -> None:
        if self._leading:
            super().advance(clock)
        else:
            self.clock = max(self.clock, clock)

    def ledger(self) -> Ledger:
        return super().ledger() if self._leading else self.unlearned_ledger()

    def report(self) -> Report:
        if not self._leading:
            self._recall()
        return super().report()

    def changes(self) -> dict[str, bytes | None]:
        """Without the counts, which the shards post themselves."""
        self.journal.pages = self.tally.history().pages
        return super().changes()

    def opinions(self) -> dict[str, bytes | None]:
        """What an evaluation leaves behind for the next one."""
        return {
            "findings": msgspec.json.encode(self.memory.dump(stable=True)),
            "attempts": msgspec.json.encode(self.learner.attempts),
        }

    def total(self, name: str) -> dict[str, int]:
        """One of the heads' tables, summed over the shards."""
        total = Counter[str]()
        for head in self.heads:
            total.update(getattr(head, name))
        return dict(total)

    def _recall(self) -> None:
        self.memory = Memory(msgspec.json.decode(self._board.value(LEADER, "findings") or b"{}"))
        if not self._leading:
            attempts = self._board.value(LEADER, "attempts") or b"{}"
            self.learner.attempts = msgspec.json.decode(attempts, type=dict[int, Attempt])

    def _read_heads(self) -> list[ShardHead]:
        return [shard_head(self._board, shard) for shard in range(self.config.shards)]

    def _hear(self) -> None:
        self.feeds = Feeds(self.config, {})
        for named in self.config.kafka.outcomes:
            self.expect_feed(named.topic)
        for head in self.heads:
            last = self.last_prediction[: len(head.last_prediction)]
            np.maximum(last, np.array(head.last_prediction, np.int64), out=last)
            for feed, ts in head.covered.items():
                self.feeds.hear(feed, ts)
            for start, end in head.lost_outcomes:
                self.lose_outcomes(start, end)
