"""kafka-python's `poll()`, with nothing done to the records."""

import sys

from kafka import KafkaConsumer, TopicPartition

_, address, *topics, predictions = sys.argv[1:]
consumer = KafkaConsumer(
    bootstrap_servers=address, auto_offset_reset="earliest", max_poll_records=10_000
)
consumer.assign([TopicPartition(t, p) for t in topics for p in consumer.partitions_for_topic(t)])
print("start", flush=True)
left = 2 * int(predictions)
while left:
    left -= sum(map(len, consumer.poll(1000).values()))
print("counts []", flush=True)
consumer.close()
