"""From events that name a version, or are a shadow's, to the series that count them."""

from dataclasses import replace

import numpy as np

from monitor.bands import band_of
from monitor.counts.cells import segment_of
from monitor.events import SHADOW, VERSION
from tests.support.streams import (
    HEALTHY,
    as_version,
    at,
    batch_of,
    hours_of,
    new_engine,
    with_shadow,
)


def cells_by_name(engine, hours=1):
    snapshot = engine.snapshot()
    return {
        snapshot.segment_names[segment_of(series)]: snapshot.history.cells(
            np.array([series]), at(0), at(hours)
        )
        for series in snapshot.models["m"].series
    }


def test_a_version_has_fine_bands_and_a_shadow_is_in_no_other_count():
    stream = hours_of(HEALTHY, per_hour=2000)
    plain, engine = (new_engine({"segments": ["country"]}) for _ in range(2))
    plain.ingest.add(batch_of(plain, stream))
    batch = as_version(engine, batch_of(engine, stream), "v2", slice(0, None, 10))
    other = replace(stream, score=1 - stream.score, ts=stream.ts + (stream.ts < at(0.5)))
    engine.ingest.add(with_shadow(engine, batch, "v3", other))

    found = cells_by_name(engine)
    canary, shadow = found.pop((VERSION, "v2")), found.pop((SHADOW, "v3"))
    assert set(canary.band) == set(band_of(batch.predictions.score[::10]))
    assert shadow.count[shadow.label == 1].sum() == stream.label.sum()
    assert str(found) == str(cells_by_name(plain))
    delays = (e.snapshot().history.delays(np.array([0]), [(at(0), at(1))]) for e in (plain, engine))
    assert len({one.count.sum() for one in delays}) == 1
    assert engine.ingest.join.totals == plain.ingest.join.totals
