"""The horizon and grace that an event is held to."""

from typing import Any

import numpy as np

from monitor.catalog import Catalog
from monitor.join.facts import Rows, Times
from monitor.times import DAY, NEVER


class Terms:
    """An edit of horizon or grace starts a new era, after the newest prediction so far.

    Earlier predictions keep the terms that they were counted under, so whatever is taken back
    from the counts is exactly what was put in.
    """

    def __init__(self, catalog: Catalog, stored: dict[str, Any] | None) -> None:
        self._catalog = catalog
        self.newest: int = stored["newest"] if stored else NEVER
        self._oldest_outcome: int = stored["oldest_outcome"] if stored else NEVER
        current = catalog.horizon.tolist(), catalog.config.grace
        eras = {
            since: (horizons + current[0][len(horizons) :], grace)
            for since, horizons, grace in (stored["eras"] if stored else [])
        }
        if not eras or self.newest == NEVER:
            eras = {NEVER: current}
        elif eras[max(eras)] != current:
            eras[self.newest + 1] = current
        self._since = np.array(list(eras))
        # A last column, with the longest horizon, is for outcomes that name no model.
        self._horizon = np.array([[*horizons, max(horizons)] for horizons, _ in eras.values()])
        self._grace = np.array([grace for _, grace in eras.values()])
        self._life = self._horizon + self._grace[:, None]
        self.longest_life = int(self._life.max())

    def horizon(self, rows: Rows) -> Times:
        return self._look_up(self._horizon, rows)

    def grace(self, rows: Rows) -> Times:
        return self.life(rows) - self.horizon(rows)

    def life(self, rows: Rows) -> Times:
        """Horizon plus grace."""
        return self._look_up(self._life, rows)

    def closes(self, rows: Rows) -> Times:
        """The last clock at which an event is on time, and a prediction's case can change."""
        closes: Times = rows["ts"] + self.life(rows)
        return closes

    def forgotten(self, predictions: Rows) -> Times:
        """A closed prediction is remembered a while, to tell a late outcome from a stray one."""
        life = self.life(predictions)
        forgotten: Times = predictions["ts"] + life + np.minimum(life, DAY)
        return forgotten

    def oldest_outcome(self, clock: int) -> int:
        """No open prediction has any use for an outcome dated before this."""
        if clock != NEVER:
            first_open = np.maximum(self._since, clock - self._life[:, -1])
            is_open = np.append(first_open[:-1] < self._since[1:], True)
            oldest = int((first_open - self._horizon[:, -1])[is_open].min())
            self._oldest_outcome = max(self._oldest_outcome, oldest)
        return self._oldest_outcome

    def dump(self) -> dict[str, Any]:
        horizons = self._horizon[:, : len(self._catalog.models)]
        eras = zip(self._since.tolist(), horizons.tolist(), self._grace.tolist(), strict=True)
        return {"newest": self.newest, "oldest_outcome": self._oldest_outcome, "eras": list(eras)}

    def _look_up(self, table: Times, rows: Rows) -> Times:
        if len(self._since) == 1:
            return table.ravel().take(rows["model"], mode="clip")
        era = np.searchsorted(self._since, rows["ts"], side="right") - 1
        found: Times = table[era, np.minimum(rows["model"], table.shape[1] - 1)]
        return found
