"""Protobuf payloads."""

from base64 import b64decode
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from google.protobuf import (
    any_pb2,
    descriptor_pb2,
    duration_pb2,
    empty_pb2,
    field_mask_pb2,
    struct_pb2,
    timestamp_pb2,
    wrappers_pb2,
)
from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.json_format import MessageToDict
from google.protobuf.message_factory import GetMessageClass

# The registry takes these imports for granted, and does not list them as references.
_BUILT_IN = (
    *(any_pb2, descriptor_pb2, duration_pb2, empty_pb2),
    *(field_mask_pb2, struct_pb2, timestamp_pb2, wrappers_pb2),
)
_NOT_AT_HAND = ("confluent/", "google/type/")


def reader(text: str, references: list[tuple[str, str]]) -> Callable[[bytes], Any]:
    pool: Any = DescriptorPool()
    for module in _BUILT_IN:
        pool.AddSerializedFile(module.DESCRIPTOR.serialized_pb)
    for name, serialized in [*references, ("(value)", text)]:
        file = FileDescriptorProto.FromString(b64decode(serialized))
        file.name = name
        file.dependency[:] = [path for path in file.dependency if not path.startswith(_NOT_AT_HAND)]
        _leave_opaque(file.message_type)
        if not name.startswith(("google/protobuf/", *_NOT_AT_HAND)):
            pool.Add(file)

    @cache
    def message_class(indexes: tuple[int, ...]) -> Any:
        names, types = [file.package] if file.package else [], file.message_type
        for index in indexes:
            names, types = [*names, types[index].name], types[index].nested_type
        return GetMessageClass(pool.FindMessageTypeByName(".".join(names)))

    def read(payload: bytes) -> Any:
        indexes, start = _message_indexes(payload)
        return _plain(message_class(indexes).FromString(payload[start:]))

    return read


def _message_indexes(payload: bytes) -> tuple[tuple[int, ...], int]:
    """Which message of the file this is, as a count and then indexes, all zigzag varints.

    >>> _message_indexes(b"\\x00..."), _message_indexes(b"\\x04\\x02\\x00...")
    (((0,), 1), ((1, 0), 3))
    """
    if payload[0] == 0:
        return (0,), 1
    numbers: list[int] = []
    number = shift = 0
    for end, byte in enumerate(payload[:64], 1):
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            numbers.append(number >> 1)
            number = shift = 0
            if len(numbers) > numbers[0]:
                return tuple(numbers[1:]), end
    raise ValueError("the message indexes do not end")


def _leave_opaque(messages: Iterable[DescriptorProto]) -> None:
    """A message is bytes on the wire, so a field whose type we lack spoils no other."""
    prefixes = tuple(f".{path.replace('/', '.')}" for path in _NOT_AT_HAND)
    for message in messages:
        _leave_opaque(message.nested_type)
        for field in message.field:
            if field.type_name.startswith(prefixes):
                field.type = field.TYPE_INT32 if field.type == field.TYPE_ENUM else field.TYPE_BYTES
                field.ClearField("type_name")


def _plain(message: Any) -> Any:
    """Unlike `MessageToDict`, this keeps a prediction of 0, which proto3 does not send."""
    return {
        name: None if optional and not message.HasField(name) else convert(getattr(message, name))
        for name, optional, convert in _fields(message.DESCRIPTOR)
    }


@cache
def _fields(descriptor: Any) -> list[tuple[str, bool, Callable[[Any], Any]]]:
    return [(field.name, field.has_presence, _converter(field)) for field in descriptor.fields]


def _converter(field: Any) -> Callable[[Any], Any]:
    if field.message_type and field.message_type.GetOptions().map_entry:
        inner = _converter(field.message_type.fields_by_name["value"])
        return lambda entries: {key: inner(entries[key]) for key in entries}
    one = _one_converter(field)
    return (lambda values: list(map(one, values))) if field.is_repeated else one


def _one_converter(field: Any) -> Callable[[Any], Any]:
    if field.enum_type:
        names = {value.number: value.name for value in field.enum_type.values}
        return lambda number: names.get(number, number)
    if not field.message_type:
        return lambda value: value
    if field.message_type.full_name == "google.protobuf.Timestamp":
        return lambda time: time.seconds + time.nanos / 1e9
    if field.message_type.file.name == "google/protobuf/wrappers.proto":
        return lambda wrapper: wrapper.value
    if field.message_type.file.name == "google/protobuf/struct.proto":
        return MessageToDict
    return _plain
