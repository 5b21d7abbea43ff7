"""Small, lasting codes for the names on the stream, so that columns hold only numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.config import Config, ModelConfig
from monitor.events import NO_LABEL
from monitor.labels import canonical

OTHER = "(other)"
"""The segment value that stands for all those past the limit."""
MAX_SEGMENTS = 60_000


class Catalog:
    """Codes are only ever added, so stored rows keep their meaning across config edits."""

    def __init__(self, config: Config, stored: dict[str, Any] | None = None) -> None:
        self.config = config
        stored = stored or {"models": [], "labels": [""], "segments": [("", "")]}
        self.models: list[str] = list(stored["models"])
        self.labels: list[str] = list(stored["labels"])
        self.segments: list[tuple[str, str]] = [(f, v) for f, v in stored["segments"]]

        settings = [config.defaults, *config.models.values()]
        self.segment_width = max(len(model.segments) for model in settings)
        self.models += [name for name in config.models if name not in self.models]
        spelled = {canonical(name) for model in settings for name in model.classes}
        self.labels += sorted(spelled - set(self.labels))

        self.label_codes = {label: code for code, label in enumerate(self.labels) if code}
        self._model_codes = {name: code for code, name in enumerate(self.models)}
        self._segment_codes: dict[str, dict[str, int]] = {}
        for code, (field, value) in enumerate(self.segments):
            self._segment_codes.setdefault(field, {})[value] = code

        capacity = max(config.limits.models, len(self.models))
        self.class_of: NDArray[np.int16] = np.tile(self._classes(config.defaults), (capacity, 1))
        """The class index, or NO_LABEL, by model code and label code."""
        self.horizon = np.full(capacity, config.defaults.horizon or 0, np.int64)
        """By model code; 0 where none is set."""
        for name, model in config.models.items():
            self.class_of[self._model_codes[name]] = self._classes(model)
            self.horizon[self._model_codes[name]] = model.horizon or 0

    def model_code(self, name: str) -> int | None:
        """None once `limits.models` are known."""
        if name not in self._model_codes and len(self.models) < len(self.horizon):
            self._model_codes[name] = len(self.models)
            self.models.append(name)
        return self._model_codes.get(name)

    def segment_code(self, field: str, value: str) -> int:
        """The code of OTHER once the field has `limits.segment_values`."""
        codes = self._segment_codes.setdefault(field, {})
        if value not in codes and (
            len(codes) >= self.config.limits.segment_values or len(self.segments) >= MAX_SEGMENTS
        ):
            value = OTHER
        if value not in codes:
            codes[value] = len(self.segments)
            self.segments.append((field, value))
        return codes[value]

    def settings(self, model: int) -> ModelConfig:
        return self.config.model(self.models[model])

    def key(self, model: int) -> str:
        """Where in the config the model's settings stand."""
        name = self.models[model]
        return f"models.{name}" if name in self.config.models else "defaults"

    def dump(self) -> dict[str, Any]:
        return {"models": self.models, "labels": self.labels, "segments": self.segments}

    def _classes(self, model: ModelConfig) -> NDArray[np.int16]:
        classes = np.full(len(self.labels), NO_LABEL, np.int16)
        for index, name in enumerate(model.classes):
            classes[self.label_codes[canonical(name)]] = index
        return classes
