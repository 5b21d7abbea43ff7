"""CSV and TSV files, as spreadsheets and warehouses export them."""

import codecs
import csv
import io
import threading
from contextlib import suppress
from functools import partial
from typing import IO, Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from monitor.config.paths import FieldPath
from monitor.decode.columns import Values
from monitor.decode.feed import Tables
from monitor.errors import InputError
from monitor.sources.files.arrow import NO_TEXT, ArrowTable, column_for
from monitor.sources.files.headers import fold

_BLOCK = 1 << 20
_TITLE_LINES = 50
_EMPTY = pa.scalar("")


class Delimited:
    null_is_empty = True

    def __init__(self, name: str, file: IO[bytes], header_words: set[str]) -> None:
        """The header is the first line with one of the `header_words` as a cell."""
        self._name, self._file = name, file
        lines = file.read(1 << 20).splitlines(keepends=True)[:_TITLE_LINES]
        texts = [line.decode("utf-8-sig", errors="replace").strip("\r\n") for line in lines]
        for number, text in enumerate(texts, 1):
            self._delimiter, self._quote, self.columns = _sniff(text)
            if header_words & set(map(fold, self.columns)):
                self._header_line, self._start = number, sum(map(len, lines[:number]))
                return
        raise InputError(
            f"{name} has no header with a `prediction`, `score` or `label` column; it starts "
            f"{next(filter(None, texts), '')[:200]!r}. Name the columns under `fields`"
        )

    def tables(self, paths: list[FieldPath]) -> Tables:
        needed = {column_for(path, self.columns)[0] for path in paths}
        places = [place for place, name in enumerate(self.columns) if name in needed]
        names = [self.columns[place] for place in places]
        if twice := [name for name in names if names.count(name) > 1]:
            raise InputError(f"{self._name} has two columns named {twice[0]!r}")
        self._file.seek(self._start)
        # Arrow takes an unclosed quote for a cell that runs to the end. Then this row is not seen.
        last_row = self._delimiter * len(self.columns) + "\x04"
        ragged = _Ragged(self._name, self._header_line, last_row)
        done = 0
        with _Followed(self._file, f"\n{last_row}\n".encode()) as stream:
            for raw in self._open(stream, places, ragged):
                batch = pa.record_batch([_tidy(column) for column in raw.columns], names=names)
                filled = np.zeros(len(batch), np.bool_)
                for column in batch.columns:
                    filled |= column.is_valid().to_numpy(zero_copy_only=False)
                table = ArrowTable(batch, self.columns, partial(ragged.position_of_kept, done))
                yield table, dict.fromkeys(np.flatnonzero(~filled).tolist(), "empty")
                done += len(batch)
        if not ragged.ended:
            raise InputError(f"{self._name} has a quote that is never closed, after {done:,} rows")
        yield ragged, dict.fromkeys(range(len(ragged)), "bad_row")

    def _open(self, stream: "_Followed", places: list[int], ragged: "_Ragged") -> Any:
        """Every cell is read as bytes, so that no guess at a column's type can be wrong."""
        return pyarrow.csv.open_csv(
            stream,
            pyarrow.csv.ReadOptions(
                use_threads=False,
                block_size=_BLOCK,
                column_names=list(map(str, range(len(self.columns)))),
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._delimiter,
                quote_char=self._quote,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=ragged.skip,
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=list(map(str, places)),
                column_types={str(place): pa.binary() for place in places},
            ),
        )


class _Followed(io.RawIOBase):
    """Valid UTF-8 and then `tail`. Once closed it leaves the file alone; Arrow reads ahead."""

    def __init__(self, file: IO[bytes], tail: bytes) -> None:
        self._file = codecs.EncodedFile(cast(io.BytesIO, file), "utf-8", errors="backslashreplace")
        self._tail, self._lock = io.BytesIO(tail), threading.Lock()

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        with self._lock:
            return b"" if self.closed else self._file.read(size) or self._tail.read(size)

    def close(self) -> None:
        with self._lock:
            super().close()


def _sniff(line: str) -> tuple[str, str, list[str]]:
    """The delimiter, the quote and the cells of a line."""
    with suppress(csv.Error):
        # The sniffer takes quadratic time, and a few cells are enough for it.
        dialect = csv.Sniffer().sniff(line[:1000], delimiters=",;\t|")
        delimiter, quote = dialect.delimiter, dialect.quotechar or '"'
        cells = next(
            csv.reader([line], delimiter=delimiter, quotechar=quote, skipinitialspace=True)
        )
        return delimiter, quote, [cell.strip() for cell in cells]
    return ",", '"', [line.strip(' "')]


def _tidy(column: pa.Array) -> pa.Array:
    """Without padding, and null where a cell is empty."""
    cells = pc.ascii_trim_whitespace(column.view(pa.string()))
    return pc.if_else(pc.equal(cells, _EMPTY), NO_TEXT, cells)


class _Ragged:
    """The rows that have too few or too many cells, as a table with nothing to read."""

    def __init__(self, name: str, header_line: int, last_row: str) -> None:
        self._name, self._header_line, self._last_row = name, header_line, last_row
        self.ended = False
        self._skipped: list[int] = []
        self._bad: list[int] = []
        self._example = ""

    def skip(self, row: Any) -> str:
        self._skipped.append(row.number)
        if row.text == self._last_row:
            self.ended = True
        elif row.text.strip(" \t,;|"):
            self._bad.append(row.number)
            self._example = self._example or row.text
        return "skip"

    def position_of_kept(self, done: int, row: int) -> str:
        number = done + row + 1
        for skipped in self._skipped:
            number += skipped <= number
        return f"{self._name} row {self._header_line + number}"

    def __len__(self) -> int:
        return len(self._bad)

    def column(self, path: FieldPath) -> Values:
        return Values([None] * len(self))

    def position(self, row: int) -> str:
        return f"{self._name} row {self._header_line + self._bad[row]}"

    def event(self, row: int) -> object:
        return self._example
