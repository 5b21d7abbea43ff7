"""The registry's REST API."""

import json
import re
import ssl
from base64 import b64encode
from collections.abc import Iterator
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen
from uuid import UUID

from monitor.config.mapping import Registry
from monitor.errors import InputError

Schema = dict[str, Any]
_TIMEOUT_SECONDS = 5
_NOT_FOUND = re.compile(rb'"error_code"\s*:\s*404\d\d')


class RegistryUnavailable(Exception):
    """The records are not at fault: decode them again later."""


class RegistryClient:
    def __init__(self, config: Registry) -> None:
        self._url = config.url.rstrip("/")
        self._login = None
        if config.username is not None:
            self._login = b64encode(f"{config.username}:{config.read_password()}".encode()).decode()
        try:
            self._tls = ssl.create_default_context(cafile=config.ca_file)
        except OSError as error:
            raise InputError(f"registry.ca_file: {error.strerror}") from None

    def schema(self, frame: bytes) -> Schema:
        """By the start of a value: 0 and an id, or 1 and a GUID. LookupError if there is none."""
        if frame[0] == 0:
            path = f"schemas/ids/{int.from_bytes(frame[1:], signed=True)}"
        else:
            path = f"schemas/guids/{UUID(bytes=frame[1:])}"
        schema = self._get(path)
        if schema.get("schemaType") == "PROTOBUF":  # As a descriptor, which needs no compiler.
            return self._get(f"{path}?format=serialized")
        return schema

    def references(self, schema: Schema, seen: set[str] | None = None) -> Iterator[tuple[str, str]]:
        """The name and text of each schema that this one needs, after those that it needs."""
        seen = set() if seen is None else seen
        query = "&format=serialized" if schema.get("schemaType") == "PROTOBUF" else ""
        for reference in schema.get("references") or ():
            if reference["name"] not in seen:
                seen.add(reference["name"])
                subject, version = quote(reference["subject"], safe=""), int(reference["version"])
                needed = self._get(f"subjects/{subject}/versions/{version}?deleted=true{query}")
                yield from self.references(needed, seen)
                yield reference["name"], needed["schema"]

    def _get(self, path: str) -> Schema:
        request = Request(f"{self._url}/{path}")
        if self._login:
            request.add_unredirected_header("Authorization", f"Basic {self._login}")
        try:
            try:
                with urlopen(request, timeout=_TIMEOUT_SECONDS, context=self._tls) as response:
                    answer: Schema = json.load(response)
            except HTTPError as error:
                # Only the registry's own "no such schema" blames the event. A bare 404 may be
                # a proxy's, or a wrong URL.
                with error:
                    if error.code == 404 and _NOT_FOUND.search(error.read(4096)):
                        raise LookupError(path) from None
                raise
            if not isinstance(answer, dict) or "schema" not in answer:
                raise ValueError("its answer holds no schema")
        except (OSError, HTTPException, ValueError) as error:
            raise RegistryUnavailable(f"schema registry {self._url}: {error}") from None
        return answer
