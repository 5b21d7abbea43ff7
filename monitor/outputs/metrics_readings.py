"""Readings in Prometheus's text format.

They are nearly all of a scrape, and prometheus-client sorts and escapes the labels anew for every
sample. So these lines are written a column at a time, with each row's labels escaped once.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, repeat

import msgspec
import numpy as np
from numpy.typing import NDArray

from monitor.config.http import SegmentMetrics
from monitor.readings.reading import BASELINE_RATES, COUNTS, ESTIMATES, VERDICTS, Readings
from monitor.times import NEVER, SECOND, format_duration

_MEANINGS = {
    "precision": "the share of flags that are right",
    "recall": "the share of positives that are flagged",
    "fpr": "the share of negatives that are flagged",
    "f1": "the harmonic mean of precision and recall",
    "prevalence": "the share of cases that are positive",
    "expected_precision": "precision at this prevalence with the baseline's error rates",
    "prior_effect": "expected precision minus the baseline's precision",
    "model_effect": "precision minus expected precision",
}
_BOUNDS = {"": "Estimate", "_lower": "Lower bound", "_upper": "Upper bound"}
_AVERAGED = ("precision", "recall", "f1")
_ESCAPES = str.maketrans({"\\": r"\\", "\n": r"\n", '"': r"\""})


def render_readings(blocks: Sequence[Readings], segments: SegmentMetrics) -> bytes:
    """Segments and averages have families of their own, so that sums never count twice."""
    if not blocks:
        return b""
    table = _Table(blocks)
    wanted = (table.verdict > VERDICTS.index("stable")) | (segments == "all")
    scopes = {"classifier_": ~table.segmented, "classifier_segment_": table.segmented & wanted}
    parts: list[bytes] = []
    for prefix, rows in scopes.items():
        by_class = np.flatnonzero(rows & ~table.averaged)
        parts += table.estimate_families(prefix, by_class, ESTIMATES)
        parts += table.class_families(prefix, by_class)
        averages = np.flatnonzero(rows & table.averaged)
        parts += table.estimate_families(f"{prefix}averaged_", averages, _AVERAGED)
    return b"".join(parts)


Rows = NDArray[np.intp]
Values = NDArray[np.float64] | NDArray[np.int64]


class _Table:
    """All windows and views end to end, since a family's samples must stand together."""

    def __init__(self, blocks: Sequence[Readings]) -> None:
        self.labels = np.array([text for b in blocks for text in _row_labels(b)], dtype=object)
        self.segmented = np.array([bool(field) for b in blocks for field, _ in b.segment], bool)
        self.averaged = np.array([bool(average) for b in blocks for average in b.average], bool)
        self.counts = np.concatenate([b.counts for b in blocks])
        self.estimates = np.concatenate([b.estimates for b in blocks])
        self.baseline = np.concatenate([b.baseline for b in blocks])
        self.verdict = np.concatenate([b.verdict for b in blocks])
        self.harmful = np.concatenate([b.harmful for b in blocks])
        self.onset = np.concatenate([b.onset for b in blocks])
        self.mixes: dict[str, set[int]] = {}
        self.notes: dict[str, set[int]] = {}
        first = 0
        for block in blocks:
            for row, field in enumerate(block.segment_mix):
                if field:
                    self.mixes.setdefault(field, set()).add(first + row)
            for row, notes in block.notes.items():
                for key, _ in notes:
                    self.notes.setdefault(key, set()).add(first + row)
            first += len(block.model)

    def estimate_families(self, prefix: str, rows: Rows, names: Sequence[str]) -> Iterator[bytes]:
        for name in names:
            estimate = self.estimates[rows, ESTIMATES.index(name)]
            # As in JSON, an estimate that is unknown has no bounds either.
            estimate[np.isnan(estimate[:, 0])] = np.nan
            for (bound, what), values in zip(_BOUNDS.items(), estimate.T, strict=True):
                text = f"{what} of {_MEANINGS[name]}."
                yield self._family(f"{prefix}{name}{bound}_ratio", text, rows, {"": values})

    def class_families(self, prefix: str, rows: Rows) -> Iterator[bytes]:
        def family(name: str, text: str, columns: dict[str, Values]) -> bytes:
            return self._family(prefix + name, text, rows, columns)

        def marks(label: str, marked: dict[str, set[int]]) -> dict[str, Values]:
            return {
                _label(label, value): np.where(np.isin(rows, list(marked[value])), 1.0, np.nan)
                for value in sorted(marked)
            }

        counts = dict(zip(COUNTS, self.counts[rows].T, strict=True))
        verdict, onset = self.verdict[rows], self.onset[rows]
        yield family("predictions", "Predictions in the window.", {"": counts["predictions"]})
        yield family("flagged_predictions", "Predictions of this class.", {"": counts["flagged"]})
        yield family(
            "confusion_events",
            "Predictions in the window that have an outcome, unweighted.",
            {_label("cell", cell): counts[cell] for cell in ("tp", "fp", "fn", "tn")},
        )
        for name, values in zip(BASELINE_RATES, self.baseline[rows].T, strict=True):
            yield family(
                f"baseline_{name}_ratio", f"In the baseline, {_MEANINGS[name]}.", {"": values}
            )
        yield family(
            "verdict",
            "1 for the verdict that holds, 0 for the others.",
            {_label("verdict", v): (verdict == i).astype(np.int64) for i, v in enumerate(VERDICTS)},
        )
        yield family(
            "harmful",
            "1 if the verdict's cause lowers precision or recall.",
            {"": self.harmful[rows].astype(np.int64)},
        )
        yield family(
            "onset_timestamp_seconds",
            "When the change most likely began.",
            {"": np.where(onset == NEVER, np.nan, onset / SECOND)},
        )
        yield family(
            "explained_by_mix",
            "1 if the mix of this segment field alone explains the model change.",
            marks("field", self.mixes),
        )
        yield family(
            "note",
            "1 if the reading has a note about this setting; the page has its text.",
            marks("key", self.notes),
        )

    def _family(self, name: str, text: str, rows: Rows, columns: dict[str, Values]) -> bytes:
        """`columns` maps a further label, or "", to a value for each row."""
        parts: list[bytes] = []
        for label, values in columns.items():
            known = np.isfinite(values)
            if not known.any():
                continue
            # JSON's numbers are Prometheus's too, and msgspec writes them far faster than repr.
            numbers = msgspec.json.encode(values[known].tolist())[1:-1].split(b",")
            start = repeat(b"\n" + _encode(name + "{" + label))
            labels = self.labels[rows[known]].tolist()
            parts += chain.from_iterable(zip(start, labels, numbers, strict=False))
        if not parts:
            return b""
        return f"# HELP {name} {text}\n# TYPE {name} gauge".encode() + b"".join(parts) + b"\n"


def _row_labels(block: Readings) -> Iterator[bytes]:
    end = f'window="{format_duration(block.window)}",view="{block.view}"}} '
    for model, class_, average, (field, value) in zip(
        block.model, block.class_, block.average, block.segment, strict=True
    ):
        subject = _label("average", average) if average else _label("class", str(class_))
        segment = _label("segment", field) + _label("segment_value", value) if field else ""
        yield _encode(_label("model", model) + subject + segment + end)


def _label(name: str, value: str) -> str:
    return f'{name}="{value.translate(_ESCAPES)}",'


def _encode(text: str) -> bytes:
    return text.encode(errors="replace")
