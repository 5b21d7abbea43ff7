"""Gauges in Prometheus's text format, written a column at a time.

prometheus-client sorts and escapes the labels anew for every sample, which would be most of a
scrape. Here a row's labels are escaped once, for all the families that it is in.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64] | NDArray[np.int64]
_ESCAPES = str.maketrans({"\\": r"\\", "\n": r"\n", '"': r"\""})


def labels(**values: str) -> bytes:
    r"""
    >>> labels(model='a"b', window="1h")
    b'model="a\\"b",window="1h"'
    """
    pairs = (f'{name}="{value.translate(_ESCAPES)}"' for name, value in values.items())
    return ",".join(pairs).encode(errors="replace")


def gauge(
    name: str, text: str, rows: NDArray[Any], columns: Mapping[bytes, Values]
) -> Iterator[bytes]:
    """`rows` holds each row's labels, and `columns` maps further ones, or none, to its values."""
    head = f"# HELP {name} {text}\n# TYPE {name} gauge\n".encode()
    for further, values in columns.items():
        if (known := np.isfinite(values)).any():
            # JSON's numbers are Prometheus's too, and msgspec writes them far faster than repr.
            numbers = msgspec.json.encode(values[known].tolist())[1:-1]
            template = _template(name, further, labelled=bool(rows[0]))
            lines = b"".join([template, numbers.replace(b",", b"\n" + template), b"\n"])
            yield from (head, lines % tuple(rows[known].tolist()))
            head = b""


def _template(name: str, further: bytes, *, labelled: bool) -> bytes:
    """A line up to its value, with `%b` where the row's labels go.

    >>> _template("up", b'share="5%"', labelled=True), _template("up", b"", labelled=False)
    (b'up{share="5%%",%b} ', b'up%b ')
    """
    if not labelled:
        return name.encode() + b"%b "
    before = further.replace(b"%", b"%%") + b"," if further else b""
    return name.encode() + b"{" + before + b"%b} "
