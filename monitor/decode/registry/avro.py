"""Avro payloads."""

import json
from collections.abc import Callable
from io import BytesIO
from typing import Any

from fastavro import parse_schema, schemaless_reader


def reader(text: str, references: list[tuple[str, str]]) -> Callable[[bytes], Any]:
    named: dict[str, Any] = {}
    for _, needed in references:
        parse_schema(json.loads(needed, object_hook=_plain_times), named)
    schema = parse_schema(json.loads(text, object_hook=_plain_times), named)
    return lambda payload: schemaless_reader(BytesIO(payload), schema)


def _plain_times(kind: dict[str, Any]) -> dict[str, Any]:
    """An epoch number is what we want, and much cheaper than a datetime."""
    if "timestamp" in str(kind.get("logicalType")):
        del kind["logicalType"]
    return kind
