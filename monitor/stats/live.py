"""What predictions alone say: the precision to expect, and whether the rates still hold."""

from dataclasses import dataclass, replace

import numpy as np

from monitor.stats.arrays import Bools, Floats, Rows, log_odds_ratio, log_ratio, ratio
from monitor.stats.estimates import Of, baseline_rates, factor_interval, precision_at, within_range
from monitor.stats.intervals import clopper_pearson, propagate
from monitor.stats.likelihood import Change
from monitor.stats.mixture import Fit
from monitor.stats.quadrants import Quadrants, reported
from monitor.stats.reference import Reference
from monitor.stats.standardise import standardise
from monitor.stats.verdicts import Bar, Findings, is_stable, prior_effect

_SURE = 2.5
"""Standard errors, for the size of a misfit whose existence is tested separately."""


@dataclass(frozen=True)
class Drift(Rows):
    """The log odds ratio by which scores that no class mix explains move each precision."""

    effect: Floats
    error: Floats


def judge_live(
    now: Quadrants,
    flags: Change,
    fit: Fit,
    reference: Reference,
    broken: Bools,
    bar: Bar,
    confidence: float,
) -> tuple[Floats, Findings, Bools]:
    """Estimates, findings and whether they are harmful. `broken` is what outcomes have shown."""
    held, classes = bar.held, reported(fit.prevalence.shape[1])
    precision0, _, _, prevalence0 = baseline_rates(reference)
    usable = ~np.isnan(prevalence0) & (now.total > 0)
    # A baseline that says little about what its bins are made of cannot be fitted.
    usable &= reference.table.unknown.sum(1, keepdims=True) <= 0.01 * reference.own.total
    prevalence = np.where(usable[..., None], fit.prevalence[:, classes], np.nan)

    drift = _drift(fit)
    model = usable & (fit.misfit[:, None] > bar.z_for(held.model))
    model &= bar.passed_by(drift.effect, held.model) & (np.abs(drift.effect) > _SURE * drift.error)
    withdrawn = model | broken

    # Scores confirm the rates if they rule out that a change of rates moved the flag rate.
    flags_ratio = log_ratio(flags.now, flags.then)
    by_rates = np.abs(log_ratio(flags.now - flags.then * precision0, flags.then * (1 - precision0)))
    largest = np.abs(drift.effect) + _SURE * drift.error
    doubtful = (fit.misfit[:, None] > 3) & bar.passed_by(drift.effect, held.model)
    confirmed = usable & fit.scored[:, None] & ~withdrawn & ~doubtful
    confirmed &= largest < np.maximum(bar.tolerance, by_rates * np.where(held.prior, 1, 2 / 3))

    estimates = _expected(prevalence, fit, reference, confidence)
    expected = estimates[..., Of.EXPECTED_PRECISION, :]
    hedged = _either_explanation(expected, now, reference, confidence)
    precision = np.where(confirmed[..., None], expected, hedged)
    estimates[..., Of.PRECISION, :] = precision
    estimates[..., Of.CHANGE, :] = precision - precision0[..., None]
    estimates[withdrawn] = np.nan
    estimates = within_range(estimates)

    shifted = np.abs(flags.z) > bar.z_for(held.prior)
    by_prior = prior_effect(prevalence[..., 0], prevalence0, shifted & usable, reference)
    prior = confirmed & bar.passed_by(by_prior, held.prior)
    moved = (np.abs(flags.z) > bar.z_for(held.moved)) & bar.passed_by(flags_ratio, held.moved)
    findings = Findings(model, prior, moved & ~confirmed, is_stable(estimates, precision0, bar))
    # Fewer flags may be lost recall, so an unexplained flag rate is harmful in either direction.
    worse = (drift.effect < 0) | (flags_ratio < -bar.tolerance)
    harmful = np.select([model, prior], [worse, by_prior < 0], findings.moved)
    return estimates, findings, harmful


def _expected(prevalence: Floats, fit: Fit, reference: Reference, confidence: float) -> Floats:
    total = reference.table.predictions.sum(1)[:, None, None]
    at_mix = fit.shapes.sum(2) * fit.prevalence[:, None, :, 0] * total
    today = replace(reference.table, known=at_mix, unknown=0 * reference.table.unknown)
    factor = factor_interval(standardise(reference.table, reference.own, today), confidence)

    def formula(prevalence: Floats, factor: Floats, *then: Floats) -> list[Floats]:
        precision0, tpr, fpr, _ = baseline_rates(reference, *then)
        expected = precision_at(prevalence, tpr, np.minimum(fpr * factor, 1))
        return [expected, expected - precision0]

    inputs = [prevalence, factor, *np.moveaxis(reference.inputs, -2, 0)]
    fixed = [interval[..., [0, 0, 0]] for interval in inputs]
    by_prevalence = propagate(formula, inputs[:1] + fixed[1:])
    by_rates = propagate(formula, fixed[:1] + inputs[1:])
    estimates = np.full((*prevalence.shape[:2], len(Of), 3), np.nan)
    estimates[..., Of.PREVALENCE, :] = prevalence
    # Prevalence was itself estimated with those rates, so the two errors can point the same way.
    both = by_prevalence + by_rates - by_rates[..., :1]
    estimates[..., Of.EXPECTED_PRECISION : Of.PRIOR_EFFECT + 1, :] = both
    return estimates


