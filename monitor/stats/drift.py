"""Whether scores have left what any class mix explains, and how much that matters to precision."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, ndtri

from monitor.stats.arrays import Floats, Rows, log_odds_ratio, log_ratio, ratio
from monitor.stats.mixture import Fit, least_squares
from monitor.stats.quadrants import reported

SURE = 2.5
"""Standard errors, for the size of a misfit whose existence is tested separately."""


@dataclass(frozen=True)
class Drift(Rows):
    """By row and class."""

    z: Floats
    """The evidence of a misfit."""
    effect: Floats
    """The log odds ratio by which it moves precision."""
    error: Floats


def measure_drift(fit: Fit, wander: Floats) -> Drift:
    """`wander` is how much more the scores vary over time than the fit allowed for."""
    fitted = fit.shapes * fit.prevalence[:, None, None, :, 0]
    classes = reported(fitted.shape[1])
    within = _near_threshold(fit) if len(classes) == 1 else _among_flags(fit, fitted)
    scored, deviance = fit.scored[:, None], (fit.deviance / wander)[:, None]
    # The test of every bin at once is weak against the one drift that is likeliest.
    aimed = np.minimum(within.z * scored / np.sqrt(wander)[:, None], np.sqrt(deviance))
    z = np.maximum(aimed, -ndtri(chdtrc(fit.freedom[:, None], deviance).clip(1e-300) / 2))

    # More or fewer flags than the best mix gives, as when the flag rate falls below the FPR.
    flags, fitted_flags = fit.observed.sum(2), fitted.sum((2, 3))
    surplus = -log_ratio(flags, fitted_flags)[:, classes]
    error = ratio(np.sqrt(fit.noise.sum(2)), np.maximum(flags, fitted_flags), np.inf)[:, classes]
    use = ~scored | (np.abs(surplus) - SURE * error > np.maximum(np.abs(within.effect), 0.05))
    return Drift(z, np.where(use, surplus, within.effect), np.where(use, error, within.error))


def _regress(shapes: Floats, observed: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """The weights of the shapes and their standard errors, infinite where they look alike."""
    influence = least_squares(shapes, noise)
    distinct = np.abs(influence @ shapes - np.eye(shapes.shape[-1])).max(-1) < 0.01
    error = np.sqrt(influence**2 @ noise[..., None])[..., 0]
    return (influence @ observed[..., None])[..., 0], np.where(distinct, error, np.inf)


def _near_threshold(fit: Fit) -> Drift:
    """How the odds that a negative scores near or above the threshold have moved.

    Only that end of the scores bears on precision, so a change far below it has no effect.
    """
    rows = len(fit.observed)
    shapes, observed = fit.shapes.reshape(rows, -1, 2), fit.observed.reshape(rows, -1)
    negatives, noise = shapes[..., 0], fit.noise.reshape(rows, -1)
    above = (1 - negatives.cumsum(1)).clip(0, 1)
    near = above < np.clip(10 * fit.shapes[:, 1, :, 0].sum(1, keepdims=True), 0.05, 0.4)
    levels, errors = _regress(shapes * near[..., None], observed, noise)
    share0, rest = (negatives * near).sum(1).clip(1e-9), 1 - levels[:, 1].clip(0, 0.99)
    share = (levels[:, 0] * share0 / rest).clip(1e-9, 1 - 1e-9)
    error = errors[:, 0] * share0 / rest / np.maximum(share * (1 - share), share0 * (1 - share0))

    # What a small shift of all negatives, on the probit scale, would add to each bin.
    shift = np.diff(np.exp(-(ndtri(above) ** 2) / 2), axis=1, prepend=0)
    levels, errors = _regress(np.dstack([shapes, shift]), observed, noise)
    z = np.abs(levels[:, 2]) / errors[:, 2]
    return Drift(z[:, None], -log_odds_ratio(share, share0)[:, None], error[:, None])


def _among_flags(fit: Fit, fitted: Floats) -> Drift:
    """Each class's flags as a mixture of right and wrong ones, against what the mix predicts."""
    right = np.einsum("rkbk->rkb", fitted)
    levels, errors = _regress(np.stack([right, fitted.sum(3) - right], -1), fit.observed, fit.noise)
    error = errors.sum(-1)
    z = np.abs(levels[..., 0] - levels[..., 1]) / error
    effect = np.where(np.isinf(error), 0, log_ratio(*np.moveaxis(levels.clip(0.05), -1, 0)))
    return Drift(z, effect, (errors / np.maximum(levels, 1)).sum(-1))
