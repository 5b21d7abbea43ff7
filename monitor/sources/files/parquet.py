"""Parquet files."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import IO

import pyarrow.parquet as pq

from monitor.config.paths import FieldPath
from monitor.decode.feed import Tables
from monitor.sources.files.arrow import ArrowTable, column_for

_ROWS = 65_536


class Parquet:
    null_is_empty = False

    def __init__(self, name: str, file: IO[bytes]) -> None:
        self._name = name
        metadata = pq.read_metadata(file)
        self._parquet = pq.ParquetFile(
            file,
            metadata=metadata,
            read_dictionary=_repetitive(metadata),
            buffer_size=1 << 20,
            pre_buffer=False,
        )
        self.columns: list[str] = self._parquet.schema_arrow.names

    def tables(self, paths: list[FieldPath]) -> Tables:
        needed = {column_for(path, self.columns)[0] for path in paths}
        columns = [name for name in self.columns if name in needed]
        first = 1
        batches = self._parquet.iter_batches(_ROWS, columns=columns, use_threads=False)
        # Arrow lets go of the interpreter, so it can unpack one batch while we decode another.
        with ThreadPoolExecutor(1) as ahead:
            following = ahead.submit(next, batches, None)
            while (batch := following.result()) is not None:
                following = ahead.submit(next, batches, None)
                yield ArrowTable(batch, self.columns, partial(self._position, first)), {}
                first += batch.num_rows

    def _position(self, first: int, row: int) -> str:
        return f"{self._name} row {first + row}"


def _repetitive(metadata: pq.FileMetaData) -> list[str]:
    """Columns stored so tightly that they must hold few values, which are best left coded."""
    if not metadata.num_row_groups:
        return []
    group = metadata.row_group(0)
    chunks = map(group.column, range(group.num_columns))
    return [c.path_in_schema for c in chunks if c.total_uncompressed_size < 3 * group.num_rows]
