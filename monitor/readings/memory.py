"""The findings of the last evaluation, which the next one holds on to."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from monitor.config.model import MAX_CLASSES
from monitor.counts.cells import Ints
from monitor.events import Columns
from monitor.readings.cohort import Window
from monitor.readings.reading import View
from monitor.stats.arrays import Bools
from monitor.stats.verdicts import Findings
from monitor.times import NEVER


@dataclass(frozen=True)
class _Entries(Columns):
    key: Ints
    """Series and class, sorted. A last entry past all others keeps searches in range."""
    end: Ints
    findings: Ints
    """One bit for each field of Findings."""
    onset: Ints


_NOTHING = _Entries(*np.array([[2**62], [NEVER], [0], [NEVER]]))
_BITS = 1 << np.arange(4)
_MODEL, _STABLE = _BITS[0], _BITS[3]


class Memory:
    def __init__(self, stored: Mapping[str, Any] = {}) -> None:
        self._entries = {name: _Entries(*np.array(rows)) for name, rows in stored.items()}

    def recall(
        self, view: View, windows: list[Window], series: Ints, classes: int
    ) -> tuple[Findings, Ints]:
        """Findings and onsets by row and class, from windows that overlap these."""
        parts = []
        for window in windows:
            found = self._find(view, window.length, series, classes)
            overlaps = (found.end > window.start) & (found.end <= window.end)
            parts.append((found.findings * overlaps, np.where(overlaps, found.onset, NEVER)))
        bits, onset = map(np.concatenate, zip(*parts, strict=True))
        return Findings(*(bits & bit > 0 for bit in _BITS)), onset

    def broken(
        self, lengths: tuple[int, ...], windows: list[Window], series: Ints, classes: int
    ) -> Bools:
        """Where outcomes last showed a model change, in a window no longer than the row's."""
        views: tuple[View, ...] = ("settled", "early")
        shown = {
            length: np.any(
                [self._find(v, length, series, classes).findings & _MODEL for v in views], 0
            )
            for length in lengths
        }
        none = np.zeros((len(series), classes), bool)
        return np.concatenate(
            [np.any([none, *(s for n, s in shown.items() if n <= w.length)], 0) for w in windows]
        )

    def remember(
        self, view: View, window: Window, series: Ints, findings: Findings, onset: Ints
    ) -> None:
        name = f"{view} {window.length}"
        old = self._entries.get(name, _NOTHING)
        keys = _keys(series, onset.shape[1]).ravel()
        bits = (np.stack(list(vars(findings).values()), axis=-1) @ _BITS).ravel()
        new = _Entries(keys, np.full(len(keys), window.end), bits, onset.ravel())
        replaced = keys[keys.searchsorted(old.key).clip(max=len(keys) - 1)] == old.key
        merged = _Entries.concat([old[~replaced], new[bits > 0]])
        self._entries[name] = merged[np.argsort(merged.key, kind="stable")]

    def dump(self, *, stable: bool = False) -> dict[str, Any]:
        """Mere `stable` findings are many and page no one, so by default they are left out."""
        return {
            name: [
                column.tolist()
                for column in vars(entries[stable | (entries.findings != _STABLE)]).values()
            ]
            for name, entries in self._entries.items()
        }

    def _find(self, view: View, length: int, series: Ints, classes: int) -> _Entries:
        entries, keys = self._entries.get(f"{view} {length}", _NOTHING), _keys(series, classes)
        place = entries.key.searchsorted(keys)
        return entries[np.where(entries.key[place] == keys, place, -1)]


def _keys(series: Ints, classes: int) -> Ints:
    return series[:, None] * MAX_CLASSES + np.arange(classes)
