"""Models, classes and segments: from their names in a column to their codes in the catalog."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.catalog import OTHER, Catalog
from monitor.decode import scores
from monitor.decode.columns import ABSENT, Categories, Mask, indexes, text_of
from monitor.decode.select import Selection, unwrap
from monitor.events import NO_LABEL, NO_SEGMENT
from monitor.labels import canonical, is_blank

Codes = NDArray[np.intp]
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

    def codes(self, categories: Categories, wanted: Mask | None = None) -> Codes:
        """Values that only unwanted rows hold are not looked up, so they use up no code."""
        index, values = categories
        if wanted is not None and not wanted.all() and self._has_news(values):
            used = np.bincount(index[wanted], minlength=len(values)).tolist()
            values = [value if n else ABSENT for value, n in zip(values, used, strict=True)]
        try:
            codes = list(map(self.__getitem__, values))
        except TypeError:
            codes = [self._code_of(v) if isinstance(v, list | dict) else self[v] for v in values]
        if len(codes) == 1:
            return np.full(len(index), codes[0], np.intp)
        return indexes(codes).take(index)

    def _has_news(self, values: list[Any]) -> bool:
        return any(isinstance(value, list | dict) or value not in self for value in values)


def _name(value: Any) -> str:
    # Broken Unicode would fail later, in a file or a page.
    return text_of(unwrap(value)).strip().encode(errors="backslashreplace").decode()


class Models:
    """Settings as arrays by *profile*: 0 for the defaults, then one for each configured model.

    An event is judged by its model's profile. Only if it is good does that model get a code.
    """

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        settings = [catalog.config.defaults, *catalog.config.models.values()]
        self._profiles = {name: index for index, name in enumerate(catalog.config.models, 1)}
        self.classes = [[canonical(name) for name in model.classes] for model in settings]
        self.class_count = np.array([len(model.classes) for model in settings])
        self.threshold = np.array([model.threshold for model in settings], float)
        self.has_horizon = np.array([bool(model.horizon) for model in settings])
        self._class_of = np.full((len(settings), len(catalog.labels)), NO_LABEL, np.int16)
        for row, classes in zip(self._class_of, self.classes, strict=True):
            row[[catalog.label_codes[name] for name in classes]] = range(len(classes))
        self.profiles = Memo(self.profile).codes
        self.codes = Memo(self.code).codes

        self.segment_fields = list(dict.fromkeys(f for model in settings for f in model.segments))
        self._segments = {
            field: (
                np.array(
                    [m.segments.index(field) if field in m.segments else -1 for m in settings]
                ),
                Memo(partial(self._segment_code, field)),
            )
            for field in self.segment_fields
        }

    def profile(self, value: Any) -> int:
        name = _name(value)
        if len(name) > MAX_NAME or (not name and isinstance(value, list | dict)):
            return UNKNOWN
        return self._profiles.get(name, 0) if name else MISSING

    def code(self, value: Any) -> int:
        if not (name := _name(value)):
            return MISSING
        code = self._catalog.model_code(name)
        return TOO_MANY if code is None else code

    def class_index(self, profile: Codes, label: Codes) -> NDArray[np.int16]:
        """NO_LABEL where the label is no code, or not one of the model's classes."""
        cells = profile * self._class_of.shape[1] + np.maximum(label, 0)
        return np.asarray(self._class_of.take(cells))

    def segments(self, rows: Selection, profile: Codes, wanted: Mask) -> NDArray[np.uint16]:
        segments = np.full((len(rows), self._catalog.segment_width), NO_SEGMENT, np.uint16)
        for field, (places, memo) in self._segments.items():
            place = places.take(profile)
            if not (here := wanted & (place >= 0)).any():
                continue
            codes = memo.codes(rows.categories(f"segments.{field}"), here)
            rows.note("segment_overflow", f"segments.{field}", here & (codes < 0))
            for column in set(places.tolist()) - {-1}:
                np.copyto(segments[:, column], np.abs(codes), "unsafe", where=place == column)
        return segments

    def _segment_code(self, field: str, value: Any) -> int:
        """Negative where the value is counted under OTHER."""
        if not (name := _name(value)):
            return NO_SEGMENT
        code = self._catalog.segment_code(field, name if len(name) <= MAX_NAME else OTHER)
        return -code if self._catalog.segments[code][1] == OTHER else code


class Labels:
    def __init__(self, catalog: Catalog, models: Models, renames: dict[str, str]) -> None:
        self._models, self._renames = models, renames
        self._known = {name: catalog.label_codes[name] for c in models.classes for name in c}
        self.codes = Memo(self._code).codes

    def resolve_vectors(self, codes: Codes, rows: Selection, profile: Codes) -> None:
        """Gives each one-hot label the code of its class."""
        vectors = np.flatnonzero(codes == VECTOR)
        for row, value in zip(vectors.tolist(), rows["label"].take(vectors).tolist(), strict=True):
            classes = self._models.classes[profile[row]]
            vector = scores.vector(unwrap(value), classes) or []
            one_hot = sorted(vector) == [0] * (len(classes) - 1) + [1]
            codes[row] = self._known[classes[vector.index(1)]] if one_hot else UNKNOWN

    def _code(self, value: Any) -> int:
        if value is ABSENT:
            return MISSING
        if isinstance(value := unwrap(value), list | dict):
            return VECTOR
        label = canonical(value)
        label = self._renames.get(label, label)
        return self._known.get(label, BLANK if is_blank(label) else UNKNOWN)


def tally(categories: Categories, wanted: Mask, seen: Counter[str]) -> None:
    """Counts the spellings in use, to infer classes from."""
    index, values = categories
    counts = np.bincount(index[wanted], minlength=len(values)).tolist()
    for value, count in zip(values, counts, strict=True):
        name = _name(value)[:MAX_NAME]
        if count and not is_blank(name) and (name in seen or len(seen) < _REMEMBERED):
            seen[name] += count
