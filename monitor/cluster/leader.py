"""The duties of the member that owns shard 0: the clock, the catalog and the baselines."""

from collections import Counter
from collections.abc import Iterator

import msgspec

from monitor.catalog import Catalog
from monitor.cluster.assembly import LEADER, Assembly
from monitor.cluster.board import Board
from monitor.cluster.edition import digest
from monitor.cluster.inputs import InputHead, input_heads
from monitor.cluster.names import admit
from monitor.cluster.parcels import Tick
from monitor.cluster.shard import ShardHead
from monitor.cluster.writer import Record
from monitor.report import Report
from monitor.sources.source import wall_clock
from monitor.times import MINUTE, NEVER, SECOND, floor_to
from monitor.watchlist import Contender

SILENCE = 10 * SECOND
"""A head that is older has no owner at work."""
_BEHIND = MINUTE
_BACKLOG_TICKS = 3 * SECOND
"""The least time between ticks while the input is behind."""
_HANDOVER = 5 * SECOND
"""Input that changes hands within this time does not withdraw the figures."""


class LeaderHead(msgspec.Struct):
    agreement: str = ""
    """The fingerprint of the config."""
    shuffle_id: str | None = None
    shards: int = 0
    catalog_version: int = 0
    at: int = NEVER
    clock: int = NEVER
    waiting_for: str | None = "starting"
    """Why the input has not all been passed to the shards."""
    current_since: int = NEVER
    """The time of the first tick after it had."""
    fine_since: int = NEVER
    dropped_before: int = NEVER
    protocol: str = ""
    """The name under which the group admits members. It outlasts edits that they all follow."""
    next_agreement: str = ""
    """That of an edit which every member was ready for. From this post on, they work by it."""

    @property
    def wanted(self) -> str:
        return self.next_agreement or self.agreement

    def protocol_for(self, agreement: str) -> str:
        """A member with another config gets a new name, and so joins only an empty group."""
        return self.protocol if agreement == self.wanted else digest(self.protocol + agreement)


def leader_head(board: Board) -> LeaderHead:
    return board.head(LEADER, LeaderHead) or LeaderHead()


def waiting_for(leader: LeaderHead, shards: list[ShardHead], now: int) -> str | None:
    """Why the sum of the shards' counts is not current. All members see the same heads."""
    if silent := [str(n) for n, head in enumerate(shards) if now - head.at > SILENCE]:
        return f"waiting for an owner to rebuild shard {', '.join(silent)}"
    if now - leader.at > SILENCE:
        return "waiting for the owner of shard 0"
    behind = [
        str(n)
        for n, head in enumerate(shards)
        if head.ticked_at < leader.current_since or now - head.caught_up_at > _BEHIND
    ]
    return leader.waiting_for or (f"catching up on shard {', '.join(behind)}" if behind else None)


