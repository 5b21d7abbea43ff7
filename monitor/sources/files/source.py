"""A file or a pipe, as bytes that can be read more than once."""

import codecs
import gzip
import io
import os
import re
import shutil
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Protocol, cast

from monitor.config.paths import FieldPath
from monitor.decode.feed import Tables
from monitor.errors import InputError
from monitor.sources.files.jsonlines import JsonLines

_NOT_READ = {
    b"PK\x03\x04": "a zip archive or an Excel workbook",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"\xfd7zXZ": "compressed with xz",
    b"BZh9": "compressed with bzip2",
    b"Obj\x01": "an Avro container",
}


class Format(Protocol):
    columns: list[str]
    """The names at the top of an event, as far as the start of the file shows."""
    null_is_empty: bool
    """Whether it has only one way to write empty text and no value."""

    def tables(self, paths: list[FieldPath]) -> Tables: ...


class Source:
    def __init__(self, path: Path | str, stack: ExitStack) -> None:
        self.name = "stdin" if str(path) == "-" else str(path)
        self._stack = stack
        file = sys.stdin.buffer if str(path) == "-" else stack.enter_context(Path(path).open("rb"))  # noqa: SIM115
        self._raw = file if file.seekable() else self._spool(file)
        self.size = self._raw.seek(0, os.SEEK_END)
        self._file = self._raw
        if self._head().startswith(b"\x1f\x8b"):
            self._file = cast(IO[bytes], gzip.GzipFile(fileobj=self._raw, mode="rb"))
            if self._head().startswith(b"PAR1"):  # Parquet is read from its end.
                self._file = self._spool(self._file)
        if self._head().startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            recoded = codecs.EncodedFile(cast(io.BytesIO, self._file), "utf-8", "utf-16")
            self._file = self._spool(recoded)

    @property
    def bytes_read(self) -> int:
        return self._raw.tell()

    def format(self, header_words: set[str], max_bytes: int) -> Format:
        """Told by the content, since a pipe has no name."""
        head = self._head()
        for magic, kind in _NOT_READ.items():
            if head.startswith(magic):
                raise InputError(
                    f"{self.name} is {kind}; give CSV, TSV, JSON Lines or Parquet, plain or gzipped"
                )
        text = head.removeprefix(codecs.BOM_UTF8).lstrip()
        if not text:
            raise InputError(f"{self.name} is empty")
        if re.match(rb"\[\s*[{\]]", text):
            raise InputError(
                f"{self.name} is one JSON array; write an event a line, as `jq -c '.[]'` does"
            )
        if not head.startswith(b"PAR1") and any(
            line.lstrip().startswith(b"{") for line in text.splitlines()[:5]
        ):
            return JsonLines(self.name, self._file, max_bytes)
        # Imported late: Arrow takes a sixth of a second and 40 MB.
        from monitor.sources.files.delimited import Delimited
        from monitor.sources.files.parquet import Parquet

        if head.startswith(b"PAR1"):
            return Parquet(self.name, self._file)
        return Delimited(self.name, self._file, header_words)

    def _head(self) -> bytes:
        self._file.seek(0)
        head = self._file.read(4096)
        self._file.seek(0)
        return head

    def _spool(self, stream: IO[bytes]) -> IO[bytes]:
        copy = self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(stream, copy)
        return copy
