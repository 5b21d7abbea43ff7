"""Fills a state with predictions, then measures its size, its speed and a restart. Linux only.

python benchmarks/join_scale.py [--predictions 200000000] [--folder DIR]
"""

import argparse
import os
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread

import numpy as np

from monitor.config import parse_config
from monitor.events import ANY_MODEL, NO_LABEL, Batch, Outcomes, Predictions
from monitor.state import State

START = 1_800_000_000_000
APART = 5
"""Milliseconds between predictions: 200 a second."""
CHECKPOINT_SECONDS = 5


def config_in(folder):
    model = {"horizon": "30d", "segments": ["country"]}
    return parse_config({"state_dir": folder, "models": {"fraud": model}})


def anonymous_mb():
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["RssAnon"].split()[0]) / 1024


class PeakMemory(Thread):
    def __init__(self):
        super().__init__(daemon=True)
        self.mb, self.done = 0, Event()
        self.start()

    def run(self):
        while not self.done.wait(0.02):
            self.mb = max(self.mb, anonymous_mb())


def id_of(serial):
    """Scatters serial numbers as a hash would, without ever repeating."""
    x = serial.astype(np.uint64) + np.uint64(1)
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        x = (x ^ x >> np.uint64(30)) * np.uint64(factor)
    return x ^ x >> np.uint64(31)


def batch_of(catalog, random, serials, answered):
    """Predictions with these serial numbers, and outcomes for those `answered`."""
    n, m = len(serials), len(answered)
    score = random.random(n)
    predictions = Predictions(
        id_of(serials),
        np.zeros(n, np.uint16),
        START + serials * APART,
        (score > 0.9).astype(np.int16),
        score,
        np.full((n, 1), catalog.segment_code("country", "SE"), np.uint16),
        np.full(n, NO_LABEL, np.int16),
    )
    now, label = START + serials[-1] * APART, catalog.label_codes["1"]
    outcomes = Outcomes(
        id_of(answered), np.full(m, ANY_MODEL, np.uint16), np.full(m, now), np.full(m, label, "u2")
    )
    return Batch("benchmark", predictions, outcomes)


def ingest(state, size, outcomes, until):
    """Returns the events taken, and the longest that one batch and its checkpoint took."""
    first = serial = state.position.get("serial", 0)
    random, longest, committed = np.random.default_rng(first), 0, time.monotonic()
    while not until(serial):
        answered = random.integers(0, serial + 1, outcomes)
        batch = batch_of(state.catalog, random, np.arange(serial, serial + size), answered)
        began = time.monotonic()
        state.join.add(batch, START + serial * APART)
        serial += size
        state.join.expire(START + serial * APART)
        if began - committed > CHECKPOINT_SECONDS:
            state.commit({}, {"serial": serial})
            committed = time.monotonic()
        longest = max(longest, time.monotonic() - began)
    state.commit({}, {"serial": serial})
    return (serial - first) // size * (size + outcomes), longest


def fill(folder, count):
    peak, began = PeakMemory(), time.monotonic()
    with State(config_in(folder)) as state:
        _, longest = ingest(state, 100_000, 0, lambda serial: serial >= count)
        held = state.join.held_predictions
        print(
            f"filled: {held:,} held at {count / (time.monotonic() - began):,.0f}/s, "
            f"{state.size / held:.1f} bytes each on disk, peak anonymous memory {peak.mb:.0f} MB, "
            f"longest pause {longest:.1f} s",
            flush=True,
        )


def restart(folder, name, launched, spells):
    peak = PeakMemory()
    with State(config_in(folder)) as state:
        print(f"{name}: open {time.time() - launched:.1f} s after the process began", flush=True)
        for _ in range(spells):
            began, matched = time.monotonic(), state.join.totals["matched_outcomes"]
            events, _ = ingest(state, 5000, 5000, lambda _, end=began + 8: time.monotonic() > end)
            matched = state.join.totals["matched_outcomes"] - matched
            print(
                f"  {events / (time.monotonic() - began):,.0f} events/s, half of them outcomes "
                f"for ids of any age ({2 * matched / events:.2%} matched), "
                f"peak anonymous memory {peak.mb:.0f} MB",
                flush=True,
            )


def evict(folder):
    for path in Path(folder).glob("join/*"):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        pool.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--predictions", type=int, default=200_000_000)
    parser.add_argument("--folder", help="where to put the files, which are deleted afterwards")
    arguments = parser.parse_args()
    with TemporaryDirectory(dir=arguments.folder) as folder:
        in_new_process(fill, folder, arguments.predictions)
        in_new_process(restart, folder, "warm page cache", time.time(), 1)
        evict(folder)
        in_new_process(restart, folder, "cold page cache", time.time(), 4)


if __name__ == "__main__":
    main()
