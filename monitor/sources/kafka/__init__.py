"""Events from Kafka: client → reader → batches → source."""

from monitor.sources.kafka.source import KafkaSource

__all__ = ["KafkaSource"]
