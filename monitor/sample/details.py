"""What the sample needs of an event and the counts do not: its id as spelled, and its context."""

from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from monitor.events import Details

Context = dict[str, str]
"""By field, with an empty value where the event has none."""


class Detail(msgspec.Struct, array_like=True, gc=False):
    id: str | int
    """A row without one has a number that is drawn in place of its hash."""
    context: Context | None = None
    """None unless the model's cases are searched."""


_DECODER = msgspec.msgpack.Decoder(list[Detail])
_SPARSE = msgspec.msgpack.Decoder(tuple[int, bytes, list[bytes]])


def encoded(*columns: Iterable[Any]) -> Details:
    """From a column of ids, and maybe one of contexts."""
    return np.fromiter(map(msgspec.msgpack.encode, map(Detail, *columns)), object)


def decoded(details: Details) -> list[Detail]:
    # With MessagePack's head of an array before them, they are read in one call.
    return _DECODER.decode(b"".join([b"\xdd", len(details).to_bytes(4), *details.tolist()]))


def given(details: Details) -> NDArray[np.bool_]:
    """Which are not None. To compare addresses takes a fiftieth of the time of asking each.

    >>> given(np.array([None, b"a"]))
    array([False,  True])
    """
    found: NDArray[np.bool_] = np.frombuffer(details.tobytes(), np.uintp) != id(None)
    return found


def packed(details: Details) -> bytes:
    """A column in which most rows have nothing."""
    rows = given(details)
    return msgspec.msgpack.encode((len(rows), np.packbits(rows).data, details[rows].tolist()))


def unpacked(data: bytes | memoryview) -> Details:
    """
    >>> unpacked(packed(np.array([None, b"a"]))).tolist()
    [None, b'a']
    """
    size, bits, values = _SPARSE.decode(data)
    details = np.empty(size, object)
    rows = np.flatnonzero(np.unpackbits(np.frombuffer(bits, np.uint8)))
    details[rows] = np.fromiter(values, object)
    return details
