"""Raw records as a table."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from monitor.config.paths import BODY, HEADER, KEY, FieldPath
from monitor.decode.bodies import UNREADABLE, BodyParser, Walker
from monitor.decode.columns import ABSENT, Column
from monitor.decode.records import Records
from monitor.decode.registry import Unframer


class RecordTable:
    def __init__(
        self,
        records: Records,
        parser: BodyParser,
        max_bytes: int | None,
        unframer: Unframer | None = None,
    ) -> None:
        self._records = records
        values = records.values
        large = _longer_than(max_bytes, values) if max_bytes else set()
        if large:
            values = [None if row in large else value for row, value in enumerate(values)]
        faults = dict.fromkeys(large, "too_large")
        if unframer:
            values, unframed = unframer.unframe(values, records.headers, "__value_schema_id")
            faults |= unframed
        self._contents = values
        bodies, self.unread = parser.parse(values)
        self.unread |= faults
        """By row, the reason why an event has no body."""
        # Not bound methods: a cycle would keep each batch alive until the next garbage collection.
        roots: dict[FieldPath, Callable[[], list[Any]]] = {
            (BODY,): lambda: bodies,
            (KEY,): lambda: _keys(records, unframer),
            (HEADER,): lambda: _headers(records),
        }
        self._walker = Walker(roots)

    def __len__(self) -> int:
        return len(self._records.values)

    def column(self, path: FieldPath) -> Column:
        return self._walker.column(path)

    def position(self, row: int) -> str:
        records = self._records
        return f"{records.topic}[{records.partition}] offset {records.offsets[row]}"

    def event(self, row: int) -> object:
        records = self._records
        body: Any = self._contents[row]
        if isinstance(body, bytes) and row not in self.unread:
            with suppress(*UNREADABLE):
                body = json.loads(body)
        if not isinstance(body, dict):
            return (records.values[row] or b"")[:500]
        body = body.copy()
        if records.keys and records.keys[row]:
            body[KEY] = records.keys[row]
        if records.headers and records.headers[row]:
            body[HEADER] = dict(records.headers[row])
        return body


def _longer_than(limit: int, values: list[Any]) -> set[int]:
    if max(map(len, filter(None, values)), default=0) <= limit:
        return set()
    return {row for row, value in enumerate(values) if value and len(value) > limit}


def _keys(records: Records, unframer: Unframer | None) -> list[Any]:
    if records.keys and unframer:
        return unframer.unframe(records.keys, records.headers, "__key_schema_id")[0]
    return records.keys or [ABSENT] * len(records.values)


def _headers(records: Records) -> list[Any]:
    return list(map(dict, records.headers)) if records.headers else [ABSENT] * len(records.values)
