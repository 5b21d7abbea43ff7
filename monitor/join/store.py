"""Rows by id, beyond memory: the newest in a table, the rest in sorted runs on disk."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from monitor.join.facts import Ids, Index, Rows, Times, concat, keep, opaque, order_by, widen
from monitor.join.folder import Folder
from monitor.join.run import CHUNK, Run, filter_bits
from monitor.join.table import INDEX_BYTES, MAX_ROWS, Table
from monitor.times import NEVER

MERGE_RUNS = 4
MAX_RUN_ROWS = 1 << 24
"""Runs are merged no larger than this, which bounds the pause that any one write makes."""
SAMPLE = 127


class Store:
    """A row is gone once `floor` passes its `expiry`. When its space is freed shows nowhere."""

    def __init__(
        self, kind: np.dtype[np.void], expiry: Callable[[Rows], Times], folder: Folder, memory: int
    ) -> None:
        self.floor = NEVER
        self._kind, self._expiry, self._folder = kind, expiry, folder
        # Sorting the table for a spill takes 16 more bytes a row.
        self._capacity = min(memory // (kind.itemsize + INDEX_BYTES + 16), MAX_ROWS)
        self._table = Table(kind, self._capacity)
        self._runs: dict[Run, int] = {}
        """Oldest first, each with the floor at which half of it has expired."""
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
        live = self._expiry(rows) >= self.floor
        return owner[live], keep(rows, live)

    def add(self, rows: Rows) -> None:
        while len(rows):
            room = max(self._capacity - len(self._table.rows), 0)
            self._table.add(rows[:room])
            rows = rows[room:]
            if len(rows):
                self._spill()

    def free_expired(self) -> None:
        """Rewrites what is half expired, so each row is copied once more on average."""
        rows = self._table.rows
        if len(rows) and self._half_expired(rows[:: len(rows) // SAMPLE + 1]) < self.floor:
            self._table = Table(self._kind, self._capacity)
            self._drop_log()
            for start in range(0, len(rows), CHUNK):
                self._table.add(self._live(rows[start : start + CHUNK]))
        for run, half_expired in list(self._runs.items()):
            if half_expired < self.floor:
                self._rewrite([run])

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
            [run.path.name, run.rows.itemsize, len(run.rows), run.fingerprint, half_expired]
            for run, half_expired in self._runs.items()
        ]
        return {"log": log, "runs": runs}

    def restore(self, stored: dict[str, Any], kinds: Iterable[np.dtype[np.void]]) -> None:
        """`kinds` are the row types that the files may have; each has a size of its own."""
        kind_of = {kind.itemsize: kind for kind in kinds}
        for name, size, count, fingerprint, half_expired in stored["runs"]:
            run = Run(self._folder / name, kind_of[size], count)
            if run.fingerprint != fingerprint:
                raise ValueError(f"{name} fails its checksum")
            self._runs[run] = half_expired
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

    def _half_expired(self, sample: Rows) -> int:
        return int(np.sort(self._expiry(sample))[len(sample) // 2])

    def _drop_log(self) -> None:
        if self._log:
            self._folder.discard(self._log)
        self._log, self._logged, self._checksum = None, 0, 0

    def _spill(self) -> None:
        rows = self._table.rows
        order = order_by(rows["id"])
        self._write(rows.take(order[at : at + CHUNK]) for at in range(0, len(rows), CHUNK))
        self._table.clear()
        self._drop_log()
        # Merging the newest runs once they are alike in size keeps their number logarithmic.
        while len(last := list(self._runs)[-MERGE_RUNS:]) == MERGE_RUNS:
            sizes = [len(run.rows) for run in last]
            if sum(sizes) > MAX_RUN_ROWS or 2 * sizes[0] > sum(sizes):
                break
            self._rewrite(last)

    def _rewrite(self, runs: list[Run]) -> None:
        def merged() -> Iterator[Rows]:
            parts = sum(len(run.rows) for run in runs) // CHUNK + 1
            for part in range(parts):
                rows = concat([widen(r.part(part, parts), self._kind) for r in runs], self._kind)
                yield rows.take(order_by(rows["id"])) if len(runs) > 1 else rows

        newer = list(self._runs)[list(self._runs).index(runs[-1]) + 1 :]
        self._write(merged())
        for run in newer:
            self._runs[run] = self._runs.pop(run)
        for run in runs:
            del self._runs[run]
            self._folder.discard(run.path)

    def _write(self, sorted_chunks: Iterable[Rows]) -> None:
        run = Run.write(self._folder.new(".run"), self._kind, map(self._live, sorted_chunks))
        if len(run.rows):
            # Ids are hashes, so the first rows are a random sample.
            self._runs[run] = self._half_expired(run.rows[:SAMPLE])
        else:
            self._folder.discard(run.path)
