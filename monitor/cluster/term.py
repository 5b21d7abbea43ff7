"""A member's work under one assignment. Any trouble ends it; the next starts from the board."""

import threading
import time
from contextlib import ExitStack, closing

import msgspec

from monitor.catalog import Catalog, Freed
from monitor.cluster import topics
from monitor.cluster.assembly import LEADER, Assembly
from monitor.cluster.board import Board
from monitor.cluster.edition import Edition, counts_alike
from monitor.cluster.group import Assignment
from monitor.cluster.inputs import Inputs
from monitor.cluster.leader import Leader, leader_head
from monitor.cluster.logs import Logs
from monitor.cluster.parcels import seal
from monitor.cluster.shard import Shard
from monitor.cluster.topics import START_AFRESH, Interrupted
from monitor.cluster.writer import Record, Writer
from monitor.config import Config
from monitor.errors import MonitorError
from monitor.report import Report
from monitor.sources.kafka.reader import Partition
from monitor.sources.source import wall_clock
from monitor.times import NEVER

_COUNT_SECONDS = 1.5
"""The longest that a backlog in the shards keeps the member from its other work."""
_SHORTEST_TURN = 0.1
_PURGE_SECONDS = 300


class Superseded(Exception):
    """The group has moved on to another config, whose fingerprint is the argument."""


class Holdings:
    """What a member keeps from term to term, because it is slow to get back."""

    def __init__(self, edition: Edition, member: str) -> None:
        self.edition, self.member = edition, member
        self.board = Board(topics.board_topic(self.config))
        self.catalog = Catalog(self.config)
        self.shards: dict[int, Shard] = {}

    @property
    def config(self) -> Config:
        return self.edition.config

    def switch(self, edition: Edition) -> None:
        """The catalog follows at the start of the next term."""
        if not counts_alike(self.config, edition.config):
            self.release()
        self.edition = edition

    def protocol(self) -> str:
        """The name to join the group under."""
        self.renew_board()
        with closing(Logs(self.config)) as logs:
            logs.look_up()
            self.read_board(logs)
        return leader_head(self.board).protocol_for(self.edition.agreement)

    def renew_board(self) -> None:
        if _forgotten(self.board):
            self.board = Board(topics.board_topic(self.config))

    def read_board(self, logs: Logs) -> None:
        """To its end as of now."""
        board = self.board
        board.partition.goal = None
        while True:
            for _, records in logs.read([board.partition]):
                board.take(records)
            if not board.partition.goal:
                break

    def posted_catalog(self, config: Config) -> Catalog:
        return Catalog(config, msgspec.json.decode(self.board.value(LEADER, "catalog") or b"null"))

    def try_out(self, edition: Edition) -> None:
        """Raises if the state on the board refuses it."""
        Assembly(self.posted_catalog(edition.config), edition.given, self.board, leading=False)

    def release(self, keep: frozenset[int] = frozenset()) -> None:
        for index in self.shards.keys() - keep:
            self.shards.pop(index).close()


