"""Rows by id, beyond memory: the newest in a table, the rest in sorted runs on disk."""

import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from monitor.join.facts import Ids, Index, Rows, concat, keep, opaque, order_by, widen
from monitor.join.folder import Folder
from monitor.join.run import CHUNK, Expiry, ExpiryOf, Run, filter_bits
from monitor.join.table import INDEX_BYTES, MAX_ROWS, Table
from monitor.times import NEVER

MERGE_RUNS = 4
MAX_RUN_ROWS = 1 << 24
"""Runs are merged no larger than this, which bounds the pause that any one write makes."""
SAMPLE = 127


class Store:
    """A row is gone once `floor` passes its `expiry`. When its space is freed shows nowhere."""

    def __init__(
        self, kind: np.dtype[np.void], expiry: ExpiryOf, folder: Folder, memory: int
    ) -> None:
        self.floor = NEVER
        self._kind, self._expiry, self._folder = kind, expiry, folder
        # Sorting the table for a spill takes 16 more bytes a row.
        self._capacity = min(memory // (kind.itemsize + INDEX_BYTES + 16), MAX_ROWS)
        self._table = Table(kind, self._capacity)
        self._runs: list[Run] = []
        """Oldest first."""
        self._log: Path | None = None
        """A copy of the table, which each checkpoint appends to."""
        self._logged = self._checksum = 0

    def find(self, ids: Ids) -> tuple[Index, Rows]:
        """All rows with these ids, and for each the position of its id."""
        owner, rows = self._table.find(ids)
        if self._runs:
            bits = filter_bits(ids)
            found = [(owner, rows), *(run.find(ids, bits) for run in self._runs)]
            owner = np.concatenate([owner for owner, _ in found])
            rows = concat([widen(rows, self._kind) for _, rows in found if len(rows)], self._kind)
        if not len(rows) or (live := self._expiry(rows) >= self.floor).all():
            return owner, rows
        return owner[live], keep(rows, live)

    def add(self, rows: Rows) -> None:
        while len(rows):
            room = max(self._capacity - len(self._table.rows), 0)
            self._table.add(rows[:room])
            rows = rows[room:]
            if len(rows):
                self._spill()

    def free_expired(self) -> None:
        """Drops what has all expired, and rewrites what half has: a short horizon beside a long."""
        self._trim_table()
        for run in [run for run in self._runs if run.expiry.last < self.floor]:
            self._replace([run], [])
        # One at a time, so that a leap of the clock does not stall ingest.
        if stale := [run for run in self._runs if run.expiry.half < self.floor]:
            self._rewrite(stale[:1])
        self._merge()

    def checkpoint(self) -> dict[str, Any]:
        if len(fresh := self._table.rows[self._logged :]):
            self._log = self._log or self._folder.new(".log")
            self._log.touch()
            with self._log.open("r+b") as file:
                # What lies past this point was written for a checkpoint that was never committed.
                file.seek(self._logged * self._kind.itemsize)
                file.write(opaque(fresh).data)
            self._folder.written(self._log)
            self._logged += len(fresh)
            self._checksum = zlib.crc32(opaque(fresh).data, self._checksum)
        log = self._log and [self._log.name, self._kind.itemsize, self._logged, self._checksum]
        runs = [
            [run.path.name, run.rows.itemsize, len(run.rows), run.fingerprint, run.expiry]
            for run in self._runs
        ]
        return {"log": log, "runs": runs}

    def restore(self, stored: dict[str, Any], kinds: Iterable[np.dtype[np.void]]) -> None:
        """`kinds` are the row types that the files may have; each has a size of its own."""
        kind_of = {kind.itemsize: kind for kind in kinds}
        for name, size, count, fingerprint, expiry in stored["runs"]:
            run = Run(self._folder / name, kind_of[size], count, Expiry(*expiry))
            if run.fingerprint != fingerprint:
                raise ValueError(f"{name} fails its checksum")
            self._runs.append(run)
        if stored["log"]:
            name, size, count, checksum = stored["log"]
            rows = np.fromfile(self._folder / name, kind_of[size], count)
            if zlib.crc32(opaque(rows).data) != checksum:
                raise ValueError(f"{name} fails its checksum")
            for start in range(0, count, CHUNK):
                self._table.add(widen(rows[start : start + CHUNK], self._kind))
            if rows.dtype == self._kind:
                self._log, self._logged, self._checksum = self._folder / name, count, checksum

    def _live(self, rows: Rows) -> Rows:
        return keep(rows, self._expiry(rows) >= self.floor)

    def _trim_table(self) -> None:
        """Drops the oldest rows, as far as most have expired. The others move to the end."""
        rows = self._table.rows
        stride = len(rows) // SAMPLE + 1
        gain = np.where(self._expiry(rows[::stride]) < self.floor, stride, -stride).cumsum()
        if len(rows) and gain.max() >= len(rows) / 4:
            count = min((int(gain.argmax()) + 1) * stride, len(rows))
            live = self._live(rows[:count]).copy()
            self._table.drop_first(count)
            self._table.add(live)
            self._drop_log()

    def _drop_log(self) -> None:
        if self._log:
            self._folder.discard(self._log)
        self._log, self._logged, self._checksum = None, 0, 0

    def _spill(self) -> None:
        rows = self._table.rows
        order = order_by(rows["id"])
        chunks = (rows.take(order[at : at + CHUNK]) for at in range(0, len(rows), CHUNK))
        self._runs += self._write(chunks)
        self._table.clear()
        self._drop_log()
        self._merge()

    def _merge(self) -> None:
        """Neighbours of like size become one run. They are of like age too, so expire together."""
        for start in range(len(self._runs) - MERGE_RUNS + 1):
            runs = self._runs[start : start + MERGE_RUNS]
            sizes = [len(run.rows) for run in runs]
            if 2 * max(sizes) <= sum(sizes) <= MAX_RUN_ROWS:
                self._rewrite(runs)
                return

    def _rewrite(self, runs: list[Run]) -> None:
        def merged() -> Iterator[Rows]:
            parts = sum(len(run.rows) for run in runs) // CHUNK + 1
            for part in range(parts):
                rows = concat([widen(r.part(part, parts), self._kind) for r in runs], self._kind)
                yield rows.take(order_by(rows["id"])) if len(runs) > 1 else rows

        self._replace(runs, self._write(merged()))

    def _replace(self, old: list[Run], new: list[Run]) -> None:
        start = self._runs.index(old[0])
        self._runs[start : start + len(old)] = new
        for run in old:
            self._folder.discard(run.path)

    def _write(self, sorted_chunks: Iterable[Rows]) -> list[Run]:
        """One run, or none if every row has expired."""
        live = filter(len, map(self._live, sorted_chunks))
        if (first := next(live, None)) is None:
            return []
        return [Run.write(self._folder.new(".run"), first, live, self._expiry)]
