"""From a framed value to its content, by the writer's schema."""

import logging
from collections.abc import Callable
from time import monotonic
from typing import Any

from monitor.config.mapping import Registry
from monitor.decode.registry.client import RegistryClient, RegistryUnavailable
from monitor.errors import InputError

log = logging.getLogger(__name__)

Reader = Callable[[bytes], Any]
_FRAME_BYTES = {0: 5, 1: 17}
_FORGET_SECONDS = 60


class Unframer:
    def __init__(self, config: Registry) -> None:
        try:
            from monitor.decode.registry import avro, protobuf
        except ImportError:
            raise InputError(
                "`registry` needs `pip install 'precision-monitor[registry]'`"
            ) from None
        self._formats = {"AVRO": avro.reader, "PROTOBUF": protobuf.reader}
        self._client = RegistryClient(config)
        self._readers: dict[bytes, Reader] = {}
        self._unknown: set[bytes] = set()
        self._forget_at = 0.0

    def unframe(
        self, values: list[Any], headers: list[list[tuple[str, Any]]] | None, header: str
    ) -> tuple[list[Any], dict[int, str]]:
        """Each value's content, and by row the reason why some have none.

        JSON stays bytes, and a value without a frame stays as it is. The frame is in `header`,
        or else at the start of the value.
        """
        if monotonic() > self._forget_at:
            self._unknown, self._forget_at = set(), monotonic() + _FORGET_SECONDS
        contents, unread = values.copy(), {}
        for row, value in enumerate(values):
            if value is not None and headers and headers[row]:
                value = (dict(headers[row]).get(header) or b"") + value
            if not value or not (size := _FRAME_BYTES.get(value[0])):
                continue
            frame, contents[row] = value[:size], None
            if len(frame) < size:
                unread[row] = "bad_payload"
            elif not (read := self._readers.get(frame) or self._fetch(frame)):
                unread[row] = "unknown_schema"
            else:
                try:
                    contents[row] = read(value[size:])
                except Exception:  # The libraries raise whatever garbage happens to lead them to.
                    unread[row] = "bad_payload"
        return contents, unread

    def _fetch(self, frame: bytes) -> Reader | None:
        if frame in self._unknown:
            return None
        try:
            schema = self._client.schema(frame)
            if (kind := schema.get("schemaType", "AVRO")) == "JSON":
                self._readers[frame] = bytes
            else:
                references = list(self._client.references(schema))
                self._readers[frame] = self._formats[kind](schema["schema"], references)
        except RegistryUnavailable:
            raise
        except Exception as error:
            if not self._unknown:
                log.warning("schema %s cannot be used: %r", frame.hex(), error)
            self._unknown.add(frame)
        return self._readers.get(frame)