class Leader:
    def __init__(
        self,
        board: Board,
        assembly: Assembly,
        agreement: str,
        protocol: str,
        shuffle_id: str | None,
    ) -> None:
        self._board, self._assembly = board, assembly
        self._head = msgspec.structs.replace(
            leader_head(board),
            agreement=agreement,
            protocol=protocol,
            next_agreement="",
            shuffle_id=shuffle_id,
            shards=assembly.config.shards,
        )
        # Not even the leader uses a new code before it is committed.
        self._draft = Catalog(assembly.config, assembly.catalog.dump())
        self._posted: dict[str, object] = {}
        self._report: Report | None = None
        self._ticked_at = NEVER
        self._trouble_since: int | None = None
        self._turned_at, self._turned_version = NEVER, self._draft.version
        """The clock and the catalog's version after the last turnover."""
        self._fence: tuple[int, Counter[Contender]] | None = None
        """When all members had that version, and what they had tallied by then."""

    def ticks(self, clock: int) -> Iterator[Tick]:
        """Every tick ends a batch for the join, now and in each rebuild, so there are few."""
        head, now, config = self._head, wall_clock(), self._assembly.config
        was_current = head.waiting_for is None and now - head.at <= SILENCE
        head.at = now
        problem = _input_problem(input_heads(self._board, config.shards), now)
        self._trouble_since = min(self._trouble_since or now, now) if problem else None
        passing = was_current and now - (self._trouble_since or now) < _HANDOVER
        head.waiting_for = None if passing else problem
        if recovered := head.waiting_for is None and not was_current:
            head.current_since = now
        # Either may date from a moment at which the host's clock was ahead.
        head.current_since, self._ticked_at = (
            min(head.current_since, now),
            min(self._ticked_at, now),
        )
        due = clock // config.step != head.clock // config.step or clock - head.clock >= MINUTE
        too_soon = head.waiting_for is not None and now - self._ticked_at < _BACKLOG_TICKS
        if recovered or (due and not too_soon):
            head.clock, self._ticked_at = clock, now
            yield Tick(head.clock, now)

    def post(self, report: Report | None, ready_for: str = "") -> list[Record]:
        assembly, draft = self._assembly, self._draft
        heads = input_heads(self._board, assembly.config.shards)
        if ready_for and all(head and head.ready_for == ready_for for head in heads):
            self._head.next_agreement = ready_for
        draft.heard_of(assembly.counted.last_prediction[: len(draft.models)].tolist())
        for asking in heads:
            if asking and asking.asked:
                admit(draft, asking.asked)
                # Even a refusal is a new version, so that the member goes on.
                if asking.catalog_version == draft.version:
                    draft.touch()
        # What was known of freed codes goes in the same post as they do.
        turned = self._turn_over(heads)
        values: dict[str, bytes | None] = {}
        if self._is_new("catalog", draft.version):
            values["catalog"] = msgspec.json.encode(draft.dump())
            self._head.catalog_version = draft.version
        due = self._is_new("engine", (assembly.clock // MINUTE, len(assembly.store.first_seen)))
        due |= bool(self._head.next_agreement)
        evaluator = assembly.evaluator
        if due or turned or evaluator.baselines.changed or evaluator.incidents.changed:
            values |= assembly.changes()
        if report is not self._report or turned:
            self._report = report
            values |= {n: v for n, v in assembly.opinions().items() if self._is_new(n, v)}
        head, store = self._head, assembly.store
        head.fine_since = max(head.fine_since, store.fine_since)
        head.dropped_before = max(head.dropped_before, store.dropped_before)
        if head.fine_since > head.clock:  # The clock has been set back.
            head.fine_since = floor_to(head.clock, store.span)
            head.dropped_before = min(head.dropped_before, head.clock - assembly.config.history)
        return self._board.post(LEADER, self._head, values)

    def _turn_over(self, heads: list[InputHead | None]) -> bool:
        """Once a bucket, as soon as all that was decoded before the last one has been counted."""
        assembly, span = self._assembly, self._assembly.store.span
        if assembly.clock // span == self._turned_at // span:
            return False
        if not self._fence or self._fence[0] > wall_clock():
            if all(head and head.catalog_version >= self._turned_version for head in heads):
                tallies = (Counter(dict(head.contenders)) for head in heads if head)
                self._fence = wall_clock(), sum(tallies, Counter[Contender]())
            return False
        # A later tick lies behind those members' parcels in every shard's log.
        since, contenders = self._fence
        if min((head.ticked_at for head in assembly.heads), default=NEVER) <= since:
            return False
        assembly.turn_over(self._draft, contenders)
        self._turned_at, self._turned_version = assembly.clock, self._draft.version
        self._fence = None
        return True

    def _is_new(self, name: str, version: object) -> bool:
        before, self._posted[name] = self._posted.get(name), version
        return before != version


def _input_problem(heads: list[InputHead | None], now: int) -> str | None:
    for shard, head in enumerate(heads):
        if not head or now - head.at > SILENCE:
            return f"waiting for an owner to read the input of shard {shard}"
        if head.waiting_for:
            return head.waiting_for
    return None
