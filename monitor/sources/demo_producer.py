"""Sends the demo's stream through a Kafka broker."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager

from kafka import KafkaAdminClient, KafkaProducer
from kafka.errors import KafkaError

from monitor.errors import MonitorError
from monitor.sources.demo import HISTORY, OUTCOMES, PREDICTIONS, DemoStream
from monitor.sources.source import wall_clock


@contextmanager
def producing(address: str) -> Iterator[None]:
    """Sends the history, then goes on with live events for as long as the block runs."""
    now, stop = wall_clock(), threading.Event()
    try:
        with closing(KafkaAdminClient(bootstrap_servers=address)) as admin:
            missing = {PREDICTIONS, OUTCOMES} - set(admin.list_topics())
            if missing:
                admin.create_topics({topic: {"num_partitions": 2} for topic in missing})
        producer = KafkaProducer(bootstrap_servers=address, batch_size=262_144, linger_ms=50)
        # Topics from an earlier demo have their history, and need new ids.
        stream = DemoStream(now - HISTORY, now) if missing else DemoStream(now, now, seed=now)

        def catch_up() -> None:
            for topic, values in stream.until(wall_clock()):
                for value in values:
                    producer.send(topic, value)
            producer.flush(timeout=60)

        catch_up()
    except KafkaError as error:
        raise MonitorError(f"cannot send the demo's stream to {address}: {error!r}") from None

    def go_on() -> None:
        while not stop.wait(0.5):
            catch_up()

    thread = threading.Thread(target=go_on, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(2)
        producer.close(timeout=2)
