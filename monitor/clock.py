"""The clock of a partitioned stream: the event time up to which everything has been read.

A partition with unread records stands at the time of its latest events. One that the broker
confirms is read to its end stands at the wall time of that confirmation. The clock is the earliest
of these, so lag and outages stop it, and it never goes back.
"""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from monitor.times import MINUTE, NEVER, SECOND

_FEWEST, _USUAL, _MOST = 9, 31, 1001
"""How many of a partition's latest events give its time."""
_LEAD = MINUTE
"""How far ahead of the slowest partition, beyond `grace`, another may be and still be read."""
_QUIET = 3 * SECOND
"""After this long without more history being written, there is taken to be no more."""
_PATIENCE = 30 * SECOND
"""How long the clock stands still for history that keeps coming, before it moves along with it."""


def median(times: NDArray[np.int64]) -> int:
    """The lower median, which a few outliers on either side cannot move."""
    middle = (len(times) - 1) // 2
    return int(np.partition(times, middle)[middle])


class Progress:
    """How far in time one partition has been read."""

    def __init__(self, mark: int = NEVER) -> None:
        self.mark = mark
        """The time of its latest events, once there are enough to outvote an outlier."""
        self.latest = NEVER
        """The time of the last events delivered, however few."""
        self.confirmed_at = NEVER
        """When the broker confirmed that all was read; NEVER while there is more."""
        self.history_at = NEVER
        """When it was last seen to be written with events that were old already."""
        self._recent = np.empty(0, np.int64)

    @property
    def unread(self) -> bool:
        return self.confirmed_at == NEVER

    @property
    def time(self) -> int:
        return self.mark if self.unread else self.confirmed_at

    def saw(self, times: NDArray[np.int64]) -> None:
        if len(times):
            times = times[-_MOST:]
            self.latest = median(times[-_USUAL:])
            self._recent = np.concatenate([self._recent, times])[-max(_USUAL, len(times)) :]
            if len(self._recent) >= _FEWEST:
                self.mark = median(self._recent)


class Clock:
    def __init__(self, grace: int, time: int = NEVER) -> None:
        self.time = time
        self.holding = False
        """Whether it stands still because history is being written."""
        self._lead = grace + _LEAD
        self._old = max(grace, 10 * SECOND)
        self._filling_since: int | None = None

    def confirm(self, partition: Progress, asked_at: int, written_at: int) -> None:
        """Asked at `asked_at`, the broker had nothing unread.

        `written_at` is when its last events were first known to be there, or NEVER without any.
        """
        partition.confirmed_at = asked_at
        if partition.latest < written_at - self._old:
            partition.history_at = written_at

    def advance(self, partitions: Collection[Progress], now: int) -> int:
        if self.time == NEVER and all(partition.latest == NEVER for partition in partitions):
            return NEVER
        times = [partition.time for partition in partitions]

        # While someone is still loading history, "all is read" is true for moments at a time.
        # Leaping to the wall clock in one of them would make the rest of the history late.
        filling = [partition for partition in partitions if now - partition.history_at < _QUIET]
        if not filling or self.time >= now - self._old:
            self._filling_since = None
        elif self._filling_since is None:
            self._filling_since = now
        self.holding = self._filling_since is not None and now - self._filling_since < _PATIENCE
        if self._filling_since is not None and all(p.latest < now - self._old for p in partitions):
            times += [partition.mark for partition in filling]

        if times and not self.holding:
            self.time = max(self.time, min(*times, now))
        return self.time

    def read_up_to(self, partitions: Collection[Progress]) -> int:
        """Partitions with unread records past this time can wait, which keeps the join small."""
        return max(self.time, min((p.time for p in partitions), default=NEVER)) + self._lead
