"""Modems that dial in as TCP clients. Each first sends a registration, and is then polled like any other link."""

import selectors
import socket
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import structlog

from app.errors import Invalid
from app.gateway.components import Component
from app.gateway.modbus.settings import ModbusSettings

_MOST_UNREGISTERED, _REGISTER_WITHIN_S, _LONGEST_REGISTRATION = 200, 30, 256
_END_OF_PACKET_S = 0.2  # without this pause, the registration SN1 would let in the modem SN12
_log = structlog.get_logger()


@dataclass
class _Caller:
    host: str
    decide_at: float
    heard: bytes = b""


class Listener(Component):
    """Takes calls at one address, and keeps for each known registration its newest connection."""

    def __init__(self, tables: list[ModbusSettings]) -> None:
        _, host, port = tables[0].address
        super().__init__(f"listening on {host}:{port}")
        try:
            self._server = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            raise Invalid(f"cannot listen on {host}:{port}: {error.strerror}", "modbus.url") from error
        self._server.setblocking(False)
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._server, selectors.EVENT_READ)
        self._callers: dict[socket.socket, _Caller] = {}
        self._known = {each.registration_packet for each in tables}
        self._registered: dict[bytes, socket.socket] = {}
        self._lock = threading.Lock()
        self.last_refused: str | None = None
        self.is_settled = True

    def take(self, registration: bytes) -> socket.socket | None:
        """The modem's new connection, if it has made one since the last call."""
        with self._lock:
            return self._registered.pop(registration, None)

    def step(self) -> None:
        for key, _ in self._selector.select(0.05):
            with suppress(OSError):
                if key.fileobj is self._server:
                    self._accept()
                elif isinstance(key.fileobj, socket.socket) and key.fileobj in self._callers:
                    self._hear(key.fileobj)
        for line in [line for line, caller in self._callers.items() if caller.decide_at <= time.monotonic()]:
            self._decide(line)
        self.trouble = None

    def close(self) -> None:
        if self.stopping.is_set():
            self._selector.close()
            for each in (self._server, *self._callers, *self._registered.values()):
                each.close()

    def _accept(self) -> None:
        line, (host, *_) = self._server.accept()
        line.setblocking(False)
        self._callers[line] = _Caller(host, time.monotonic() + _REGISTER_WITHIN_S)
        self._selector.register(line, selectors.EVENT_READ)
        if len(self._callers) > _MOST_UNREGISTERED:
            self._decide(next(iter(self._callers)))

    def _hear(self, line: socket.socket) -> None:
        caller = self._callers[line]
        caller.decide_at = 0  # unless more may follow
        if (more := line.recv(_LONGEST_REGISTRATION)) and len(caller.heard + more) < _LONGEST_REGISTRATION:
            caller.decide_at = time.monotonic() + _END_OF_PACKET_S
        caller.heard += more

    def _decide(self, line: socket.socket) -> None:
        caller = self._callers.pop(line)
        self._selector.unregister(line)
        registration = caller.heard if caller.heard in self._known else caller.heard.rstrip(b"\r\n\0")
        if registration in self._known:
            with self._lock:
                if older := self._registered.get(registration):
                    older.close()
                self._registered[registration] = line
            return
        if caller.heard:
            shown = caller.heard
            for known in self._known:  # as when a heartbeat follows it at once
                shown = shown.replace(known, b"<known>")
            shown = shown[:40]
            refused = f"{caller.host} with {shown.decode('ascii', 'backslashreplace')!r} (hex {shown.hex()})"
            if refused != self.last_refused:
                _log.warning("unknown registration", part=self.name, caller=refused)
            self.last_refused = refused
        line.close()


def listeners_for(buses: Iterable[ModbusSettings]) -> dict[tuple[str, int], Listener]:
    """Binds each address that the tables name with -listen, and no other."""
    tables: dict[tuple[str, int], list[ModbusSettings]] = {}
    for bus in buses:
        if bus.is_dialled_in:
            tables.setdefault(bus.address[1:], []).append(bus)
    return {address: Listener(own) for address, own in tables.items()}
