"""A connection to a broker. It has no thread of its own, so nothing in it can die unseen."""

import select
import ssl
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from app.gateway.mqtt.settings import BrokerSettings

_NEVER_EXPIRES = 2**32 - 1
_IN_FLIGHT = 200
_PATIENCE_S = 20


class Connection:
    """Raises OSError once it is lost. Messages are acknowledged by hand, and at QoS 1: at 2, paho loses them."""

    def __init__(
        self, settings: BrokerSettings, client_id: str, on_message: Callable[[paho.MQTTMessage], None], lasts: bool
    ) -> None:
        self._settings, self._lasts, self._is_v5 = settings, lasts, settings.version == "5"
        self._client = paho.Client(
            CallbackAPIVersion.VERSION2,
            client_id,
            clean_session=None if self._is_v5 else not lasts,
            protocol=paho.MQTTv5 if self._is_v5 else paho.MQTTv311,
            reconnect_on_failure=False,
            manual_ack=True,
        )
        if settings.username:
            self._client.username_pw_set(settings.username, settings.secret())
        if settings.uses_tls:
            self._client.tls_set_context(settings.tls())
        self._answers: list[tuple[Any, ...]] = []
        self._client.on_connect = lambda _client, _data, flags, reason, _more: self._answers.append((flags, reason))
        self._client.on_subscribe = lambda _client, _data, _id, reasons, _more: self._answers.append(tuple(reasons))
        self._client.on_message = lambda _client, _data, message: on_message(message)

    def open(self) -> bool:
        """Returns whether the broker still had the session."""
        options: dict[str, Any] = {}
        if self._is_v5:
            properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            properties.SessionExpiryInterval, properties.ReceiveMaximum = _NEVER_EXPIRES * self._lasts, _IN_FLIGHT
            options = {"clean_start": not self._lasts, "properties": properties}
        self._client.connect(*self._settings.address[1:], self._settings.keepalive_s, **options)
        flags, reason = self._answer()
        if reason.is_failure:
            raise ConnectionRefusedError(f"the broker says: {reason}")
        return bool(flags.session_present)

    def subscribe(self, filters: Sequence[str], unwanted: Sequence[str] = ()) -> dict[str, str]:
        """Returns what is wrong with any of them."""
        if unwanted:
            self._client.unsubscribe(list(unwanted))
        self._client.subscribe([(each, 1) for each in filters])
        return {
            each: f"the broker says: {reason}" if reason.is_failure else "the broker grants no more than QoS 0"
            for each, reason in zip(filters, self._answer(), strict=True)
            if reason.value != 1
        }

    def listen(self, seconds: float) -> None:
        """Takes in one packet at most, and keeps the connection alive."""
        if (result := self._client.loop(seconds)) != MQTTErrorCode.MQTT_ERR_SUCCESS:
            raise ConnectionError(paho.error_string(result).rstrip(".").lower())

    @property
    def has_more(self) -> bool:
        socket = self._client.socket()
        return bool(socket and ((isinstance(socket, ssl.SSLSocket) and socket.pending()) or _is_readable(socket)))

    def acknowledge(self, packet_id: int) -> None:
        self._client.ack(packet_id, 1)

    def close(self) -> None:
        with suppress(OSError):
            self._client.disconnect()
        if socket := self._client.socket():
            socket.close()

    def _answer(self) -> tuple[Any, ...]:
        deadline = time.monotonic() + _PATIENCE_S
        while not self._answers:
            if time.monotonic() > deadline:
                raise TimeoutError("the broker does not answer")
            try:
                self.listen(0.2)
            except ConnectionError:
                if not self._answers:
                    raise
        return self._answers.pop()


def _is_readable(socket: Any) -> bool:
    return bool(select.select([socket], [], [], 0)[0])


def topic_of(message: paho.MQTTMessage) -> str:
    try:
        return message.topic
    except UnicodeDecodeError:
        return "\N{REPLACEMENT CHARACTER}"
