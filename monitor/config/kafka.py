"""How to reach Kafka, and what to read there."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from monitor.config.mapping import Topic
from monitor.config.values import Section

NamedTopic = Annotated[
    Topic,
    BeforeValidator(
        lambda value: {"topic": value} if isinstance(value, str) else value,
        json_schema_input_type=str | Topic,
    ),
]


class KafkaConfig(Section):
    bootstrap_servers: str = "localhost:9092"
    group_id: str = "precision-monitor"
    predictions: tuple[NamedTopic, ...] = (Topic(topic="predictions"),)
    outcomes: tuple[NamedTopic, ...] = (Topic(topic="outcomes"),)
    options: dict[str, Any] = {}  # noqa: RUF012
    """Handed to kafka-python."""
