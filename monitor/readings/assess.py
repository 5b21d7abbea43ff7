"""Runs the statistics over a cohort's windows, for one view."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from monitor.config import Config
from monitor.counts.cells import Cells, Ints
from monitor.readings.baseline import Stack
from monitor.readings.budget import critical_levels, tails
from monitor.readings.cohort import Cohort, Window
from monitor.readings.feeds import has_early_view
from monitor.readings.memory import Memory
from monitor.readings.onsets import Causes, find_onsets
from monitor.readings.outcomes import observe
from monitor.readings.reading import COUNTS, Notes, View
from monitor.readings.regimes import flags_alone
from monitor.stats import mixture
from monitor.stats.arrays import Bools, Floats, total_by
from monitor.stats.averages import average
from monitor.stats.estimates import allow_for_bias, baseline_rates, estimate
from monitor.stats.evidence import flag_rate_change, weigh_evidence
from monitor.stats.live import judge_live, observe_live
from monitor.stats.quadrants import Quadrants, one_against_rest, reported
from monitor.stats.segment_mix import against_baseline
from monitor.stats.standardise import standardise
from monitor.stats.table import Sample, Table, tabulate
from monitor.stats.verdicts import Bar, Findings, judge, with_tail
from monitor.times import floor_to

T = TypeVar("T")
_FLAGS_ALONE = (
    "predictions",
    "Every prediction so far is a flag, so only precision can be known. "
    "To tell a prior shift from a model change, send the unflagged predictions too.",
)


@dataclass(frozen=True)
class Assessment:
    """Arrays by row and reported class."""

    counts: Floats
    estimates: Floats
    baseline: Floats
    findings: Findings
    harmful: Bools
    causes: Causes
    notes: Notes
    recent: Bools | None = None
    """Where a model change shows only in a tail of the window."""
    averages: Floats | None = None
    against_baseline: Floats | None = None
    onset: Ints | None = None


def assess(
    config: Config,
    cohort: Cohort,
    baselines: Stack,
    view: View,
    windows: list[Window],
    memory: Memory | None,
) -> Assessment:
    """Windows of one length follow each other in time. Without a `memory` no onset is sought."""
    shown = len(reported(cohort.classes))
    held, onset = (memory or Memory()).recall(view, windows, cohort.series, shown)
    bar = Bar(critical_levels(config, cohort, windows)[:, None], np.log1p(config.tolerance), held)
    if view == "live":
        result = _from_predictions(config, cohort, baselines, windows, bar, memory or Memory())
    else:
        result = _from_outcomes(config, cohort, baselines, view, windows, bar)
    result = _without_unflagged(cohort, view, result)
    if not memory:
        return result
    onset = find_onsets(cohort, view, windows, result.causes, result.findings, held, onset)
    memory.remember(view, windows, cohort.series, result.findings, onset)
    return replace(result, onset=onset)


def _from_outcomes(
    config: Config, cohort: Cohort, baselines: Stack, view: View, windows: list[Window], bar: Bar
) -> Assessment:
    # Tails come after the windows, as rows of the same pass.
    parts = [(n, k, tail) for n, w in enumerate(windows) for k, tail in enumerate(tails(config, w))]
    everything = windows + [tail for _, _, tail in parts]
    index, size = cohort.series_index(everything), len(cohort.series)
    reference = baselines.reference[index]
    observed = observe(cohort, view, everything, baselines)
    table = tabulate(
        (sample for sample, _ in observed.pieces("weights")), len(index), cohort.classes
    )
    now, rest = one_against_rest(table), standardise(reference.table, reference.own, table)
    evidence = weigh_evidence(now, reference, rest)
    counts = _counts(observed.cells, now, cohort.classes, view)

    rows, levels = slice(len(windows) * size), critical_levels(config, cohort, everything)[:, None]
    own, recent = evidence[rows], np.zeros_like(bar.held.model)
    for rank in {k for _, k, _ in parts}:
        pairs = np.array([(n, len(windows) + p) for p, (n, k, _) in enumerate(parts) if k == rank])
        whole, tail = (pairs.T[..., None] * size + np.arange(size)).reshape(2, -1)
        whole, tail = whole[~observed.too_soon[tail]], tail[~observed.too_soon[tail]]
        recent[whole] |= with_tail(own, whole, evidence[tail], levels[tail], bar)

    now, rest, reference, confidence = now[rows], rest[rows], reference[rows], config.confidence
    estimates = allow_for_bias(estimate(now, reference, rest, confidence), observed.bias[rows])
    rates0, fair = baseline_rates(reference), ~observed.too_soon[rows, None]

    def judged(bar: Bar) -> tuple[Findings, Bools]:
        findings, harmful = judge(own, estimates, reference, rates0[0], bar)
        return Findings(*(found & fair for found in vars(findings).values())), harmful & fair

    findings, harmful = _holding(judged, bar, cohort, windows)
    causes = {
        "precision": (own.precision, findings.moved),
        "prevalence": (own.prevalence, findings.prior),
        "fpr": (own.fpr, findings.model),
        "recall": (own.recall, findings.model & (np.abs(own.recall.z) > np.abs(own.fpr.z))),
    }
    return Assessment(
        counts[rows],
        estimates,
        np.stack(rates0, axis=-1),
        findings,
        harmful,
        causes,
        observed.notes,
        recent & findings.model,
        average(now, estimates, reference.dispersion.bursts, confidence)
        if cohort.classes > 2
        else None,
        against_baseline(now, reference.own, rest) if findings.model.any() else None,
    )


def _from_predictions(
    config: Config,
    cohort: Cohort,
    baselines: Stack,
    windows: list[Window],
    bar: Bar,
    memory: Memory,
) -> Assessment:
    index, bins = cohort.series_index(windows), baselines.bins
    reference = baselines.reference[index]
    cells = cohort.totals(windows, "by_score")
    sample = Sample(cells.row, cells.predicted, cells.band, cells.label, *[cells.count] * 3)
    histogram, scored = bins.histogram(sample, index)
    now = one_against_rest(Table.unlabelled(histogram.sum(2)))
    bursts = reference.dispersion.bursts.max(1)
    fit = mixture.fit(histogram, scored, baselines.components[index], bursts, config.confidence)
    flags = flag_rate_change(now, reference)
    seen = observe_live(now, flags, fit, reference, config.confidence)
    broken = _shown_broken(config, cohort, windows, memory)

    def judged(bar: Bar) -> tuple[Findings, tuple[Floats, Bools]]:
        estimates, findings, harmful = judge_live(seen, flags, reference, broken, bar)
        return findings, (estimates, harmful)

    findings, (estimates, harmful) = _holding(judged, bar, cohort, windows)
    counts = np.full((*now.total.shape, len(COUNTS)), np.nan)
    counts[..., 0], counts[..., 1] = now.total, now.flagged
    causes = {"flags": (flags, findings.model | findings.prior | findings.moved)}
    baseline = np.stack(baseline_rates(reference), axis=-1)
    return Assessment(counts, estimates, baseline, findings, harmful, causes, {})


def _holding(
    judged: Callable[[Bar], tuple[Findings, T]], bar: Bar, cohort: Cohort, windows: list[Window]
) -> tuple[Findings, T]:
    """Judges all rows at once, again and again, until each holds what the one before it found."""
    before = cohort.rows_before(windows)
    follows = (before >= 0)[:, None]
    while True:
        findings, rest = judged(bar)
        held, found = (np.array(list(vars(f).values())) for f in (bar.held, findings))
        passed_on = np.where(follows, found[:, before], held)
        if (passed_on == held).all():
            return findings, rest
        bar = replace(bar, held=Findings(*passed_on))


def _shown_broken(config: Config, cohort: Cohort, windows: list[Window], memory: Memory) -> Bools:
    """Where outcomes had shown a model change by then, in a window no longer than the row's."""
    length, _, end = np.array(windows).T
    shown, settings = len(reported(cohort.classes)), cohort.settings
    broken = np.zeros((len(windows), len(cohort.series), shown), bool)
    settles: dict[View, int] = {"settled": settings.settle_all}
    if has_early_view(settings):
        settles["early"] = settings.settle_flagged
    for view, settle in settles.items():
        times = end - floor_to(settle, config.step)
        for one in config.windows:
            changes = memory.model_changes(view, one, times, cohort.series, shown)
            broken |= changes & (one <= length)[:, None, None]
    # Every class's estimates rest on the whole matrix.
    return broken.any(2).reshape(-1, 1).repeat(shown, 1)


