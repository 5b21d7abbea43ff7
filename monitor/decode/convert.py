"""What events mean: from selected fields to predictions and outcomes."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from monitor.catalog import Catalog
from monitor.config.mapping import Mapping
from monitor.config.presets import Side
from monitor.decode import scores
from monitor.decode.columns import Mask
from monitor.decode.ids import hash_ids
from monitor.decode.names import BLANK, MISSING, TOO_MANY, UNKNOWN, Labels, Models
from monitor.decode.select import Selection, Selector, unwrap
from monitor.decode.timestamps import AMBIGUOUS_TIME, NO_TIME, TimeReader
from monitor.events import ANY_MODEL, NO_ID, NO_LABEL, RETRACTED, Outcomes, Predictions
from monitor.labels import is_blank

Holds = Side | Literal["either", "labelled"]
"""In `either` the fields tell the kind. `labelled` rows need neither an id nor a prediction."""
Codes = NDArray[np.intp]


class Converter:
    """Reads events by one mapping."""

    def __init__(self, catalog: Catalog, models: Models, mapping: Mapping, holds: Holds) -> None:
        self._catalog, self._models, self._holds = catalog, models, holds
        self._tied = mapping.models
        self._labels = Labels(catalog, models, mapping.labels)
        self.times = TimeReader(mapping.date_order)
        self.seen: dict[str, Counter[str]] = {}
        """Give it the keys `prediction` and `label` to have their spellings counted."""
        if holds == "outcomes":
            self.selector = Selector(mapping, (), unused=("prediction", "score", "output"))
        else:
            self.selector = Selector(mapping, models.segment_fields, unused=())

    def convert(
        self, rows: Selection, latest: int, record_times: Sequence[int] | None = None
    ) -> tuple[Predictions, Outcomes]:
        """Without `record_times` to fall back on, an event without a time gets NO_TIME."""
        ts = self._times(rows, latest, record_times)
        ids = hash_ids(rows["id"], len(rows))
        for field, seen in self.seen.items():
            self._labels.tally(rows[field], rows.live, seen)
        label = self._labels.codes(rows["label"])
        named, model = self._model(rows)
        self._labels.resolve_vectors(label, rows["label"], model)

        predictions = Predictions.empty(self._catalog.segment_width)
        is_outcome = rows.live
        if self._holds != "outcomes":
            predicted, score, is_prediction = self._predicted(rows, model, label, ids)
            is_outcome = ~is_prediction
            predictions = self._predictions(
                rows, is_prediction, ids, model, ts, predicted, score, label
            )
        outcomes = Outcomes.empty()
        if self._holds in ("outcomes", "either") and (is_outcome & rows.live).any():
            outcomes = self._outcomes(rows, is_outcome, ids, named, ts, label)
        return predictions, outcomes

    def _times(
        self, rows: Selection, latest: int, record_times: Sequence[int] | None
    ) -> NDArray[np.int64]:
        ts = self.times.read(rows["ts"])
        if rows.retracts.any() and not rows["retracted_at"].absent:
            ts = np.where(rows.retracts, self.times.read(rows["retracted_at"]), ts)
        if len(ts) and ts.min() < 0:
            undated = ts == NO_TIME
            rows.reject("ambiguous_time", "ts", ts == AMBIGUOUS_TIME)
            rows.reject("bad_time", "ts", (ts < 0) & ~undated)
            if record_times is not None and undated.any():
                ts = np.where(undated, np.asarray(record_times, np.int64)[rows.origin], ts)
                rows.reject("no_time", "ts", ts < 0)
        rows.reject("future_time", "ts", ts > latest)
        return ts

    def _model(self, rows: Selection) -> tuple[Codes, Codes]:
        """The model that each row names, or MISSING; and the one whose settings apply to it."""
        named = self._models.codes(rows["model"], rows.live)
        if not len(named) or named.min() >= 0:
            return named, named
        rows.reject("bad_model", "model", named == UNKNOWN)
        rows.reject("too_many_models", "model", named == TOO_MANY)
        return named, np.where(named < 0, self._unnamed_model(), named)

    def _unnamed_model(self) -> int:
        """Its code, or until it has one, that of a model with the same settings if there is one."""
        catalog, name = self._catalog, self._unnamed
        if name in catalog.models:
            return catalog.models.index(name)
        return min(len(catalog.models), len(catalog.horizon) - 1)

    @property
    def _unnamed(self) -> str:
        return self._tied[0] if len(self._tied) == 1 else self._catalog.config.unnamed_model

    def _predicted(
        self, rows: Selection, model: Codes, label: Codes, ids: NDArray[np.uint64]
    ) -> tuple[NDArray[np.int16], NDArray[np.float64], Mask]:
        """The predicted class and the score of each row, and whether it is a prediction at all."""
        given = self._labels.codes(rows["prediction"])
        self._labels.resolve_vectors(given, rows["prediction"], model)
        stated = (given != MISSING) & (given != BLANK)
        predicted = self._models.class_index(model, given)
        rows.reject("unknown_prediction", "prediction", stated & (predicted == NO_LABEL))
        score = self._scores(rows, model, predicted)
        if stated.all():
            return predicted, score, stated

        threshold = self._models.threshold.take(model)
        scored = ~np.isnan(score)
        derived = ~stated & scored & ~np.isnan(threshold)
        predicted = np.where(derived, score >= threshold, predicted)
        is_prediction = predicted != NO_LABEL
        if self._holds == "labelled":
            is_prediction |= scored
        unexplained = ~is_prediction
        if self._holds == "either":
            is_prediction &= ~rows.retracts
            pending = (label == BLANK) & (given == MISSING) & ~scored
            outcome = (label != MISSING) & (label != BLANK) & ((ids != NO_ID) | ~scored)
            unexplained &= ~(outcome | pending | rows.retracts)
        rows.reject("no_threshold", "score", unexplained & scored)
        rows.reject("no_prediction", "prediction", unexplained)
        return predicted, score, is_prediction

    def _scores(
        self, rows: Selection, model: Codes, predicted: NDArray[np.int16]
    ) -> NDArray[np.float64]:
        """Also fills in `predicted` where a vector says what nothing else does."""
        score, rest = rows["score"].numbers()
        bad = np.isinf(score)
        for row, value in zip(rest.tolist(), rows["score"].take(rest).tolist(), strict=True):
            if value is None:
                continue
            value = unwrap(value)
            if not isinstance(value, list | dict):
                score[row] = number = scores.number(value)
                bad[row] = number != number and not is_blank(value)
            elif vector := scores.vector(value, self._models.classes(model[row])):
                if predicted[row] == NO_LABEL:
                    predicted[row] = scores.best(vector)
                score[row] = vector[1 if len(vector) == 2 else predicted[row]]
            else:
                bad[row] = True
        if bad.any():
            rows.note("bad_score", "score", bad)
            score = np.where(bad, np.nan, score)
        return score

    def _predictions(
        self,
        rows: Selection,
        chosen: Mask,
        ids: NDArray[np.uint64],
        model: Codes,
        ts: NDArray[np.int64],
        predicted: NDArray[np.int16],
        score: NDArray[np.float64],
        label: Codes,
    ) -> Predictions:
        if self._holds != "labelled" and (anonymous := ids == NO_ID).any():
            # It could never meet its outcome, and would pass for a case that had none.
            awaits = (label == MISSING) & (self._catalog.horizon.take(model) > 0)
            rows.reject("no_id", "id", chosen & anonymous & awaits)
        own_label = self._models.class_index(model, label)
        stated = (label != MISSING) & (label != BLANK)
        rows.note("unknown_label", "label", chosen & stated & (own_label == NO_LABEL))
        if self._unnamed not in self._catalog.models:
            unnamed = chosen & rows.live & (self._models.codes(rows["model"], rows.live) == MISSING)
            if unnamed.any() and self._catalog.model_code(self._unnamed) is None:
                rows.reject("too_many_models", "model", unnamed)
        chosen = chosen & rows.live
        segments = self._models.segments(rows, model, chosen)
        every = Predictions(ids, model.astype(np.uint16), ts, predicted, score, segments, own_label)
        return every if chosen.all() else every[np.flatnonzero(chosen)]

    def _outcomes(
        self,
        rows: Selection,
        chosen: Mask,
        ids: NDArray[np.uint64],
        named: Codes,
        ts: NDArray[np.int64],
        label: Codes,
    ) -> Outcomes:
        chosen = chosen & ((label != BLANK) | rows.retracts)
        labelled = chosen & ~rows.retracts
        rows.reject("no_label", "label", labelled & (label == MISSING))
        rows.reject("no_id", "id", chosen & (ids == NO_ID))

        # Each row is about the model that it names, else about those its feed is tied to, else any.
        tied = [self._catalog.model_code(name) for name in self._tied] or [ANY_MODEL]
        targets = [np.where(named < 0, code, named) for code in tied if code is not None]
        fits, waits = [], []
        for index, target in enumerate(targets):
            anyone, model = target == ANY_MODEL, np.where(target == ANY_MODEL, 0, target)
            known = np.where(anyone, label > 0, self._models.class_index(model, label) != NO_LABEL)
            fits.append((known | rows.retracts) & ((named < 0) | (index == 0)))
            has_horizon = self._catalog.horizon.take(model) > 0
            waits.append(fits[-1] & np.where(anyone, self._models.any_horizon, has_horizon))
        rows.reject("too_many_models", "model", chosen & (not targets))
        rows.reject("unknown_label", "label", chosen & ~np.any(fits, axis=0))
        rows.reject("no_horizon", "label", chosen & ~np.any(waits, axis=0))

        code = np.where(rows.retracts, RETRACTED, label).astype(np.uint16)
        parts = [Outcomes.empty()]
        for target, wanted in zip(targets, waits, strict=True):
            every = Outcomes(ids, target.astype(np.uint16), ts, code)
            wanted &= chosen & rows.live
            parts.append(every if wanted.all() else every[np.flatnonzero(wanted)])
        return Outcomes.concat(parts[1:] or parts)
