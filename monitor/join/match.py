"""Finds the outcome that counts for each prediction."""

from dataclasses import dataclass

import numpy as np

from monitor.catalog import Catalog
from monitor.events import ANY_MODEL, NO_LABEL, RETRACTED, Cases
from monitor.join.facts import REUSED, Index, Mask, Rows, Times, order_by, spans
from monitor.join.repeats import model_keys
from monitor.join.terms import Terms

# An answer is an outcome's delay above its class, so the greatest is the one that counts.
_CLASS_BITS = 10
UNANSWERED = np.iinfo(np.int64).min
_CASE_FIELDS = ("model", "ts", "predicted", "band", "segments")


@dataclass(frozen=True)
class Pairs:
    """Each prediction beside each outcome that is about its id and model."""

    prediction: Index
    outcome: Index
    answer: Times
    known: Mask
    """The label is one of the model's classes, or a retraction."""
    timely: Mask
    """The outcome is dated within the prediction's horizon."""

    def answers(self, predictions: int, chosen: Mask) -> Times:
        best = np.full(predictions, UNANSWERED)
        np.maximum.at(best, self.prediction, np.where(chosen, self.answer, UNANSWERED))
        return best

    def outcomes(self, outcomes: int, chosen: Mask) -> Mask:
        """Which outcomes are in a chosen pair."""
        found = np.zeros(outcomes, np.bool_)
        found[self.outcome[chosen]] = True
        return found

    def usable(self, predictions: Rows, status: np.ndarray, terms: Terms) -> Mask:
        usable = self.known & self.timely
        if (reused := status == REUSED).any():
            grace = terms.life(predictions) - terms.horizon(predictions)
            early = self.answer >> _CLASS_BITS < -grace[self.prediction]
            usable &= ~(reused[self.prediction] & early)
        return usable


def pair(
    groups: Index, predictions: Rows, their: Index, outcomes: Rows, terms: Terms, catalog: Catalog
) -> Pairs:
    """`groups` and `their` number the ids of the predictions and of the outcomes alike."""
    p, o = _same_id(groups, predictions, their, outcomes, 2 * terms.longest_life)
    model, code = predictions["model"][p], outcomes["label"][o]
    delay = outcomes["ts"][o] - predictions["ts"][p]
    label = catalog.class_of.take(model.astype(np.intp) * catalog.class_of.shape[1] + code)
    return Pairs(
        p,
        o,
        answer(delay, label),
        known=(label != NO_LABEL) | (code == RETRACTED),
        timely=np.abs(delay) <= terms.horizon(predictions).take(p),
    )


def answer(delay: Times | int, label: np.ndarray) -> Times:
    packed: Times = delay << _CLASS_BITS | (label - NO_LABEL).astype(np.int64)
    return packed


def cases(predictions: Rows, answers: Times, weight: Times) -> Cases:
    label = (answers & (1 << _CLASS_BITS) - 1).astype(np.int16) + NO_LABEL
    return Cases(
        **{name: predictions[name].copy() for name in _CASE_FIELDS},
        label=label,
        delay=(answers >> _CLASS_BITS) * (label != NO_LABEL),
        weight=weight,
    )


def _same_id(
    groups: Index, predictions: Rows, their: Index, outcomes: Rows, reach: int
) -> tuple[Index, Index]:
    if not (len(groups) and len(their)):
        return groups[:0], their[:0]
    counts = np.bincount(groups, minlength=their.max() + 1)
    each = counts.take(their)
    if each.sum() > 8 * (len(groups) + len(their)):
        return _crowded(groups, predictions, their, outcomes, reach)
    o, at = spans((np.cumsum(counts) - counts).take(their), each)
    p = order_by(groups, bits=32).take(at)
    model = outcomes["model"][o]
    meant = (model == ANY_MODEL) | (model == predictions["model"][p])
    return (p, o) if meant.all() else (p[meant], o[meant])


def _crowded(
    groups: Index, predictions: Rows, their: Index, outcomes: Rows, reach: int
) -> tuple[Index, Index]:
    """Where ids are shared by many models or much reused, searches by model and time as well."""
    found = []
    for keys in (model_keys(groups, predictions), groups << 16 | ANY_MODEL):
        # Complex numbers sort by their real part, then their imaginary one.
        places = keys + 1j * predictions["ts"]
        order = np.argsort(places)
        wanted = model_keys(their, outcomes) + 1j * outcomes["ts"]
        starts = np.searchsorted(places[order], wanted - 1j * reach)
        ends = np.searchsorted(places[order], wanted + 1j * reach, side="right")
        o, at = spans(starts, ends - starts)
        found.append((order[at], o))
    p, o = np.concatenate(found, axis=1)
    return p, o
