"""Files with one JSON event a line."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

import numpy as np

from monitor.config.paths import BODY, FieldPath
from monitor.decode.bodies import UNREADABLE, BodyParser, Walker
from monitor.decode.columns import Column, Values
from monitor.decode.feed import Tables
from monitor.decode.tables import drop_large, whole_event

_BLOCK = 1 << 20


class JsonLines:
    null_is_empty = False

    def __init__(self, name: str, file: IO[bytes], max_bytes: int) -> None:
        self._name, self._file, self._max_bytes = name, file, max_bytes
        names: dict[str, Any] = {}
        for line in next(self._blocks(), b"").split(b"\n", 200)[:200]:
            with suppress(*UNREADABLE, TypeError):
                names |= {**json.loads(line)}
        self.columns = list(names)

    def tables(self, paths: list[FieldPath]) -> Tables:
        parser = BodyParser(path[1:] for path in paths if path[0] == BODY)
        first = 1
        for block in self._blocks():
            lines = 1 + np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n"))
            # Only the first line can be longer than what is read at a time.
            small = lines > 1 and max(_BLOCK, block.find(b"\n")) <= self._max_bytes
            bodies = parser.parse_lines(block) if small else []
            unread: dict[int, str] = {}
            if len(bodies) != lines:
                values, large = drop_large(block.split(b"\n"), self._max_bytes)
                bodies, unread = parser.parse(values)
                unread |= large
            yield _Lines(self._name, first, block, bodies), unread
            first += len(bodies)

    def _blocks(self) -> Iterator[bytes]:
        """Whole lines, without the last one's end."""
        self._file.seek(0)
        unfinished = b""
        while block := self._file.read(_BLOCK):
            block = block if b"\n" in block else block.replace(b"\r", b"\n")
            # Only enough of an oversized line is kept for it to be refused.
            unfinished = unfinished[: self._max_bytes + 1]
            if (end := block.rfind(b"\n")) < 0:
                unfinished += block
                continue
            if lines := unfinished + memoryview(block)[:end]:
                yield lines
            unfinished = block[end + 1 :]
        if unfinished:
            yield unfinished


class _Lines:
    def __init__(self, name: str, first: int, block: bytes, bodies: list[Any]) -> None:
        self._name, self._first, self._block, self._size = name, first, block, len(bodies)
        self._walker = Walker({(BODY,): lambda: bodies})

    def __len__(self) -> int:
        return self._size

    def column(self, path: FieldPath) -> Column:
        return self._walker.column(path) if path[0] == BODY else Values.nothing(self._size)

    def position(self, row: int) -> str:
        return f"{self._name} line {self._first + row}"

    def event(self, row: int) -> object:
        line = self._block.split(b"\n")[row]
        return whole_event(line) or line[:500]
