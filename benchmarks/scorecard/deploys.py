"""Cuts deploys into streams: do sound versions page, and how soon does a broken canary?"""

import numpy as np
from scipy.special import expit, logit

from .incidents import incidents_of, simulated
from .real_traffic.streams import DAY, HOUR, UNHEALTHY, load, midnight, select
from .tables import print_table

EVERY, FIRST_DAY, CANARY = 5 * DAY, 14, 0.1


def with_sound_deploys(stream, rng):
    """A version every five days. Half begin as a canary for a day, and half replace all at once.

    Each has noise, an offset and a scale of its own. Every other one is also a little better.
    """
    ts, base = stream["ts"], logit(stream["score"].clip(1e-6, 1 - 1e-6))
    starts = np.arange(midnight(stream, FIRST_DAY), ts[-1] - 2 * DAY, EVERY)
    starts += rng.integers(0, DAY // 2, len(starts))
    version = starts.searchsorted(ts, side="right")
    size = len(starts) + 1
    waiting = (ts < np.append(0, starts + DAY * rng.integers(0, 2, size - 1))[version]) & (
        version > 0
    )
    version -= waiting & (rng.random(len(ts)) > CANARY)
    skill = 0.02 * (np.arange(size) // 2)
    own = base + skill[version] * (2 * stream["label"] - 1) + rng.normal(0, 0.1, len(ts))
    flags = own >= base[stream["prediction"] == 1].min()
    score = expit(own + rng.normal(0, 0.5, size)[version]) * rng.choice([1, 1000], size)[version]
    changed = {"score": score, "prediction": flags.astype(np.int8), "model_version": version}
    return stream | changed, len(starts)


def with_broken_canary(stream, start, rng, named):
    """For four days a tenth of the cases get the score of another case."""
    stream = select(stream, stream["ts"] < start + 4 * DAY)
    canary = (stream["ts"] >= start) & (rng.random(len(stream["ts"])) < CANARY)
    source = np.arange(len(canary))
    source[canary] = rng.permutation(source[canary])
    stream |= {name: stream[name][source] for name in ("score", "prediction")}
    return stream | ({"model_version": 1 + canary} if named else {})


def streams(folder, rng, days):
    yield "steady, 3,000 a day", simulated(3000, days, rng)
    yield "wandering, 3,000 a day", simulated(3000, days, rng, wander=0.4)
    for path in sorted(folder.glob("*.parquet")) if folder else ():
        if path.stem not in UNHEALTHY:
            yield path.stem, load(path)


def sound(folder, rng, rounds):
    rows = []
    for name, stream in streams(folder, rng, days=265):
        deploys, incidents = 0, []
        for _ in range(rounds):
            changed, count = with_sound_deploys(stream, rng)
            deploys, incidents = deploys + count, [*incidents, *incidents_of(changed)]
        pages = sum(one.severity == "page" for one in incidents)
        rows.append([name, deploys, pages, len(incidents) - pages])
    print_table(
        "Versions that are as good or better", ["Stream", "Deploys", "Pages", "Tickets"], rows
    )


def broken(folder, rng, rounds):
    rows = []
    for name, stream in streams(folder, rng, days=20 + 4 * rounds):
        delays = {True: [], False: []}
        for day in range(rounds):
            start, seed = midnight(stream, FIRST_DAY + 4 * day) + 12 * HOUR, rng.integers(2**32)
            for named, found in delays.items():
                incidents = incidents_of(
                    with_broken_canary(stream, start, np.random.default_rng(seed), named)
                )
                own = (
                    one
                    for one in incidents
                    if one.severity == "page" and one.version == "2" * named
                )
                found += [(one.announced - start) / HOUR for one in own if one.announced > start][
                    :1
                ]
        told = (f"{len(d)}" + (f" ({np.median(d):.0f} h)" if d else "") for d in delays.values())
        rows.append([name, rounds, *told])
    header = ["Stream", "Canaries", "Paged by name (median delay)", "Paged with no version field"]
    print_table("A broken canary on a tenth of the traffic, for four days", header, rows)


def main(folder=None):
    rng = np.random.default_rng(7)
    broken(folder, rng, rounds=3)
    sound(folder, rng, rounds=2)
