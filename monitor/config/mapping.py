"""Where in an event each field is found."""

from monitor.config.values import Section


class Fields(Section):
    id: str = "id"
    model: str = "model"
    ts: str = "ts"
    prediction: str = "prediction"
    score: str = "score"
    label: str = "label"


class Topic(Section):
    topic: str
    models: tuple[str, ...] = ()
    """The models that this topic's outcomes are about. Left out: all."""
