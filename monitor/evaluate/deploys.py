"""Verdicts where versions come and go.

The baseline describes one version, the lead. Another is judged against the version that runs beside
it. Where it runs alone it is judged against the lead's baseline, without the scale of its scores.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from monitor.baselines.compare import Scales
from monitor.baselines.snapshot import Deploy, Model, Snapshot
from monitor.baselines.versions import Lineup
from monitor.compare import Comparison, compare
from monitor.evaluate.assess import Assessment
from monitor.evaluate.reading import BASELINE_RATES
from monitor.outcomes.batch import Window
from monitor.outcomes.watermarks import View
from monitor.stats.arrays import Bools, Floats, Ints, log_odds_ratio, ratio
from monitor.stats.estimates import Of
from monitor.times import NEVER, floor_to

ERROR_RATE = 0.002
"""Of calling a version worse, however often it is looked at."""
_ALONE = 0.9
_MOST_COMPARED = 4
_LOOKS = 32
"""A comparison is brought up to date each time that it has grown by one part in so many."""
_FOREIGN = (
    "version",
    "This window holds a version that the baseline does not describe, so the level of its scores "
    "is not judged.",
)
_BORROWED = (
    "version",
    "This window holds a version that the baseline does not describe. The figures are of all "
    "versions, and the verdict is that of the busiest one that can be judged alone.",
)
_COMPARED = ("version", "The verdict compares this version with the one that ran beside it.")


class Deploys:
    """Of a batch's models, in some windows."""

    def __init__(self, snapshot: Snapshot, models: Sequence[Model], windows: list[Window]) -> None:
        self._snapshot, self._windows = snapshot, windows
        firsts = np.cumsum([0, *(len(model.series) for model in models)])
        self._rows = np.arange(len(windows) * firsts[-1]).reshape(len(windows), -1)
        spans = [(start, end) for _, start, end in windows]
        self._models = [
            (
                model,
                Lineup.of(snapshot, model, spans),
                self._rows[:, first : first + len(model.series)],
            )
            for model, first in zip(models, firsts.tolist(), strict=False)
            if model.deploys
        ]
        foreign, mixed = np.zeros((2, self._rows.size), bool)
        for model, lineup, rows in self._models:
            foreign[rows], mixed[rows] = lineup.foreign[:, None], lineup.mixed[:, None]
            for deploy, own in _versions(model, rows):
                foreign[own], mixed[own] = deploy != lineup.leader, False
        self.scales = Scales(foreign, mixed) if foreign.any() else None

    def judge(self, result: Assessment, view: View) -> Assessment:
        if not self._models:
            return result
        found = np.array(list(vars(result.findings).values()))
        harmful, notes = result.harmful.copy(), dict(result.notes)
        onset = np.full(harmful.shape, NEVER) if result.onset is None else result.onset.copy()
        speaks, suspect = np.ones(len(harmful), bool), np.zeros(len(harmful), bool)
        marks = dict.fromkeys(
            np.flatnonzero(self.scales.foreign if self.scales else []).tolist(), _FOREIGN
        )
        if self.scales and view != "live":
            traded = self.scales.foreign[:, None] & found[0] & ~self._lost_on_balance(result)
            harmful &= ~traded

        for model, lineup, rows in self._models:
            best, most = rows[:, 0].copy(), 1 - _ALONE + np.zeros(len(rows))
            for deploy, own in _versions(model, rows):
                is_lead = deploy == lineup.leader
                alone = ~lineup.rolling & (is_lead or self._runs_alone(model, deploy))
                speaks[own] = lineup.foreign if is_lead else not deploy.shadow
                suspect[own] = not is_lead
                found[:, own[~alone]], harmful[own[~alone]] = False, False
                if not deploy.shadow:
                    share = lineup.shares[:, lineup.served.index(deploy)] * alone
                    best, most = np.where(share > most, own, best), np.maximum(share, most)
            taken = lineup.foreign & (best != rows[:, 0])
            whole, source = rows[taken, 0], best[taken]
            found[:, whole], harmful[whole], onset[whole] = (
                found[:, source],
                harmful[source],
                onset[source],
            )
            speaks[whole] = False
            marks |= dict.fromkeys(whole.tolist(), _BORROWED)

            for row, deploy, comparison in self._comparisons(model, lineup, rows, view):
                classes = self._snapshot.config.model(model.name).classes
                place = classes.index(comparison.class_) if len(classes) > 2 else 0
                changed = comparison.harmful or not comparison.within_tolerance
                found[:, row, place] = changed, False, False, not changed, False
                harmful[row, place], onset[row, place] = comparison.harmful, deploy.time
                marks[row] = _COMPARED

        for row, note in marks.items():
            notes[row] = [*notes.get(row, ()), note]
        findings = type(result.findings)(*found)
        recent = None if result.recent is None else result.recent & findings.model
        result = replace(result, findings=findings, harmful=harmful, onset=onset, recent=recent)
        return replace(result, notes=notes, speaks=speaks, suspect=suspect)

    def _lost_on_balance(self, result: Assessment) -> Bools:
        """A new version may trade precision for recall. It is worse if its F1 is, or may be."""
        recall, fpr, prevalence = (
            result.estimates[..., one, 0] for one in (Of.RECALL, Of.FPR, Of.PREVALENCE)
        )
        then = (result.baseline[..., BASELINE_RATES.index(one)] for one in ("recall", "fpr"))

        def f1(recall: Floats, fpr: Floats) -> Floats:
            return ratio(
                2 * recall * prevalence, (1 + recall) * prevalence + fpr * (1 - prevalence)
            )

        change = log_odds_ratio(f1(recall, fpr), f1(*then))
        held: Bools = change > -np.log1p(self._snapshot.config.tolerance) / 2
        return ~held

    def _runs_alone(self, model: Model, deploy: Deploy) -> Bools:
        """By window: whether it has served nearly all since it came."""
        if deploy.shadow:
            return np.zeros(len(self._windows), bool)
        spans = [(min(max(start, deploy.time), end), end) for _, start, end in self._windows]
        lineup = Lineup.of(self._snapshot, model, spans)
        alone: Bools = lineup.shares[:, lineup.served.index(deploy)] >= _ALONE
        return alone

    def _comparisons(
        self, model: Model, lineup: Lineup, rows: Ints, view: View
    ) -> Iterator[tuple[int, Deploy, Comparison]]:
        """The rows of newer versions on which a comparison has decided."""
        snapshot, lead, longest = self._snapshot, lineup.leader, max(self._snapshot.config.windows)
        floor = lead.time - snapshot.history.span if lead else NEVER
        newer = [
            (d, own)
            for d, own in _versions(model, rows)
            if d != lead and (d.shadow or d.time >= floor)
        ]
        compared = cache(
            lambda deploy, start, end: _compare(snapshot, model, deploy, start, end, view)
        )
        for number, (_, start, end) in enumerate(self._windows if view != "live" else ()):
            since = max((one.end for one in model.breaks if one.end <= start), default=NEVER)
            for deploy, own in [pair for pair in newer if pair[0].time < end][-_MOST_COMPARED:]:
                first = max(deploy.time, since, end - longest)
                grid = snapshot.config.step << max(
                    ((end - first) // _LOOKS // snapshot.config.step).bit_length() - 1, 0
                )
                last = floor_to(end, grid)
                comparison = compared(deploy, max(deploy.time, since, last - longest), last)
                if comparison.harmful or comparison.verdict != "not yet known":
                    # It says nothing of a window in which the two no longer ran together.
                    yield from [(int(own[number]), deploy, comparison)] * (
                        start < comparison.end + grid
                    )


def _compare(
    snapshot: Snapshot, model: Model, deploy: Deploy, start: int, end: int, view: View
) -> Comparison:
    """With the busiest of the others that were served, unless that came later."""
    if start >= end:
        return Comparison()
    lineup = Lineup.of(snapshot, model, [(start, end)])
    lead = lineup.leader
    others = [
        (size, one.series)
        for one, size in zip(lineup.served, lineup.sizes[0].tolist(), strict=False)
        if one != deploy and (deploy.shadow or one == lead or one.time < deploy.time)
    ]
    size, incumbent = max([*others, (lineup.sizes[0, -1], model.series[0])])
    if not size:
        return Comparison()
    rate = ERROR_RATE / (len(snapshot.config.model(model.name).decision_names) or 1)
    return compare(snapshot, model, incumbent, deploy.series, start, end, view, rate)


def _versions(model: Model, rows: Ints) -> Iterator[tuple[Deploy, Ints]]:
    """Each with its rows, by window."""
    for deploy in model.deploys:
        if deploy.series in model.series:
            yield deploy, rows[:, model.series.index(deploy.series)]
