"""Models, classes and segments: from their names in a column to their codes in the catalog."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.catalog import OTHER, Catalog
from monitor.decode import scores
from monitor.decode.columns import ABSENT, Column, Mask, text_of
from monitor.decode.select import Selection, unwrap
from monitor.events import NO_SEGMENT
from monitor.labels import canonical, is_blank

MAX_NAME = 200
# What a row may have in place of a code.
MISSING, BLANK, UNKNOWN, VECTOR, TOO_MANY = -1, -2, -3, -4, -5
_REMEMBERED = 65_536


class Memo(dict[Any, int]):
    """Remembers the code of each scalar, so that a batch costs a look-up per distinct value."""

    def __init__(self, code_of: Callable[[Any], int]) -> None:
        self._code_of = code_of

    def __missing__(self, value: Any) -> int:
        code = self._code_of(value)
        small = not isinstance(value, str | bytes) or len(value) <= MAX_NAME
        if small and len(self) < _REMEMBERED:
            self[value] = code
        return code

    def codes(self, column: Column, wanted: Mask | None = None) -> NDArray[np.intp]:
        """Values that only unwanted rows hold are not looked up, so they use up no code."""
        index, values = column.categories()
        if wanted is not None and not wanted.all():
            used = np.bincount(index[wanted], minlength=len(values)).tolist()
            values = [value if n else ABSENT for value, n in zip(values, used, strict=True)]
        try:
            codes = list(map(self.__getitem__, values))
        except TypeError:
            codes = [self._code_of(v) if isinstance(v, list | dict) else self[v] for v in values]
        return np.array(codes, np.intp).take(index)


def _name(value: Any) -> str:
    # Broken Unicode would fail later, in a file or a page.
    return text_of(unwrap(value)).strip().encode(errors="backslashreplace").decode()


class Models:
    """Each model's settings as arrays by model code, and the codes of names."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        config = catalog.config
        settings = [config.defaults, *config.models.values()]
        self._kind = np.zeros(len(catalog.horizon), np.intp)
        for index, name in enumerate(config.models, 1):
            self._kind[catalog.model_code(name)] = index
        self._classes = [[canonical(name) for name in model.classes] for model in settings]
        self.threshold = np.array([model.threshold for model in settings], float)[self._kind]
        self.any_horizon = any(model.horizon for model in settings)
        self.known_labels = {name for classes in self._classes for name in classes}
        self.codes = Memo(self._code).codes

        self.segment_fields = list(dict.fromkeys(f for model in settings for f in model.segments))
        self._segments = {
            field: (
                np.array([[*m.segments, field].index(field) for m in settings])[self._kind],
                np.array([field in m.segments for m in settings])[self._kind],
                Memo(lambda value, field=field: self._segment_code(field, value)),  # type: ignore[misc]
            )
            for field in self.segment_fields
        }

    def classes(self, model: int) -> list[str]:
        return self._classes[int(self._kind[model])]

    def class_index(self, model: NDArray[np.intp], label: NDArray[np.intp]) -> NDArray[np.int16]:
        """NO_LABEL where the label is no code, or not one of the model's classes."""
        table = self._catalog.class_of
        return table.take(model * table.shape[1] + np.maximum(label, 0))

    def segments(
        self, rows: Selection, model: NDArray[np.intp], wanted: Mask
    ) -> NDArray[np.uint16]:
        segments = np.full((len(rows), self._catalog.segment_width), NO_SEGMENT, np.uint16)
        for field, (place, has, memo) in self._segments.items():
            here = wanted & has.take(model)
            if not here.any():
                continue
            codes = memo.codes(rows[f"segments.{field}"], here)
            rows.note("segment_overflow", f"segments.{field}", here & (codes < 0))
            for column in set(place[has].tolist()):
                chosen = here & (place == column).take(model)
                np.copyto(segments[:, column], np.abs(codes), "unsafe", where=chosen)
        return segments

    def _code(self, value: Any) -> int:
        name = _name(value)
        if len(name) > MAX_NAME or (not name and isinstance(value, list | dict)):
            return UNKNOWN
        if not name:
            return MISSING
        code = self._catalog.model_code(name)
        return TOO_MANY if code is None else code

    def _segment_code(self, field: str, value: Any) -> int:
        """Negative where the value is counted under OTHER."""
        if not (name := _name(value)):
            return NO_SEGMENT
        code = self._catalog.segment_code(field, name if len(name) <= MAX_NAME else OTHER)
        return -code if self._catalog.segments[code][1] == OTHER else code


class Labels:
    def __init__(self, catalog: Catalog, models: Models, renames: dict[str, str]) -> None:
        self._catalog, self._models, self._renames = catalog, models, renames
        self.codes = Memo(self._code).codes

    def resolve_vectors(
        self, codes: NDArray[np.intp], column: Column, model: NDArray[np.intp]
    ) -> None:
        """Gives each one-hot or score vector the code of its highest class."""
        if not len(rows := np.flatnonzero(codes == VECTOR)):
            return
        for row, value in zip(rows.tolist(), column.take(rows).tolist(), strict=True):
            classes = self._models.classes(model[row])
            vector = scores.vector(unwrap(value), classes)
            if vector and vector.count(max(vector)) == 1:
                codes[row] = self._catalog.label_codes[classes[scores.best(vector)]]
            else:
                codes[row] = UNKNOWN

    def tally(self, column: Column, wanted: Mask, seen: Counter[str]) -> None:
        """Counts the spellings in use, to infer classes from."""
        index, values = column.categories()
        counts = np.bincount(index[wanted], minlength=len(values)).tolist()
        for value, count in zip(values, counts, strict=True):
            name = _name(value)[:MAX_NAME]
            if count and not is_blank(name) and (name in seen or len(seen) < _REMEMBERED):
                seen[name] += count

    def _code(self, value: Any) -> int:
        if value is ABSENT:
            return MISSING
        if isinstance(value := unwrap(value), list | dict):
            return VECTOR
        label = canonical(value)
        label = self._renames.get(label, label)
        if label in self._models.known_labels:
            return self._catalog.label_codes[label]
        return BLANK if is_blank(label) else UNKNOWN
