"""Whether overall rates moved only because the mix of segments did."""

import numpy as np

from monitor.stats.arrays import Bools, Floats, log_odds_ratio, ratio
from monitor.stats.estimates import Of
from monitor.stats.quadrants import Quadrants

_COVERED = 0.95


def explained_by_mix(
    now: Quadrants, estimates: Floats, baseline: Floats, tolerance: float
) -> Bools:
    """By class. The first row is the whole model, and the rest are the values of one field.

    The model's rates are compared with those it would have if each segment kept its baseline's.
    """
    value = estimates[..., 0]
    positives = value[..., Of.PREVALENCE] * now.total
    # Expected precision carries each segment's FPR at its present mix of classes.
    tp = positives * baseline[..., 1]
    fp = np.where(
        tp > 0,
        ratio(tp, value[..., Of.EXPECTED_PRECISION]) - tp,
        (now.total - positives) * baseline[..., 2],
    )
    known = ~np.isnan(tp + fp)[1:]
    tp, fp, positives, total = (
        np.where(known, a[1:], 0).sum(0) for a in (tp, fp, positives, now.total)
    )

    def gap(precision: Floats, recall: Floats) -> Floats:
        return np.fmax(
            np.abs(log_odds_ratio(value[0, :, Of.PRECISION], precision)),
            np.abs(log_odds_ratio(value[0, :, Of.RECALL], recall)),
        )

    overall = gap(value[0, :, Of.EXPECTED_PRECISION], baseline[0, :, 1])
    left = gap(ratio(tp, tp + fp), ratio(tp, positives))
    covered: Bools = total >= _COVERED * now.total[0]
    return covered & (left < np.maximum(overall, tolerance) / 2)
