"""Series that can be evaluated in one pass, and the windows to evaluate them over."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from monitor.config import ModelConfig
from monitor.counts.cells import Cells, Ints, model_of, segment_of
from monitor.counts.history import History
from monitor.readings.feeds import Timing

_FINE_UP_TO_PAGES = 6


class Window(NamedTuple):
    length: int
    start: int
    """Later than `end − length` where the threshold changed in between."""
    end: int


@dataclass(frozen=True)
class Cohort:
    """A row of the statistics is one series in one window: `window × len(series) + series`."""

    history: History
    settings: ModelConfig
    """Of any member; they agree in all but names and baselines."""
    timing: Timing
    series: Ints
    """Sorted, so that a model comes before its segments."""

    @property
    def classes(self) -> int:
        return len(self.settings.classes)

    def series_index(self, windows: list[Window]) -> Ints:
        return np.tile(np.arange(len(self.series)), len(windows))

    def per_row(self, values: list[int]) -> Ints:
        return np.repeat(values, len(self.series))

    def models(self) -> tuple[Ints, Ints]:
        """The distinct models, and each series' place among them."""
        return np.unique(model_of(self.series), return_inverse=True)

    @property
    def whole_models(self) -> Ints:
        return np.flatnonzero(segment_of(self.series) == 0)

    def stretch(self, window: Window, *, by_step: bool = False) -> int:
        """The time that one cell of the window stands for."""
        short = window.length <= _FINE_UP_TO_PAGES * self.history.span
        return self.history.step if by_step or short else self.history.span

    def cells(self, windows: list[Window], *, by_step: bool = False) -> Cells:
        parts = []
        for number, window in enumerate(windows):
            fine = self.stretch(window, by_step=by_step) == self.history.step
            cells = self.history.cells(self.series, window.start, window.end, by_step=fine)
            np.add(cells.row, number * len(self.series), out=cells.row)
            np.maximum(cells.ts, window.start, out=cells.ts)
            parts.append(cells)
        return Cells.concat(parts)
