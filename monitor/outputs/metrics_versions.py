"""The metric families that say which versions there are."""

from collections.abc import Iterator

import numpy as np

from monitor.outputs.metrics_readings import version_labels
from monitor.outputs.metrics_text import gauge, labels
from monitor.report import Report
from monitor.times import SECOND


def render_versions(report: Report) -> Iterator[bytes]:
    """A version's series end when no window holds it any more."""
    models = report.snapshot.models if report.snapshot else {}
    starts = {
        labels(model=name, **version_labels(one.version, one.shadow)): one.time / SECOND
        for name, model in models.items()
        for one in model.deploys
        if name in report.models and one.series not in model.retired
    }
    rows, times = np.array(list(starts), object), np.array(list(starts.values()), np.float64)
    for name, text, values in (
        ("info", "1 for each version that a window holds.", np.ones(len(rows), np.int64)),
        ("start_timestamp_seconds", "When the version made its first prediction.", times),
    ):
        yield from gauge(f"classifier_version_{name}", text, rows, {b"": values})
