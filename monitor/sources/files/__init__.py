"""Events from JSON Lines, CSV, TSV and Parquet files."""

from monitor.sources.files.labelled import read_labelled
from monitor.sources.files.stream import FileStream

__all__ = ["FileStream", "read_labelled"]
