"""The few requests that the monitor makes of Kafka, over kafka-python's connections.

`KafkaConsumer` makes an object of every record, and keeps to itself what the clock needs: where a
partition ended when it was fetched, and whether a topic is still the same topic. So this module
uses the layer beneath it, which is not public API. Nothing else does.

Everything runs on the caller's thread, inside `wait`.
"""

import random
import socket
import ssl
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any
from uuid import UUID

from kafka import errors
from kafka.future import Future
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector
from kafka.protocol.consumer import FetchRequest, ListOffsetsRequest, OffsetCommitRequest
from kafka.protocol.metadata import FindCoordinatorRequest, MetadataRequest

from monitor.config.kafka import KafkaConfig
from monitor.errors import InputError

_MB = 2**20
_DEFAULTS: dict[str, Any] = {
    "client_id": "precision-monitor",
    "request_timeout_ms": 30_000,
    "fetch_max_bytes": 8 * _MB,
    "max_partition_fetch_bytes": 2 * _MB,
}
_READ_COMMITTED = 1
_EARLIEST = -2
_NO_EPOCH = -1


@dataclass
class Cursor:
    """Where one partition is read from."""

    topic: str
    partition: int
    topic_id: str | None
    """Tells a topic from an earlier one of the same name. Brokers before 2.8 have none."""
    offset: int = 0
    epoch: int = _NO_EPOCH
    """The leader epoch of the last batch read, by which a broker notices that our logs differ."""
    leader: int = -1


@dataclass(frozen=True)
class TopicLayout:
    error: type[Exception] | None
    id: str | None
    leaders: dict[int, int]
    """By partition; −1 where there is none."""


@dataclass(frozen=True)
class Fetched:
    cursor: Cursor
    error: type[Exception] | None
    data: bytes
    """Record batches, of which the last may be cut short."""
    aborted: list[tuple[int, int]]
    """The first offset and the producer of each aborted transaction in `data`."""
    stable_end: int
    """Where the first open transaction starts, or else `end`."""
    end: int
    diverged_at: int | None
    """Set if the broker's log no longer holds what was read past this offset."""


def connection_options(config: KafkaConfig) -> dict[str, Any]:
    """Keyword arguments for kafka-python. They hold secrets."""
    options = _DEFAULTS | config.client_options()
    if "SSL" in options.get("security_protocol", ""):
        options["ssl_context"] = _tls_context(options)
    return options


class _Connections(KafkaConnectionManager):  # type: ignore[misc]
    """Reads its sockets in large pieces, and keeps what a broker says just before it hangs up.

    kafka-python reads 4 KB at a time, and drops those last words, which are why a login failed.
    """

    async def _build_transport(self, node: Any, timeout_at: float | None = None) -> Any:
        transport = await super()._build_transport(node, timeout_at)
        transport._sock_recv = partial(_receive, transport._sock)
        return transport