def _without_unflagged(cohort: Cohort, view: View, result: Assessment) -> Assessment:
    """A stream of flags alone has a precision, and nothing else."""
    alone = flags_alone(cohort, result.counts[:, 0, 0], result.counts[:, 0, 1])
    if not alone.any():
        return result
    result.estimates[alone, :, int(view != "live") :] = np.nan
    result.baseline[alone, :, 1:] = np.nan
    found, full = result.findings, ~alone[:, None]
    judged = full | (view != "live")
    findings = Findings(
        found.model & full, found.prior & full, found.moved & judged, found.stable & judged
    )
    fell = findings.moved & (result.estimates[..., 0, 0] < result.baseline[..., 0])
    notes = result.notes | {row: [_FLAGS_ALONE] for row in np.flatnonzero(alone).tolist()}
    causes = {
        name: (change, seen & (full | (name == "precision")))
        for name, (change, seen) in result.causes.items()
    }
    return replace(
        result,
        causes=causes,
        findings=findings,
        harmful=np.where(full, result.harmful, fell),
        notes=notes,
        recent=None,
    )


def _counts(cells: Cells, now: Quadrants, classes: int, view: View) -> Floats:
    shape = len(now.total), classes, classes + 1
    table = total_by(shape, (cells.row, cells.predicted, cells.label + 1), cells.count)[..., 1:]
    shown = reported(classes)
    tp = table[:, shown, shown]
    fp, fn = table.sum(2)[:, shown] - tp, table.sum(1)[:, shown] - tp
    tn = table.sum((1, 2))[:, None] - tp - fp - fn
    missed = [fn, tn] if view == "settled" else [fn * np.nan] * 2
    return np.stack([now.total, now.flagged, tp, fp, *missed], axis=-1)
