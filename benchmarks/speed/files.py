"""`replay` on files, beside the script that one would write instead."""

import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

import pyarrow.csv
import pyarrow.json
import pyarrow.parquet
import yaml

from benchmarks.speed.measure import rate, run, table
from benchmarks.speed.peers import JOBS, python_with
from benchmarks.speed.stream import CELLS

MONITOR = sys.executable, "-m", "monitor"
DUCKDB = "2.0.1"
_WRITERS = {".parquet": pyarrow.parquet.ParquetWriter, ".csv": pyarrow.csv.CSVWriter}


def write(folder, stream, labelled=False):
    """JSON Lines: predictions and outcomes, or one file whose rows carry their labels."""
    paths = [Path(folder, f"{side}.jsonl") for side in ("predictions", "outcomes")]
    with paths[0].open("wb") as predictions, paths[1].open("wb") as outcomes:
        for made, due in stream.chunks():
            predictions.write(b"\n".join([*stream.predictions_json(made, labelled), b""]))
            if not labelled:
                outcomes.write(b"\n".join([*stream.outcomes_json(due), b""]))
    return paths[:1] if labelled else paths


def converted(path, suffix, without=()):
    target = path.with_suffix(suffix)
    blocks = pyarrow.json.open_json(path, pyarrow.json.ReadOptions(block_size=32 << 20))
    schema = pyarrow.schema(field for field in blocks.schema if field.name not in without)
    with _WRITERS[suffix](target, schema) as writer:
        for block in blocks:
            writer.write(block.select(schema.names))
    return target


def replay(stream, paths):
    """The cost, once the hourly readings have been checked against the truth."""
    config = paths[0].with_name("config.yaml")
    config.write_text(yaml.safe_dump(stream.config()))
    cost, output = run(*MONITOR, "replay", "--json", "-c", config, *paths)
    counts = Counter()
    for row in map(json.loads, output.splitlines()):
        if row["segment"] and (row["window"], row["view"]) == ("1h", "settled"):
            country = row["segment"].removeprefix("country=")
            counts.update({(country, *sides): row[cell] for cell, sides in CELLS.items()})
    assert +counts == stream.truth(), "the readings differ from the truth"
    return cost


def script(stream, *command):
    cost, output = run(*command)
    assert {tuple(cell): count for *cell, count in json.loads(output)} == stream.truth()
    return cost


def compare(stream):
    plain = sys.executable, JOBS / "plain_script.py"
    duckdb = python_with("duckdb", f"duckdb=={DUCKDB}"), JOBS / "duckdb_query.py"

    def costs(folder):
        paths = write(folder, stream)
        yield "JSON Lines", stream.events, replay(stream, paths)
        yield "The same by `json.loads` and a dict", stream.events, script(stream, *plain, *paths)
        yield "The same by DuckDB", stream.events, script(stream, *duckdb, *paths)
        yield "CSV", stream.events, replay(stream, [converted(p, ".csv") for p in paths])
        paths = [converted(path, ".parquet") for path in paths]
        yield "Parquet", stream.events, replay(stream, paths)
        yield "The same by DuckDB", stream.events, script(stream, *duckdb, *paths)
        (labelled,) = write(folder, stream, labelled=True)
        for title, without in {"labels on the rows": (), "labels and no ids": ("id",)}.items():
            cost = replay(stream, [converted(labelled, ".parquet", without)])
            yield f"Parquet, {title}", stream.predictions, cost
        iso = stream.but(iso_times=True)
        yield "JSON Lines, ISO times", iso.events, replay(iso, write(folder, iso))

    _show("Replay", costs)


def lengths(stream):
    def costs(folder):
        for title, times in {
            "A fifth as long": 0.2,
            "JSON Lines": 1,
            "Ten times as long": 10,
        }.items():
            other = stream.but(predictions=int(stream.predictions * times))
            yield title, other.events, replay(other, write(folder, other))

    _show("Replay of longer files", costs)


def _show(title, costs):
    with tempfile.TemporaryDirectory() as folder:
        rows = (
            (name, f"{n:,}", rate(n, cost.cpu), rate(n, cost.wall), f"{cost.megabytes:,.0f}")
            for name, n, cost in costs(folder)
        )
        table(title, ("", "Rows", "Rows per CPU-second", "Rows per second", "Peak MB"), rows)
