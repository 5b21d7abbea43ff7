"""Holds the restated rules against the libraries: on the same cases, the same alarms."""

import evidently
import nannyml
import numpy as np
import pandas as pd
from evidently.metrics import FPR, Accuracy, Precision, Recall
from evidently.tests import Reference, eq
from nannyml.thresholds import StandardDeviationThreshold
from river.drift.binary import DDM

from benchmarks.scorecard.peers.protocol import CHANGE, PER_MINUTE, REFERENCE
from benchmarks.scorecard.peers.theirs import detectors

_MINUTES = 30


def verify(counts):
    """The knobs are loose, so that there are both alarms and silences to compare."""
    errors = {among: detectors.Errors(counts[:1], among) for among in detectors.ERRORS}
    cells = np.repeat(np.tile(np.arange(4), counts.shape[1]), counts[0].ravel())
    cases = pd.DataFrame({"prediction": cells // 2, "label": cells % 2, "score": cells // 2 / 1})
    for check in (_ddm, _nannyml, _evidently):
        ours, theirs = zip(*check(errors, cases), strict=True)
        np.testing.assert_array_equal(np.hstack(ours), np.hstack(theirs), check.__name__)
        assert 0 < np.hstack(theirs).mean() < 1


def _span(cases, start, end):
    return cases[start * PER_MINUTE : end * PER_MINUTE].reset_index(drop=True)


def _ddm(errors, _):
    for one in errors.values():
        every, warm_start = np.arange(one.cases.sum()), _MINUTES * one.per_minute
        detector, alarms = DDM(warm_start, drift_threshold=2), []
        for wrong in np.isin(every, one.places[0]).tolist():
            detector.update(wrong)
            alarms.append(detector.drift_detected)
        yield np.isin(every, detectors.ddm_alarms(one.places[0], warm_start, 2)), alarms


def _nannyml(errors, cases):
    metrics = dict(zip(errors, ("accuracy", "precision", "recall", "specificity"), strict=True))
    calculator = nannyml.PerformanceCalculator(
        metrics=list(metrics.values()),
        y_true="label",
        y_pred="prediction",
        y_pred_proba="score",
        problem_type="classification_binary",
        chunk_size=_MINUTES * PER_MINUTE,
        thresholds={name: StandardDeviationThreshold(1.5, 1.5) for name in metrics.values()},
    ).fit(_span(cases, 0, REFERENCE))
    result = calculator.calculate(_span(cases, REFERENCE, len(cases))).filter(period="analysis")
    for among, name in metrics.items():
        ours = detectors.nannyml(errors[among], _MINUTES)(1.5)
        yield ours[0, REFERENCE + _MINUTES - 1 :: _MINUTES], result.to_df()[name, "alert"]


def _evidently(errors, cases):
    task = evidently.BinaryClassification(target="label", prediction_labels="prediction")
    definition = evidently.DataDefinition(classification=[task])

    def dataset(start, end):
        return evidently.Dataset.from_pandas(_span(cases, start, end), data_definition=definition)

    knobs = {Accuracy: 0.0007, Precision: 0.05, Recall: 0.08, FPR: 0.2}
    tests = [metric(tests=[eq(Reference(relative=knob))]) for metric, knob in knobs.items()]
    rules = [detectors.evidently(one, _MINUTES) for one in errors.values()]
    ours = np.vstack([rule(knob) for rule, knob in zip(rules, knobs.values(), strict=True)])
    for end in range(CHANGE - 62, CHANGE + 32, 31):
        run = evidently.Report(tests).run(dataset(end - _MINUTES, end), dataset(0, REFERENCE))
        yield ours[:, end - 1], [test.status.value == "FAIL" for test in run.tests_results]
