"""Scored, labelled cases, split at random into a reference and windows whose truth is known."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from pyarrow.csv import read_csv
from scipy.optimize import brentq

from monitor.sources.simulator import Truth

SHIFTS = {"÷5": 0.2, "×2": 2}
_TINY = 1e-7
"""In place of a score of 0, which calibration cannot take the logarithm of."""


@dataclass(frozen=True)
class Trial:
    """A window for each of SHIFTS, and a last one in which the watched class's FPR has tripled."""

    scores: np.ndarray
    labels: np.ndarray
    windows: list
    watched: int
    precision: np.ndarray
    """By window, like the rest: that of the whole population at the window's prevalence."""
    prevalence: np.ndarray
    drawn_prevalence: np.ndarray


@dataclass(frozen=True, eq=False)
class Population:
    name: str
    scores: np.ndarray
    """A column for each class. The highest is the prediction."""
    labels: np.ndarray
    reference_size: int
    window_size: int

    def trial(self, run):
        """With more than two classes, each takes its turn to be the one that is watched."""
        rng, classes = np.random.default_rng(run), self.scores.shape[1]
        watched = 1 if classes == 2 else run % classes
        before, drift = _truth(self, watched)
        order = rng.permutation(len(self.labels))
        reference, rest = np.split(order, [self.reference_size])
        own = self.labels[rest] == watched
        prevalence = before.prevalence * np.array([*SHIFTS.values(), 1])
        positives = rng.binomial(self.window_size, prevalence)
        rows = [np.r_[rest[own][:n], rest[~own][: self.window_size - n]] for n in positives]
        windows = [self.scores[some] for some in rows]
        windows[-1] = _drifted(windows[-1], self.labels[rows[-1]], watched, drift)
        after = Truth(prevalence, before.tpr, before.fpr * np.array([1] * len(SHIFTS) + [3]))
        truth = after.precision, prevalence, positives / self.window_size
        return Trial(self.scores[reference], self.labels[reference], windows, watched, *truth)


def _drifted(scores, labels, watched, drift):
    """The cases of all other classes gain `drift` in their log odds of the watched one."""
    scores = scores.copy()
    scores[labels != watched, watched] *= np.exp(drift)
    return scores / scores.sum(1, keepdims=True)


@cache
def _truth(population, watched):
    """The watched class's rates, and the drift that triples its FPR."""
    own = population.labels == watched

    def flagged(drift):
        return _drifted(population.scores, population.labels, watched, drift).argmax(1) == watched

    truth = Truth(own.mean(), flagged(0)[own].mean(), flagged(0)[~own].mean())
    return truth, brentq(lambda d: flagged(d)[~own].mean() - 3 * truth.fpr, 0, 10, xtol=1e-3)


def _population(name, scores, labels, *sizes):
    scores = (np.c_[1 - scores, scores] if scores.ndim == 1 else scores).clip(_TINY)
    return Population(name, scores / scores.sum(1, keepdims=True), labels.astype(int), *sizes)


def populations(data):
    for truth, sizes in (
        (Truth(0.2, 0.6, 0.05), (20_000, 5000)),
        (Truth(0.01, 0.6, 0.002), (50_000, 20_000)),
    ):
        labels, scores = truth.draw(np.random.default_rng(0), 500_000)
        yield _population(f"simulated, prevalence {truth.prevalence}", scores, labels, *sizes)
    if data:
        bank = read_csv(data / "bank_marketing.csv.gz")
        scores, labels = (bank[name].to_numpy() for name in ("score", "label"))
        yield _population("Bank Marketing", scores, labels, 16_000, 5000)
        letter = read_csv(data / "letter.csv.gz")
        names, labels = np.unique(letter["label"].to_pylist(), return_inverse=True)
        scores = np.column_stack([letter[f"p_{name}"].to_numpy() for name in names])
        yield _population("Letter Recognition", scores, labels, 9000, 2000)
