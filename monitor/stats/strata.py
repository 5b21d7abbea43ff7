"""Finds the stretches of time and ranges of score within which outcomes are a random sample.

Each group is cut in two wherever the share with an outcome differs beyond chance, and so on. The
cuts look at who was labelled, never at the labels, so they cannot favour a result. Labelling at one
rate leaves one stratum, and then weighting costs no precision.
"""

import numpy as np

from monitor.stats.arrays import Floats, Ints, ranks, total_by

_CUT_DEVIANCE = 14.0
"""Chance passes this for about one group in fifty, and a needless cut only widens the bounds."""
_MOST_LEVELS = 40


def stratify(group: Ints, axes: list[Ints], total: Floats, labelled: Floats) -> Ints:
    """A stratum number for each cell, given its place on each ordered axis."""
    group = ranks(group)
    stratum = group.copy()
    cells = np.arange(len(group))
    places = np.stack([ranks(axis) for axis in axes])
    used = 0
    for _ in range(_MOST_LEVELS):
        if not len(cells):
            break
        groups = int(group.max()) + 1
        used += groups
        best = [_best_cut(group, groups, place, total, labelled) for place in places]
        gains, cuts = (np.stack(part) for part in zip(*best, strict=True))
        going = (gains.max(0) > _CUT_DEVIANCE)[group]
        cells, group, total, labelled = cells[going], group[going], total[going], labelled[going]
        places = places[:, going]
        axis = gains.argmax(0)[group]
        group = ranks(2 * group + (places[axis, np.arange(len(cells))] > cuts[axis, group]))
        stratum[cells] = used + group
    return stratum


def _best_cut(
    group: Ints, groups: int, place: Ints, total: Floats, labelled: Floats
) -> tuple[Floats, Ints]:
    shape = groups, int(place.max()) + 1
    size = total_by(shape, (group, place), total).cumsum(1)
    hits = total_by(shape, (group, place), labelled).cumsum(1)
    left = _log_likelihood(hits, size)
    right = _log_likelihood(hits[:, -1:] - hits, size[:, -1:] - size)
    gain = 2 * (left + right - left[:, -1:])
    return gain.max(1), gain.argmax(1)


def _log_likelihood(hits: Floats, size: Floats) -> Floats:
    return _x_log_x(hits) + _x_log_x(size - hits) - _x_log_x(size)


def _x_log_x(x: Floats) -> Floats:
    result: Floats = x * np.log(np.maximum(x, 1e-300))
    return result