class Term:
    def __init__(
        self, holdings: Holdings, protocol: str, assignment: Assignment, stack: ExitStack
    ) -> None:
        self.assignment, self._held, self._protocol = assignment, holdings, protocol
        self._agreement = holdings.edition.agreement
        config, owned = holdings.config, assignment.shards
        self._shuffle = topics.shuffle_topic(config)
        holdings.release(keep=owned)
        holdings.renew_board()
        self.board = board = holdings.board
        self._logs = stack.enter_context(closing(Logs(config)))
        self._logs.look_up()
        self._freed: list[Freed] = []
        """Codes that the assembly has yet to forget."""
        self._read_board()
        self._check_leader()
        if owned:
            self._writer = stack.enter_context(closing(Writer(config, holdings.member, assignment)))
            # All that former owners committed lies before this record.
            self._post_and_read(board.post(f"claim-{min(owned)}", holdings.member))
            self._check_leader()
        board.start_over()

        self._adopt_catalog()
        self._freed.clear()
        self.assembly = Assembly(
            holdings.catalog, holdings.edition.given, board, leading=0 in owned
        )
        self._leader = None
        if 0 in owned:
            shuffle_id = self._logs.topic_id(self._shuffle)
            self._leader = Leader(board, self.assembly, self._agreement, protocol, shuffle_id)
            self._post_and_read(self._leader.post(None))
        holdings.release(keep=frozenset(n for n, s in holdings.shards.items() if s.carry_on()))
        for index in owned - holdings.shards.keys():
            holdings.shards[index] = Shard(
                index, holdings.catalog, board, self.assembly.counted.shelved
            )
        if owned:
            inputs = Inputs(holdings.catalog, board, owned, leader_head(board).clock)
            self._inputs = stack.enter_context(closing(inputs))
        self._backlog = True
        self._purged: dict[int, int] = {}
        self._next_purge = time.monotonic()

    def turn(self, report: Report | None, ready_for: str) -> None:
        """From the input to the sum of all counts. `report` is the one that is being served."""
        started = time.monotonic()
        if _forgotten(self.board):
            raise Interrupted("this member has been away for too long")
        if self.assignment.shards:
            self._forward(report, ready_for)
            self._count()
        else:
            self._read_board()
        leader = leader_head(self.board)
        while self._freed:
            self.assembly.forget(self._freed.pop())
        self.assembly.follow(leader.fine_since, leader.dropped_before)
        self._purge()
        time.sleep(max(started + _SHORTEST_TURN - time.monotonic(), 0))

    def _forward(self, report: Report | None, ready_for: str) -> None:
        """One transaction: parcels, how far the input was read for them, and the latest counts."""
        inputs, board = self._inputs, self.board
        parcels = list(inputs.parcels(hurry=self._backlog))
        if self._leader:
            for tick in self._leader.ticks(inputs.last.clock):
                parcels += [(index, tick) for index in range(self._held.config.shards)]
        records = [Record(self._shuffle, index, None, seal(parcel)) for index, parcel in parcels]
        for author, head in inputs.heads(ready_for):
            records += board.post(author, head)
        leader = leader_head(board)
        for shard in self._held.shards.values():
            records += shard.post(leader.fine_since, leader.dropped_before)
        if self._leader:
            records += self._leader.post(report, ready_for)
        self._writer.commit(records, inputs.offsets() | self._offsets())

    def _count(self) -> None:
        shards, until = self._held.shards, time.monotonic() + _COUNT_SECONDS
        while True:
            # A fetch has room for only a few backlogs, so those that waited longest go first.
            self._held.shards = shards = dict(sorted(shards.items(), key=lambda s: s[1].fed_at))
            read = self._logs.read([shard.partition for shard in shards.values()])
            # The names in a parcel were on the board before it was written.
            self._read_board()
            leader = leader_head(self.board)
            if leader.agreement != self._agreement:
                raise Interrupted("the other members have another config")
            for partition, records in read:
                shards[partition.partition].take(records)
            self._backlog = any(shard.partition.goal for shard in shards.values())
            if not self._backlog or time.monotonic() >= until:
                return

    def _offsets(self) -> dict[tuple[str, int], int]:
        shards = self._held.shards
        return {
            (self._shuffle, n): shards[n].partition.offset if n in shards else 0
            for n in self.assignment.shards
        }

    def _post_and_read(self, records: list[Record]) -> None:
        offset = self._writer.commit(records, self._offsets())
        self._read_board()
        while self.board.partition.offset <= offset:
            time.sleep(_SHORTEST_TURN)
            self._read_board()

    def _read_board(self) -> None:
        self._held.read_board(self._logs)
        leader = leader_head(self.board)
        if leader.protocol == self._protocol and leader.wanted != self._agreement:
            raise Superseded(leader.wanted)
        if leader.catalog_version != self._held.catalog.version:
            self._adopt_catalog()

    def _check_leader(self) -> None:
        leader, config = leader_head(self.board), self._held.config
        if 0 not in self.assignment.shards and leader.agreement != self._agreement:
            raise Interrupted("waiting for the owner of shard 0")
        if leader.agreement:
            matched = leader.shuffle_id in (None, self._logs.topic_id(self._shuffle))
            matched &= leader.shards == config.shards
        else:
            partitions = [Partition(self._shuffle, n, None) for n in range(config.shards)]
            self._logs.read(partitions)
            matched = not any(partition.end for partition in partitions)
        if not matched:
            raise MonitorError(
                f"cluster: topics {self._shuffle} and {self.board.partition.topic} do not belong "
                f"together, since one was recreated or given more partitions. "
                f"To go on, {START_AFRESH}"
            )

    def _adopt_catalog(self) -> None:
        held = self._held
        catalog = held.posted_catalog(held.config)
        if (freed := held.catalog.follow(catalog)) is None:
            held.release()
            held.catalog = catalog
            return
        self._freed.append(freed)
        for shard in held.shards.values():
            shard.forget(freed)

    def _purge(self) -> None:
        if time.monotonic() < self._next_purge:
            return
        heads = self.assembly.heads
        starts = {n: heads[n].start.offset for n in self.assignment.shards if heads[n].start.offset}
        if starts != self._purged:
            self._purged, self._next_purge = starts, time.monotonic() + _PURGE_SECONDS
            arguments = self._held.config, starts
            threading.Thread(target=topics.purge, args=arguments, daemon=True).start()


def _forgotten(board: Board) -> bool:
    """Whether the topic may have forgotten deletions that this reader has yet to see."""
    read_at = board.partition.caught_up_at
    return read_at != NEVER and wall_clock() - read_at > topics.FORGETS_AFTER
