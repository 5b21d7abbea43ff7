"""Parquet files."""

from collections.abc import Iterator
from functools import partial
from typing import IO

import pyarrow.parquet as pq

from monitor.config.paths import FieldPath
from monitor.decode.columns import Table
from monitor.sources.files.arrow import ArrowTable, column_for

_ROWS = 65_536


class Parquet:
    def __init__(self, name: str, file: IO[bytes]) -> None:
        self._name = name
        self._parquet = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        self.columns: list[str] = self._parquet.schema_arrow.names

    def tables(self, paths: list[FieldPath]) -> Iterator[tuple[Table, dict[int, str]]]:
        needed = {column_for(path, self.columns)[0] for path in paths}
        columns = [name for name in self.columns if name in needed]
        first = 1
        for batch in self._parquet.iter_batches(_ROWS, columns=columns, use_threads=False):
            yield ArrowTable(batch, self.columns, partial(self._position, first)), {}
            first += batch.num_rows

    def _position(self, first: int, row: int) -> str:
        return f"{self._name} row {first + row}"
