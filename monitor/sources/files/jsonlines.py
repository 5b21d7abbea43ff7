"""Files with one JSON event a line."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

from monitor.config.paths import BODY, FieldPath
from monitor.decode.bodies import UNREADABLE, BodyParser
from monitor.decode.feed import Tables
from monitor.decode.records import Records
from monitor.decode.tables import RecordTable

_BLOCK = 1 << 20


class JsonLines:
    def __init__(self, name: str, file: IO[bytes], max_bytes: int) -> None:
        self._name, self._file, self._max_bytes = name, file, max_bytes
        names: dict[str, Any] = {}
        for line in next(self._blocks(), [])[:200]:
            with suppress(*UNREADABLE, TypeError):
                names |= {**json.loads(line)}
        self.columns = list(names)

    def tables(self, paths: list[FieldPath]) -> Tables:
        parser = BodyParser(path[1:] for path in paths if path[0] == BODY)
        first = 1
        for lines in self._blocks():
            numbers = range(first, first + len(lines))
            # Only the first line can be longer than a block, which saves measuring the others.
            limit = self._max_bytes if max(_BLOCK, len(lines[0])) > self._max_bytes else None
            table = _Lines(Records(self._name, 0, numbers, (), lines), parser, limit)
            yield table, table.unread
            first += len(lines)

    def _blocks(self) -> Iterator[list[Any]]:
        self._file.seek(0)
        unfinished = b""
        while block := self._file.read(_BLOCK):
            lines = block.split(b"\n" if b"\n" in block else b"\r")
            # Only enough of an oversized line is kept for it to be refused.
            lines[0] = unfinished[: self._max_bytes + 1] + lines[0]
            unfinished = lines.pop()
            if lines:
                yield lines
        if unfinished:
            yield [unfinished]


class _Lines(RecordTable):
    def position(self, row: int) -> str:
        return f"{self._records.topic} line {self._records.offsets[row]}"
