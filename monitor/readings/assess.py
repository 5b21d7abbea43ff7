"""Runs the statistics over a cohort's windows, for one view."""

from dataclasses import dataclass

import numpy as np

from monitor.config import Config
from monitor.counts.cells import Cells, Ints
from monitor.readings.baseline import Stack
from monitor.readings.cohort import Cohort, Window
from monitor.readings.feeds import has_early_view
from monitor.readings.memory import Memory
from monitor.readings.onsets import find_onsets
from monitor.readings.outcomes import observe
from monitor.readings.reading import Notes, View
from monitor.stats import mixture
from monitor.stats.arrays import Bools, Floats, ratio, total_by
from monitor.stats.averages import average
from monitor.stats.estimates import allow_for_bias, baseline_rates, estimate
from monitor.stats.evidence import flag_rate_change, weigh_evidence
from monitor.stats.live import judge_live
from monitor.stats.quadrants import Quadrants, one_against_rest, reported
from monitor.stats.segment_mix import against_baseline
from monitor.stats.standardise import standardise
from monitor.stats.table import tabulate
from monitor.stats.verdicts import Bar, Findings, critical_z, judge
from monitor.times import NEVER, YEAR


@dataclass(frozen=True)
class Assessment:
    """Arrays by row and reported class."""

    counts: Floats
    estimates: Floats
    averages: Floats | None
    baseline: Floats
    findings: Findings
    harmful: Bools
    onset: Ints
    against_baseline: Floats | None
    notes: Notes


def assess(
    config: Config,
    cohort: Cohort,
    baselines: Stack,
    view: View,
    windows: list[Window],
    memory: Memory | None,
) -> Assessment:
    """Without a `memory`, each window stands alone and no onset is sought."""
    index, classes, confidence = cohort.series_index(windows), cohort.classes, config.confidence
    shown = len(reported(classes))
    reference = baselines.reference[index]
    rates0 = baseline_rates(reference)
    observed = observe(cohort, view, windows, _outcomes_due(baselines)[index])
    table = tabulate(observed.sample, len(index), classes)
    now = one_against_rest(table)
    held, onset = (memory or Memory()).recall(view, windows, cohort.series, shown)
    bar = Bar(_critical_z(config, cohort, windows)[:, None], np.log1p(config.tolerance), held)
    spread, averages, compared = reference.dispersion, None, None

    if view == "live":
        histogram = baselines.bins.histogram(observed.sample, index)
        wander = np.maximum(spread.scores, spread.bursts).max(1)
        fit = mixture.fit(
            *histogram, baselines.components[index], spread.bursts.max(1), wander, confidence
        )
        flags = flag_rate_change(now, reference)
        broken = (memory or Memory()).broken(config.windows, windows, cohort.series, shown)
        estimates, findings, harmful = judge_live(
            now, flags, fit, reference, broken, bar, confidence
        )
        causes = {"flags": (flags, findings.model | findings.prior | findings.moved)}
    else:
        rest = standardise(reference.table, reference.own, table)
        estimates = allow_for_bias(estimate(now, reference, rest, confidence), observed.bias)
        evidence = weigh_evidence(now, reference, rest)
        findings, harmful = judge(evidence, estimates, reference, rates0[0], bar)
        fair = ~observed.too_soon[:, None]
        findings = Findings(*(found & fair for found in vars(findings).values()))
        harmful &= fair
        if findings.model.any():
            compared = against_baseline(now, reference.own, rest)
        if classes > 2:
            averages = average(now, estimates, spread.bursts, confidence)
        by_recall = np.abs(evidence.recall.z) > np.abs(evidence.fpr.z)
        causes = {
            "precision": (evidence.precision, findings.moved),
            "prevalence": (evidence.prevalence, findings.prior),
            "fpr": (evidence.fpr, findings.model),
            "recall": (evidence.recall, findings.model & by_recall),
        }

    if memory:
        # An onset stands until the kind of finding changes, once the window has moved past it.
        same = (findings.model == held.model) & (findings.prior == held.prior)
        settled = same & (onset < cohort.per_row([w.start for w in windows])[:, None])
        onset = np.where(settled & (findings.model | findings.prior | findings.moved), onset, NEVER)
        onset = find_onsets(cohort, view, windows, causes, onset)
        for rows, window in zip(
            np.split(np.arange(len(index)), len(windows)), windows, strict=True
        ):
            memory.remember(view, window, cohort.series, findings[rows], onset[rows])

    counts = _plain_counts(observed.cells, now, classes, view)
    baseline = np.stack(rates0, axis=-1)
    return Assessment(
        counts, estimates, averages, baseline, findings, harmful, onset, compared, observed.notes
    )


def _critical_z(config: Config, cohort: Cohort, windows: list[Window]) -> Floats:
    """A model's budget is split evenly; its segments share a second one."""
    views = 2 + has_early_view(cohort.settings)
    shares = np.full(
        len(cohort.series), views * len(config.windows) * len(reported(cohort.classes))
    )
    _, member = cohort.models()
    segments = np.bincount(member)[member] - 1
    segments[cohort.whole_models] = 1
    lengths = cohort.per_row([window.length for window in windows])
    budget = config.false_alarms_per_year / np.tile(shares * segments, len(windows))
    return critical_z(budget * lengths / YEAR, lengths / config.step)


def _outcomes_due(baselines: Stack) -> Floats:
    table = baselines.reference.table
    by_side = np.add.reduceat(table.known, [0, 1], axis=1)
    return ratio(by_side[..., 1:].sum(2), by_side.sum(2))


def _plain_counts(cells: Cells, now: Quadrants, classes: int, view: View) -> Floats:
    shape = len(now.total), classes, classes + 1
    table = total_by(shape, (cells.row, cells.predicted, cells.label + 1), cells.count)[..., 1:]
    shown = reported(classes)
    tp = table[:, shown, shown]
    fp, fn = table.sum(2)[:, shown] - tp, table.sum(1)[:, shown] - tp
    tn = table.sum((1, 2))[:, None] - tp - fp - fn
    counts = np.stack([now.total, now.flagged, tp, fp, fn, tn], axis=-1)
    counts[..., {"settled": 6, "early": 4, "live": 2}[view] :] = np.nan
    return counts