def _either_explanation(
    expected: Floats, now: Quadrants, reference: Reference, confidence: float
) -> Floats:
    """Bounds that hold whether the flags gained or lost were true or false ones."""

    def formula(flag_rate: Floats, *then: Floats) -> list[Floats]:
        precision0, tpr, fpr, prevalence = baseline_rates(reference, *then)
        stated = ~np.isnan(reference.stated_prevalence)
        flag_rate0 = np.where(stated, prevalence * tpr + (1 - prevalence) * fpr, then[0])
        shrink = ratio(flag_rate0, flag_rate)
        return [1 - (1 - precision0) * shrink, precision0 * shrink]

    bursts = reference.dispersion.bursts
    flag_rate = clopper_pearson(
        now.flagged / bursts, (now.total - now.flagged) / bursts, confidence
    )
    either = propagate(formula, [flag_rate, *np.moveaxis(reference.inputs, -2, 0)])
    value = np.where(np.isnan(expected[..., 0]), either[..., 0, 0], expected[..., 0])
    lower = np.fmin(either[..., 1].min(-1), expected[..., 1])
    upper = np.fmax(either[..., 2].max(-1), expected[..., 2])
    return np.stack([np.where(now.flagged > 0, value, np.nan), lower, upper], axis=-1)


def _drift(fit: Fit) -> Drift:
    mix = fit.prevalence[..., 0]
    fitted = fit.shapes * mix[:, None, None]
    classes = reported(mix.shape[1])
    # More or fewer flags than the best mix gives, as when the flag rate falls below the FPR.
    flags, fitted_flags = fit.observed.sum(2), fitted.sum((2, 3))
    surplus = -log_ratio(flags, fitted_flags)[:, classes]
    surplus_error = ratio(np.sqrt(fit.noise.sum(2)), np.maximum(flags, fitted_flags), np.inf)
    within = _near_threshold(fit) if len(classes) == 1 else _confidence_shift(fit, fitted)
    error = surplus_error[:, classes]
    larger = np.abs(surplus) - _SURE * error > np.maximum(np.abs(within.effect), 0.05)
    use = larger | ~fit.scored[:, None]
    return Drift(np.where(use, surplus, within.effect), np.where(use, error, within.error))


def _near_threshold(fit: Fit) -> Drift:
    """How the odds that a negative scores near or above the threshold have moved.

    Only that end of the scores bears on precision, so a change far below it raises nothing.
    """
    rows = len(fit.observed)
    shapes, observed = fit.shapes.reshape(rows, -1, 2), fit.observed.reshape(rows, -1)
    negatives = shapes[..., 0]
    above = negatives[:, ::-1].cumsum(1)[:, ::-1] - negatives
    reach = np.clip(10 * fit.shapes[:, 1, :, 0].sum(1, keepdims=True), 0.05, 0.4)
    near = above < reach
    weighted = (shapes * (near / fit.noise.reshape(rows, -1))[..., None]).swapaxes(1, 2)
    gram, moment = weighted @ shapes, (weighted @ observed[..., None])[..., 0]
    information = gram[:, 0, 0] - ratio(gram[:, 0, 1] ** 2, gram[:, 1, 1], 0)
    level = ratio(moment[:, 0] - moment[:, 1] * ratio(gram[:, 0, 1], gram[:, 1, 1], 0), information)
    positives = ratio(moment[:, 1] - level * gram[:, 0, 1], gram[:, 1, 1], 0).clip(0, 0.99)
    share0 = (negatives * near).sum(1)
    share = (level * share0 / (1 - positives)).clip(1e-9, 1 - 1e-9)
    error = np.sqrt(ratio(1, information.clip(0), np.inf)) / (1 - positives)
    error *= ratio(share0.clip(1e-9), np.maximum(share * (1 - share), share0 * (1 - share0)))
    return Drift(np.nan_to_num(-log_odds_ratio(share, share0))[:, None], error[:, None])


def _confidence_shift(fit: Fit, fitted: Floats) -> Drift:
    """Precision if each bin kept its make-up, against precision at the fitted mix."""
    right = np.einsum("rkbk->rkb", fitted)
    purity = ratio(right, fitted.sum(3), 0)
    flags = fit.observed.sum(2)
    implied = ratio((fit.observed * purity).sum(2), flags, 0)
    expected = ratio(right.sum(2), fitted.sum((2, 3)), 0)
    spread = np.sqrt(((purity - implied[..., None]) ** 2 * fit.noise).sum(2))
    error = ratio(spread, flags * expected * (1 - expected), np.inf)
    return Drift(np.where(flags > 0, log_odds_ratio(implied, expected), 0), error)
