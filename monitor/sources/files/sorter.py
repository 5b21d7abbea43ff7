"""Putting more rows in order of time than memory holds."""

import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from monitor.events import Columns, Outcomes, Predictions
from monitor.sample.details import packed, unpacked
from monitor.times import NEVER

Rows = TypeVar("Rows", Predictions, Outcomes)
_RUN = 262_144
BLOCK = 16_384


@dataclass(frozen=True)
class _Block:
    first: int
    """Its earliest time."""
    offset: int
    rows: int
    detail_bytes: int


class Sorter(Generic[Rows]):
    """Keeps sorted blocks in a temporary file, and reads one back only when its time has come.

    Input that is sorted, or sorted newest first, thus needs a few blocks of memory however long
    it is. Shuffled input needs about one block for each run.
    """

    def __init__(self, empty: Rows) -> None:
        self._empty: Rows = empty
        self._file = tempfile.SpooledTemporaryFile(8 << 20)  # noqa: SIM115
        self._blocks: list[_Block] = []
        self._waiting: list[Rows] = []
        self._held: Rows = empty
        self._unwritten = 0
        self.count = 0
        self.latest = NEVER

    def add(self, rows: Rows) -> None:
        if len(rows):
            self._waiting.append(rows)
            self.count += len(rows)
            self.latest = max(self.latest, int(rows.ts.max()))
            self._unwritten += len(rows)
        if self._unwritten >= _RUN:
            self._write_run()

    def blocks(self) -> Iterator[Rows]:
        """Everything, in no order."""
        self._write_run()
        return map(self._read, self._blocks)

    def starts(self) -> list[int]:
        """The earliest time of each block. Call it once, after the last `add`."""
        self._write_run()
        self._blocks.sort(key=lambda block: -block.first)
        return [block.first for block in self._blocks]

    def pop_before(self, end: int) -> Rows:
        parts = [self._held]
        while self._blocks and self._blocks[-1].first < end:
            parts.append(self._read(self._blocks.pop()))
        rows = _by_time(self._empty.concat(parts))
        cut = int(np.searchsorted(rows.ts, end))
        self._held = rows[cut:]
        return rows[:cut]

    @property
    def held(self) -> int:
        return len(self._held)

    def close(self) -> None:
        self._file.close()

    def _write_run(self) -> None:
        run = _by_time(self._empty.concat(self._waiting or [self._empty]))
        self._waiting, self._unwritten = [], 0
        for start in range(0, len(run), BLOCK):
            block = run[start : start + BLOCK]
            *columns, details = vars(block).values()
            offset = self._file.seek(0, os.SEEK_END)
            size = self._file.write(packed(details))
            self._blocks.append(_Block(int(block.ts[0]), offset, len(block), size))
            for column in columns:
                self._file.write(column.ravel().data)

    def _read(self, block: _Block) -> Rows:
        self._file.seek(block.offset)
        details = unpacked(self._file.read(block.detail_bytes))
        columns: list[Any] = [*_read_columns(self._file, self._empty, block.rows), details]
        return type(self._empty)(*columns)


def _read_columns(
    file: "tempfile.SpooledTemporaryFile[bytes]", like: Columns, rows: int
) -> list[Any]:
    *numbers, _ = vars(like).values()
    columns = [np.empty((rows, *empty.shape[1:]), empty.dtype) for empty in numbers]
    for column in columns:
        file.readinto(column.ravel().data)
    return columns


def _by_time(rows: Rows) -> Rows:
    if (rows.ts[1:] >= rows.ts[:-1]).all():
        return rows
    return rows[np.argsort(rows.ts, kind="stable")]
