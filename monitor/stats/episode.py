"""Where in time a table of counts left its usual shares, and where it returned.

This is the "epidemic" change-point model (Levin and Kline, 1985): one interval has other shares
than the rest. Given those shares, the likeliest interval is the run of stretches with the greatest
sum of log likelihood ratios. Given the interval, the shares are its own. The two steps alternate.

Tables are by stretch, group and cell. Shares are within a group, so its size has no say.
"""

from typing import NamedTuple

import numpy as np

from monitor.stats.arrays import Floats, ratio

_PRIOR = 4
"""Cases at the usual shares, in each group, so that a few cases cannot make a share of 0."""
_ROUNDS = 4
_RAMP_MARGIN = 1
"""In units of chi-squared."""


class Episode(NamedTuple):
    first: int
    stop: int
    gain: float
    weights: Floats
    """By group and cell: what one case says for the episode."""


def find_episode(table: Floats, usual: Floats, reaches: int = 0) -> Episode:
    """The likeliest of those that go on past the stretch `reaches`.

    >>> hits = np.array([10, 12, 9, 40, 38, 41, 11, 9])
    >>> table = np.stack([hits, 1000 - hits], axis=1)[:, None]
    >>> find_episode(table, np.array([[0.01, 0.99]]))[:2]
    (3, 6)
    """
    usual, size, found = _shares(usual + 1e-4 * usual.sum(-1, keepdims=True)), len(table), []
    lengths = {max((size - reaches) // part, 1) for part in (1, 4, 16)}
    for first, stop in ((size - length, size) for length in sorted(lengths)):
        for _ in range(_ROUNDS):
            own = _shares(table[first:stop].sum(0) + _PRIOR * usual)
            weights = np.log(ratio(own, usual, 1))
            first, stop, gain = _best_run(np.einsum("tgc,gc->t", table, weights), reaches)
        found.append(Episode(first, stop, gain, weights))
    return max(found, key=lambda episode: episode.gain)


def ramp_start(table: Floats, usual: Floats, weights: Floats, times: Floats) -> int | None:
    """The stretch from which a steady climb fits clearly better than any step; else None."""
    sizes = table.sum(2)
    centred = weights - (_shares(usual) * weights).sum(-1, keepdims=True)
    total, size = (
        np.einsum("tgc,gc->t", table, centred),
        sizes @ (centred**2 * _shares(usual)).sum(1),
    )

    def later(values: Floats) -> Floats:
        return np.cumsum(values[::-1])[::-1]

    # Weighted least squares through the origin, for every start at once.
    times = times - times[-1]
    step = ratio(later(total).clip(0) ** 2, later(size), 0)
    climb = (later(total * times) - times * later(total)).clip(0)
    spread = later(size * times**2) - 2 * times * later(size * times) + times**2 * later(size)
    ramp = np.where(spread > 1e-9, ratio(climb**2, spread, 0), 0)
    # Real streams vary more than chance does.
    noise = max((ratio(total**2, size, 0).sum() - ramp.max()) / max((size > 0).sum() - 2, 1), 1)
    return int(ramp.argmax()) if ramp.max() > step.max() + _RAMP_MARGIN * noise else None


def _shares(counts: Floats) -> Floats:
    return ratio(counts, counts.sum(-1, keepdims=True), 0)


def _best_run(gains: Floats, reaches: int) -> tuple[int, int, float]:
    totals = np.concatenate([[0], gains.cumsum()])
    rise = totals[1:] - np.minimum.accumulate(totals)[:-1]
    stop = reaches + int(rise[reaches:].argmax()) + 1
    # Of equal starts the latest, past any empty stretches.
    return stop - 1 - int(totals[:stop][::-1].argmin()), stop, float(rise[stop - 1])
