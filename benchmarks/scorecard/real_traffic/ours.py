"""Our side: files in, `replay --json` out. Nothing here imports the monitor."""

import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.scorecard.peers.environment import ROOT

from . import faults
from .pages import Run, State
from .streams import DAY, HOUR, as_table


@dataclass
class Ours:
    """`tree` is the checkout whose monitor runs, so that two versions can be compared."""

    tree: Path = ROOT
    name = "ours"

    def watch(self, stream, kinds, regime=lambda stream: stream):
        """A run for each kind of fault. They are the models of one replay, which is faster."""
        tables = [_as_model(as_table(regime(faults.inject(stream, kind))), kind) for kind in kinds]
        incidents = list(self._replay([pa.concat_tables(tables).sort_by("ts")], "--incidents"))
        return {kind: _run([i for i in incidents if i["model"] == kind], stream) for kind in kinds}

    def estimate(self, stream):
        """By metric and start of day: the live value at the day's end, and its bounds."""
        cases = stream | {"id": np.arange(len(stream["ts"]))}
        predictions = as_table(cases).drop_columns("label")
        # A day late, so that none of a day's outcomes is known at its end.
        outcomes = as_table(cases | {"ts": stream["ts"] + DAY}).select(["id", "ts", "label"])
        estimates = {"precision": {}, "prevalence": {}}
        for reading in self._replay([predictions, outcomes], "--horizon", "25h"):
            end = _time(reading["end"])
            if (reading["view"], reading["window"], end % DAY) == ("live", "1d", 0):
                for metric, days in estimates.items():
                    if found := reading[metric]:
                        days[end - DAY] = found["value"], found["lower"], found["upper"]
        return estimates

    def _replay(self, tables, *options):
        """The readings or incidents of whole models."""
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
            paths = [Path(folder) / f"{n}.parquet" for n in range(len(tables))]
            for table, path in zip(tables, paths, strict=True):
                pq.write_table(table, path)
            command = [sys.executable, "-m", "monitor", "replay", "--json", *options, *paths]
            with subprocess.Popen(
                command, cwd=self.tree, stdout=subprocess.PIPE, stderr=log
            ) as replay:
                readings = map(json.loads, replay.stdout)
                yield from (one for one in readings if not (one["segment"] or one.get("version")))
            if replay.returncode:
                log.seek(0)
                raise RuntimeError(f"replay failed:\n{log.read()}")


def _as_model(table, name):
    return table.append_column("model", pa.repeat(name, len(table)))


def _time(text):
    return int(np.datetime64(text.removesuffix("Z"), "ms").astype(np.int64))


def _run(incidents, stream):
    ends = np.arange(stream["ts"][0] // HOUR + 1, stream["ts"][-1] // HOUR + 2) * HOUR
    paging, blaming = np.zeros((2, len(ends)), bool)
    for one in incidents:
        is_open = ends < _time(one["closed"]) if one["closed"] else True
        if one["severity"] == "page":
            paging |= is_open & (ends >= _time(one["announced"]))
        if one["cause"] in ("model_change", "both"):
            blaming |= is_open & (ends >= _time(one["detected"]))
    return Run(State(ends, paging, HOUR), State(ends, blaming, HOUR), faults.starts(stream))
