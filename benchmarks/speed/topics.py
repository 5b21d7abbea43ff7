"""A stream on a broker, as two topics."""

from dataclasses import dataclass

from benchmarks.speed.stream import Stream, uuids


@dataclass(frozen=True)
class Topics:
    address: str
    predictions: str
    outcomes: str
    stream: Stream


def fill(broker, stream):
    """Records are keyed by id and stamped with their event's time.

    The monitor needs neither. They spare Kafka Streams and Quix Streams a repartition.
    """
    names = [broker.topic(side, stream.partitions) for side in ("predictions", "outcomes")]
    producer = broker.producer(
        partitioner="murmur2_random",
        linger_ms=500,
        batch_size=65_536,
        batch_num_messages=stream.records_per_batch,
        queue_buffering_max_messages=1_000_000,
        max_in_flight=1000,
        retries=0,
        acks=1,
    )
    for made, due in stream.chunks():
        for topic, cases, values, times in (
            (names[0], made, stream.predictions_json(made), made.ts),
            (names[1], due, stream.outcomes_json(due), due.outcome_ts),
        ):
            for key, value, ts in zip(uuids(cases), values, times.tolist(), strict=True):
                producer.produce(topic, value, key, timestamp=ts)
        while len(producer) > 100_000:
            producer.poll(0.01)
    assert producer.flush(600) == 0
    return Topics(broker.address, *names, stream)


def drop(broker, topics):
    broker.delete_topic(topics.predictions)
    broker.delete_topic(topics.outcomes)
