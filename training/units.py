"""Simulated Modbus units on a socket or a pseudo-terminal, for the demo, the benchmarks and the tests.

The frames are built here from the specification, so that the gateway is not checked against its own library alone.
"""

import os
import select
import socket
import struct
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Literal, NamedTuple, Self

Framing = Literal["tcp", "rtu-over-tcp", "serial"]
_TABLES = {1: "coil", 2: "discrete", 3: "holding", 4: "input"}


class Request(NamedTuple):
    unit: int
    function: int
    address: int
    size: int


def crc(frame: bytes) -> bytes:
    value = 0xFFFF
    for byte in frame:
        value ^= byte
        for _ in range(8):
            value = value >> 1 ^ (0xA001 if value & 1 else 0)
    return value.to_bytes(2, "little")


class SimulatedBus:
    """A unit that has no cells does not answer. `meddle` may change an answer, delay it, or withhold it."""

    def __init__(self, framing: Framing = "tcp", latency_s: float = 0) -> None:
        self.cells: dict[int, dict[tuple[str, int], int]] = {}
        self.requests: list[Request] = []
        self.meddle: Callable[[Request, bytes], bytes | None] = lambda _request, answer: answer
        self.meddle_with_frame: Callable[[bytes], bytes] = lambda frame: frame
        self.echoes, self.connected_at = False, 0.0
        self._framing, self._latency_s, self._is_open = framing, latency_s, True
        self._listener: socket.socket | None = None
        self._lines: dict[int, bytes] = {}  # what has been heard on each
        if framing == "serial":
            import tty  # which Windows lacks

            own, self._other_end = os.openpty()
            tty.setraw(self._other_end)
            self._lines[own], self.url = b"", os.ttyname(self._other_end)
        else:
            self._listener = socket.create_server(("127.0.0.1", 0))
            self.url = f"{framing}://127.0.0.1:{self._listener.getsockname()[1]}"
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_open = False
        self._thread.join()

    def set(self, unit: int, table: str, address: int, *words: int) -> None:
        self.cells[unit] = self.cells.get(unit, {}) | {(table, address + k): word for k, word in enumerate(words)}

    def dial(self, port: int, registration: bytes) -> None:
        """Call a gateway on this machine, as a modem does. Do so before the bus is started."""
        with socket.create_connection(("127.0.0.1", port)) as call:
            call.sendall(registration)
            self._lines[call.detach()] = b""

    def _serve(self) -> None:
        listening = [self._listener.fileno()] if self._listener else []
        while self._is_open:
            for line in select.select([*listening, *self._lines], [], [], 0.05)[0]:
                if self._listener and line in listening:
                    self._lines[self._listener.accept()[0].detach()] = b""
                    self.connected_at = time.monotonic()
                elif not self._hear(line):
                    del self._lines[line]
                    os.close(line)
        for line in (*self._lines, self._listener.detach() if self._listener else self._other_end):
            os.close(line)

    def _hear(self, line: int) -> bool:
        with suppress(OSError):
            self._lines[line] += (data := os.read(line, 1024))
            size = 12 if self._framing == "tcp" else 8
            while len(self._lines[line]) >= size:
                frame, self._lines[line] = self._lines[line][:size], self._lines[line][size:]
                if reply := frame * self.echoes + self._reply(frame):
                    os.write(line, reply)
            return bool(data)
        return False

    def _reply(self, frame: bytes) -> bytes:
        is_tcp = self._framing == "tcp"
        request = Request(*struct.unpack(">BBHH", frame[6:] if is_tcp else frame[:6]))
        self.requests.append(request)
        if request.unit not in self.cells or not (is_tcp or crc(frame[:6]) == frame[6:]):
            return b""
        time.sleep(self._latency_s)
        if (answer := self.meddle(request, self._answer(request))) is None:
            return b""
        answer = bytes([request.unit]) + answer
        return self.meddle_with_frame(frame[:4] + len(answer).to_bytes(2) + answer if is_tcp else answer + crc(answer))

    def _answer(self, request: Request) -> bytes:
        cells, table = self.cells[request.unit], _TABLES.get(request.function, "")
        wanted = [(table, request.address + step) for step in range(request.size)]
        if not all(cell in cells for cell in wanted):
            return bytes([request.function | 0x80, 2])
        if table in ("coil", "discrete"):
            data = sum(cells[cell] << k for k, cell in enumerate(wanted)).to_bytes((request.size + 7) // 8, "little")
        else:
            data = b"".join(cells[cell].to_bytes(2) for cell in wanted)
        return bytes([request.function, len(data)]) + data
