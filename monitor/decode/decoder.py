"""The decoder of Kafka records."""

from monitor.catalog import Catalog
from monitor.config.mapping import Mapping, Topic
from monitor.config.paths import BODY
from monitor.decode.bodies import BodyParser
from monitor.decode.columns import text_of
from monitor.decode.convert import Holds
from monitor.decode.feed import Feed
from monitor.decode.names import Models
from monitor.decode.records import Records
from monitor.decode.registry import Unframer
from monitor.decode.rejects import Rejection, Rejects
from monitor.decode.tables import RecordTable
from monitor.events import Batch
from monitor.times import MINUTE


class Decoder:
    def __init__(self, catalog: Catalog, *, log_rejects: bool = True) -> None:
        self._catalog = catalog
        self._models = Models(catalog)
        self._log_every = MINUTE if log_rejects else None
        registry = catalog.config.registry
        self._unframer = Unframer(registry) if registry else None
        self._feeds: dict[str, tuple[Feed, BodyParser]] = {}

    def needs_envelope(self, topic: str) -> bool:
        """Whether the topic's records must come with their keys and headers."""
        return bool(self._unframer) or self._feed(topic)[0].needs_envelope

    def decode(self, records: Records, now: int) -> Batch:
        """`now` is the wall clock. A bad event is counted in `Batch.rejects`, never raised."""
        feed, table = self._open(records)
        feed.rejects.now = now
        before = feed.rejects.counts.copy()
        latest = now + self._catalog.config.grace
        predictions, outcomes = feed.read(table, table.unread, latest, records.timestamps)
        return Batch(records.topic, predictions, outcomes, feed.rejects.counts - before)

    def examples(self, topic: str) -> dict[str, Rejection]:
        """A rejected event of the topic for each reason so far."""
        return self._feed(topic)[0].rejects.examples

    def raw_ids(self, records: Records) -> list[str]:
        """The ids as they are compared, to show why predictions and outcomes do not meet."""
        feed, table = self._open(records)
        return [
            text_of(value)
            for rows in feed.select(table, table.unread)
            for value, live in zip(rows["id"].tolist(), rows.live, strict=True)
            if live and text_of(value)
        ]

    def _open(self, records: Records) -> tuple[Feed, RecordTable]:
        feed, parser = self._feed(records.topic)
        max_bytes = self._catalog.config.limits.event_bytes
        return feed, RecordTable(records, parser, max_bytes, self._unframer)

    def _feed(self, topic: str) -> tuple[Feed, BodyParser]:
        if topic not in self._feeds:
            rejects = Rejects(self._log_every)
            feed = Feed(self._catalog, self._models, self._mappings(topic), rejects)
            parser = BodyParser(path[1:] for path in feed.paths if path[0] == BODY)
            self._feeds[topic] = feed, parser
        return self._feeds[topic]

    def _mappings(self, topic: str) -> dict[Holds, Mapping]:
        config = self._catalog.config
        mappings: dict[Holds, Mapping] = {}
        for side in ("predictions", "outcomes"):
            for entry in getattr(config.kafka, side):
                if entry.topic == topic:
                    mappings[side] = entry.resolved(side, config.fields)
        return mappings or {"either": Topic(topic=topic).resolved("predictions", config.fields)}
