"""A lasting session with one broker. A message is acknowledged only once it is in the spool."""

import zlib
from collections.abc import Sequence
from contextlib import suppress

import structlog
from paho.mqtt.client import MQTTMessage

from app.gateway import metrics
from app.gateway.mqtt.arrivals import Arrivals
from app.gateway.mqtt.connection import Connection, topic_of
from app.gateway.mqtt.settings import MqttSettings
from app.gateway.mqtt.stamps import Arrival
from app.gateway.parts import Link
from app.gateway.spool import Spool, SpoolFull

_PER_COMMIT, _BYTES_PER_COMMIT = 500, 2**18
_MOST_UNSAVED_BYTES = 8 * 2**20  # while the disk is full; beyond it, the rest stays with the broker
_OVERHEAD_BYTES = 300
_log = structlog.get_logger()


class MqttLink(Link):
    def __init__(self, tables: Sequence[MqttSettings], spool: Spool) -> None:
        broker = self._broker = tables[0]
        super().__init__(broker.name)
        broker.secret()
        self._spool, self.arrivals = spool, Arrivals(self, tables)
        self._filters = list(dict.fromkeys(each.filter for each in tables))
        # It stays the same when a topic, a port or TLS is changed, so that what the broker has queued still comes.
        which = zlib.crc32(f"{broker.address.host} {broker.username}".encode())
        self._client_id = broker.client_id or f"sw{spool.id}{which:08x}"
        self._connection: Connection | None = None
        self._unsaved: list[Arrival] = []
        self._unsaved_bytes = 0
        self._wait_s = 0.5

    def step(self) -> None:
        try:
            if self._unsaved_bytes > _MOST_UNSAVED_BYTES and not self._save():
                self.close()
                self.trouble = "paused, as the spool takes nothing"
                self.rest(1)
                return
            connection = self._connection or self._connect()
            connection.listen(0.2)
            for _ in range(_PER_COMMIT):
                if self._unsaved_bytes > _BYTES_PER_COMMIT or not connection.has_more:
                    break
                connection.listen(0)
            if not self._save() and not connection.has_more:
                self.rest(0.5)
        except SpoolFull:
            self.close()
            self.rest(1)
        except OSError as error:
            self.close()
            self.trouble = f"no connection: {error}"
            self.rest(self._wait_s)
            self._wait_s = min(10, 1.5 * self._wait_s)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None
        for arrival in self._unsaved:  # on another connection, its packet id may be another message's
            arrival.needs_ack = False
        self._save()

    def _connect(self) -> Connection:
        connection = self._connection = Connection(self._broker, self._client_id, self._take, lasts=True)
        key = f"subscribed {self._client_id}"
        with self._spool.reading() as session:
            before = session.recall(key)
        if not connection.open() and before:
            metrics.SESSIONS_LOST.inc()
            _log.error("the broker has forgotten the session, and any messages that it held", part=self.name)
        refused = connection.subscribe(self._filters, [each for each in before or [] if each not in self._filters])
        self.trouble = "; ".join(f"{topic}: {cause}" for topic, cause in refused.items()) or None
        self._wait_s = 0.5
        if before != self._filters:
            with suppress(SpoolFull), self._spool.writing() as session:
                session.remember(key, self._filters)
        return connection

    def _take(self, message: MQTTMessage) -> None:
        packet_id = message.mid if message.qos else 0
        at = self._spool.next_time()
        self._unsaved.append(
            Arrival(topic_of(message), bytes(message.payload), at, packet_id, message.retain, message.dup)
        )
        self._unsaved_bytes += len(message.payload) + _OVERHEAD_BYTES

    def _save(self) -> bool:
        """Returns whether all is on disk."""
        while some := self._unsaved[:_PER_COMMIT]:
            try:
                with self._spool.adding() as session:
                    results = [self.arrivals.keep(session, arrival) for arrival in some]
            except SpoolFull:
                return False
            del self._unsaved[: len(some)]
            for arrival, result in zip(some, results, strict=True):
                self._unsaved_bytes -= len(arrival.payload) + _OVERHEAD_BYTES
                metrics.MESSAGES.labels(result).inc()
                if self._connection and arrival.packet_id and arrival.needs_ack:
                    self._connection.acknowledge(arrival.packet_id)
        return True
