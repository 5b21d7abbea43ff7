"""Matching the fields that config asks for to the names that a file has."""

import logging
import re
from collections.abc import Iterable, Sequence

from monitor.config import ModelConfig
from monitor.config.mapping import Mapping, alternatives
from monitor.config.paths import anchor

log = logging.getLogger(__name__)

_USUAL = {
    "ts": ("timestamp", "eventtime", "datetime", "time", "createdat", "date"),
    "prediction": ("predicted", "predictedlabel", "predictedclass", "ypred", "pred"),
    "label": ("ytrue", "truelabel", "actual", "groundtruth", "truth"),
    "score": ("probability", "proba", "yscore", "yprob"),
}


def fold(name: str) -> str:
    """
    >>> fold("Event Time"), fold("event_time")
    ('eventtime', 'eventtime')
    """
    return re.sub(r"[\W_]+", "", name).casefold()


def header_words(mappings: Iterable[Mapping]) -> set[str]:
    """Folded names of which a header has at least one."""
    words = {name for field in ("prediction", "label", "score") for name in _USUAL[field]}
    for mapping in mappings:
        fields = mapping.fields
        label = fields.label if isinstance(fields.label, str) else fields.id
        for source in (fields.prediction, label, fields.score, fields.output):
            for text in alternatives(source) if isinstance(source, str) else ():
                for path in anchor(text, mapping.within):
                    words |= {fold(str(path[1:2])), fold(str(path[1:]))}
    return words - {""}


def fit(mapping: Mapping, models: Sequence[ModelConfig], columns: list[str], file: str) -> Mapping:
    """The mapping with each plain name spelled as in the file. A field that config leaves at its
    default, and that the file lacks, may go by another usual name."""
    if mapping.within:
        return mapping
    spelled = {
        fold(name): name for name in reversed(columns) if '"' not in name and "|" not in name
    }

    def respell(source: object, others: Iterable[str] = ()) -> object:
        if not isinstance(source, str) or source in columns or source.startswith("$"):
            return source
        if fold(source) and fold(source) in spelled:
            return _path(spelled[fold(source)])
        for other in others:
            if other in spelled:
                log.warning("%s has no `%s`; reading %r in its place", file, source, spelled[other])
                return _path(spelled[other])
        return source

    fields = mapping.fields
    update = {
        name: respell(source, () if name in fields.model_fields_set else _USUAL.get(name, ()))
        for name, source in fields
    }
    for kind in ("segments", "context"):
        names = (name for model in models for name in getattr(model, kind))
        update[kind] = {name: respell(getattr(fields, kind).get(name, name)) for name in names}
    where = {respell(path): values for path, values in mapping.where.items()}
    return mapping.model_copy(update={"fields": fields.model_copy(update=update), "where": where})


def _path(name: str) -> str:
    return name if name.isidentifier() else f'["{name}"]'