def _receive(connection: socket.socket) -> tuple[bytes, Exception | None]:
    pieces, failure = [], None
    try:
        while piece := connection.recv(_MB // 8):
            pieces.append(piece)
        failure = "the broker hung up"
    except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
        pass
    except OSError as error:
        failure = str(error)
    # A closed socket stays readable, so after the last words the failure comes up again.
    if failure and not pieces:
        return b"", errors.KafkaConnectionError(failure)
    return b"".join(pieces), None


class Client:
    def __init__(self, config: KafkaConfig, known: Sequence[str] = ()) -> None:
        """`known` are further addresses to start from."""
        self._group = config.group_id
        self._options = options = connection_options(config)
        self._net = NetworkSelector()
        self._manager = _Connections(
            self._net,
            bootstrap_servers=",".join([config.bootstrap_servers, *known]),
            # A broker always sends one whole batch, however far it is over the limit.
            receive_message_max_bytes=options["fetch_max_bytes"] + 128 * _MB,
            **options,
        )

    @property
    def addresses(self) -> list[str]:
        """Of the brokers in the last layout."""
        brokers = self._manager.cluster.brokers()
        return [f"[{b.host}]:{b.port}" if ":" in b.host else f"{b.host}:{b.port}" for b in brokers]

    def start(self, coroutine: Callable[..., Any], *arguments: Any) -> Future:
        return self._manager.call_soon(coroutine, *arguments)

    def wait(self, future: Future, timeout: int) -> bool:
        """Moves all that was started along, until `future` is done or the time is up."""
        self._net.poll(timeout_ms=timeout, future=future)
        return bool(future.is_done)

    def close(self) -> None:
        self._manager.close()
        self._net.close()

    async def layout(self, topics: Iterable[str]) -> dict[str, TopicLayout]:
        request = MetadataRequest(
            topics=[MetadataRequest.MetadataRequestTopic(name=topic) for topic in topics],
            allow_auto_topic_creation=False,
        )
        response = await self._ask(self._any_broker(), request)
        self._manager.cluster.update_metadata(response)
        return {
            topic.name: TopicLayout(
                _error(topic.error_code),
                str(topic.topic_id) if topic.topic_id else None,
                {part.partition_index: part.leader_id for part in topic.partitions},
            )
            for topic in response.topics
        }

    async def fetch(self, cursors: Sequence[Cursor], wait: int) -> list[Fetched]:
        """Earlier cursors are served first. A broker with little to send waits `wait` for more."""
        by_leader = _group(cursors, lambda cursor: cursor.leader)
        asked = [self.start(self._fetch, node, own, wait) for node, own in by_leader.items()]
        fetched = []
        for answer in asked:
            fetched += await answer
        return fetched

    async def earliest(self, cursor: Cursor) -> int:
        topic = ListOffsetsRequest.ListOffsetsTopic
        wanted = topic.ListOffsetsPartition(partition_index=cursor.partition, timestamp=_EARLIEST)
        request = ListOffsetsRequest(
            replica_id=-1, topics=[topic(name=cursor.topic, partitions=[wanted])], min_version=1
        )
        answer = (await self._ask(cursor.leader, request)).topics[0].partitions[0]
        _check(answer.error_code)
        return int(answer.offset)

    async def commit(self, offsets: dict[tuple[str, int], int]) -> None:
        """Commits to the group without joining it."""
        find = FindCoordinatorRequest(key=self._group, key_type=0, max_version=3)
        coordinator = await self._ask(self._any_broker(), find)
        _check(coordinator.error_code)
        topic = OffsetCommitRequest.OffsetCommitRequestTopic
        topics = [
            topic(
                name=name,
                partitions=[
                    topic.OffsetCommitRequestPartition(
                        partition_index=key[1], committed_offset=offsets[key], committed_metadata=""
                    )
                    for key in keys
                ],
            )
            for name, keys in _group(offsets, lambda key: key[0]).items()
        ]
        request = OffsetCommitRequest(
            group_id=self._group, generation_id_or_member_epoch=-1, topics=topics, max_version=8
        )
        for answer in (await self._ask(coordinator.node_id, request)).topics:
            for partition in answer.partitions:
                _check(partition.error_code)

    async def _fetch(self, node: int, cursors: list[Cursor], wait: int) -> list[Fetched]:
        topic = FetchRequest.FetchTopic
        # A topic may be named more than once, which keeps the cursors in their order.
        topics = [
            topic(
                topic=name,
                topic_id=UUID(topic_id) if topic_id else None,
                partitions=[
                    topic.FetchPartition(
                        partition=cursor.partition,
                        fetch_offset=cursor.offset,
                        last_fetched_epoch=cursor.epoch,
                        partition_max_bytes=self._options["max_partition_fetch_bytes"],
                    )
                    for cursor in run
                ],
            )
            for (name, topic_id), run in groupby(cursors, lambda c: (c.topic, c.topic_id))
        ]
        request = FetchRequest(
            max_wait_ms=wait,
            min_bytes=_MB,
            max_bytes=self._options["fetch_max_bytes"],
            isolation_level=_READ_COMMITTED,
            topics=topics,
            min_version=4,
            # From version 13 a fetch goes by topic id, so it cannot stray into a recreated topic.
            max_version=13 if all(cursor.topic_id for cursor in cursors) else 12,
        )
        response = await self._ask(node, request)
        _check(response.error_code or 0)
        by_id = response.API_VERSION >= 13
        own = {(c.topic_id if by_id else c.topic, c.partition): c for c in cursors}
        return [
            _fetched(own[str(answer.topic_id) if by_id else answer.topic, p.partition_index], p)
            for answer in response.responses
            for p in answer.partitions
        ]

    def _any_broker(self) -> Any:
        cluster = self._manager.cluster
        return random.choice(cluster.brokers() or cluster.bootstrap_brokers()).node_id

    async def _ask(self, node: Any, request: Any) -> Any:
        # Connecting by hand keeps the reason for a failure, which `bootstrap` only logs. The
        # timeout covers the TLS handshake, which has none of its own.
        connection = self._manager.get_connection(node, refresh_metadata_on_err=False)
        if not connection.connected:
            timeout = min(self._options["request_timeout_ms"], 10_000)
            await self._manager.wait_for(connection.init_future, timeout)
        while connection.connected and connection.paused:  # by a quota
            await self._net.sleep(0.05)
        return await connection.send_request(request)


def _fetched(cursor: Cursor, answer: Any) -> Fetched:
    diverged = answer.diverging_epoch
    return Fetched(
        cursor,
        _error(answer.error_code),
        answer.records or b"",
        [(txn.first_offset, txn.producer_id) for txn in answer.aborted_transactions or ()],
        answer.last_stable_offset,
        answer.high_watermark,
        diverged.end_offset if diverged and diverged.end_offset >= 0 else None,
    )


def _tls_context(options: dict[str, Any]) -> ssl.SSLContext:
    """Made here so that a wrong file is named at once, instead of failing every connection."""
    try:
        context = ssl.create_default_context(cafile=options.get("ssl_cafile"))
    except ssl.SSLError:
        raise InputError("kafka.options.ssl_cafile: holds no PEM certificate") from None
    context.check_hostname = options.get("ssl_check_hostname", True)
    if "ssl_certfile" in options:
        try:
            # Without a password OpenSSL would wait for one on the terminal.
            password = options.get("ssl_password", "")
            context.load_cert_chain(options["ssl_certfile"], options.get("ssl_keyfile"), password)
        except ssl.SSLError:
            raise InputError(
                "kafka.options.ssl_certfile: must be PEM and match `ssl_keyfile` and `ssl_password`"
            ) from None
    return context


def _group(items: Iterable[Any], key: Callable[[Any], Any]) -> dict[Any, list[Any]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _error(code: int) -> type[Exception] | None:
    return errors.for_code(code) if code else None


def _check(code: int) -> None:
    if error := _error(code):
        raise error()
