"""The peers' estimates without outcomes, each fitted on the same labelled reference as ours."""

import nannyml
import numpy as np
import pandas as pd
from quapy.method.aggregative import ACC, EMQ
from sklearn.base import BaseEstimator


class _Scores(BaseEstimator):
    """A trained classifier whose input is already its scores."""

    def fit(self, scores, _):
        self.classes_ = np.arange(scores.shape[1])
        return self

    def predict(self, scores):
        return scores.argmax(1)

    def predict_proba(self, scores):
        return scores


def _frame(scores, **more):
    columns = {f"p{n}": column for n, column in enumerate(scores.T)}
    return pd.DataFrame(columns | {"prediction": scores.argmax(1)} | more)


def _cbpe(scores, labels, windows, watched):
    """The precision of each window. The windows are of one size, so each is one chunk."""
    binary = scores.shape[1] == 2
    estimator = nannyml.CBPE(
        metrics=["precision" if binary else "confusion_matrix"],
        y_pred="prediction",
        y_pred_proba="p1" if binary else {n: f"p{n}" for n in range(scores.shape[1])},
        y_true="label",
        problem_type="classification_binary" if binary else "classification_multiclass",
        chunk_size=len(windows[0]),
    ).fit(_frame(scores, label=labels))
    result = estimator.estimate(_frame(np.vstack(windows))).filter(period="analysis").data
    if binary:
        return result["precision", "value"].to_numpy()
    flags = [result[f"true_{n}_pred_{watched}", "value"] for n in range(scores.shape[1])]
    return (flags[watched] / sum(flags)).to_numpy()


def _estimate(scores, labels, windows, watched):
    classifier = _Scores().fit(scores, labels)
    given = {"fit_classifier": False, "val_split": (scores, labels)}
    quantifiers = {
        "ACC": ACC(classifier, **given),
        "EMQ": EMQ(classifier, fit_classifier=False),
        "calibrated EMQ": EMQ(classifier, calib="bcts", **given),
    }
    estimates = {"CBPE": _cbpe(scores, labels, windows, watched)}
    for name, quantifier in quantifiers.items():
        quantifier.fit(scores, labels)
        estimates[name] = [quantifier.predict(window)[watched] for window in windows]
    return estimates


def answer(trials):
    """By estimator, run and window."""
    estimates = [_estimate(*trial) for trial in trials]
    return {name: np.array([one[name] for one in estimates]) for name in estimates[0]}
