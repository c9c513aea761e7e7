"""One question and its answer on a link.

The frames are pymodbus's. The waiting is not, since its client takes a late or a short answer for a good one.
"""

import socket
import struct
import time
from contextlib import suppress

import serial
from pymodbus.framer import FramerRTU, FramerSocket
from pymodbus.pdu import DecodePDU

from app.gateway.modbus.profiles import BIT_TABLES, Block, Table
from app.gateway.modbus.settings import ModbusSettings

_FUNCTIONS: dict[Table, int] = {"coil": 1, "discrete": 2, "holding": 3, "input": 4}  # all of them read
_EXCEPTIONS = {
    1: "the unit has no such table",
    2: "the unit has no such address; addresses count from 0, so a manual's 40013 is holding 12",
    3: "the unit refuses a read of this length; lower most_registers",
    4: "the unit reports a failure of its own",
    6: "the unit is busy",
}
_BEHIND_A_BRIDGE = (10, 11)  # a bridge's word for a unit that does not answer
_IS_EXCEPTION = 0x80
_SERIAL_TICK_S = 0.005
_LONGEST_NOISE = 2048


class NoAnswer(Exception):
    pass


class Refused(Exception):
    """The unit lives, but did not give what was asked."""

    def __init__(self, cause: str, is_about_the_address: bool = False) -> None:
        super().__init__(cause)
        self.is_about_the_address = is_about_the_address


class _Socket:
    def __init__(self, settings: ModbusSettings) -> None:
        self._socket = socket.create_connection(settings.address[1:], max(3, settings.timeout_s))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.close = self._socket.close

    def send(self, data: bytes) -> None:
        self._socket.settimeout(3)
        self._socket.sendall(data)

    def receive(self, seconds: float) -> bytes:
        self._socket.settimeout(max(0, seconds))
        try:
            if data := self._socket.recv(4096):
                return data
        except (TimeoutError, BlockingIOError):
            return b""
        raise ConnectionResetError("the other side closed the connection")


class _Serial:
    def __init__(self, settings: ModbusSettings) -> None:
        self._port = serial.Serial(
            settings.serial_port,
            settings.baudrate,
            parity=settings.parity,
            stopbits=settings.stopbits,
            timeout=_SERIAL_TICK_S,
            write_timeout=3,
            exclusive=True,
        )
        self.close = self._port.close

    def send(self, data: bytes) -> None:
        self._port.write(data)

    def receive(self, seconds: float) -> bytes:
        return self._port.read(self._port.in_waiting or int(seconds > 0))


class Bus:
    """Raises OSError while the link cannot be opened."""

    def __init__(self, settings: ModbusSettings) -> None:
        self._settings, self._is_rtu = settings, settings.is_rtu
        self._framer = (FramerRTU if self._is_rtu else FramerSocket)(DecodePDU(is_server=False))
        # Frames on a wire are told apart by a silence of three and a half characters.
        self._pause_s = max(settings.pause_s, max(0.002, 3.5 * 11 / settings.baudrate) if settings.serial_port else 0)
        self._wire: _Socket | _Serial | None = None
        self._transaction = 0

    def read(self, unit: int, block: Block) -> list[int]:
        was_open = self._wire is not None
        wire = self._wire = self._wire or (_Serial if self._settings.serial_port else _Socket)(self._settings)
        try:
            answer = self._exchange(wire, unit, block)
        except OSError as error:
            self.close()
            if not was_open:  # some hang up over one unit, which must not cost the others their turn
                raise NoAnswer(f"the link broke when it was asked: {error}") from error
            return self.read(unit, block)  # bridges hang up on a connection that has been idle
        return _contents(block, answer)

    def wait_out(self, seconds: float) -> None:
        """Drop what has come, and what comes within this time."""
        deadline = time.monotonic() + seconds
        while self._wire:
            left = deadline - time.monotonic()
            if (not self._wire.receive(left) and left <= 0) or left < -self._settings.timeout_s:
                return

    def close(self) -> None:
        if self._wire:
            with suppress(OSError):
                self._wire.close()
        self._wire = None

    def _exchange(self, wire: _Socket | _Serial, unit: int, block: Block) -> bytes:
        function, self._transaction = _FUNCTIONS[block.table], self._transaction % 0xFFFF + 1
        request = self._framer.encode(struct.pack(">BHH", function, block.address, block.size), unit, self._transaction)
        if self._pause_s:
            time.sleep(self._pause_s)
        self.wait_out(0)
        wire.send(request)
        heard, deadline = b"", time.monotonic() + self._settings.timeout_s
        while (left := deadline - time.monotonic()) > 0 and len(heard) < _LONGEST_NOISE:
            if more := wire.receive(left):
                heard += more
                if answer := self._find(heard.removeprefix(request), unit, function):  # some adapters echo
                    return answer
        if heard.removeprefix(request):
            raise NoAnswer("the answer is garbled, or another's: check the baud rate, the parity and the url's scheme")
        raise NoAnswer(f"no answer within {self._settings.timeout_s:g} s")

    def _find(self, heard: bytes, unit: int, function: int) -> bytes | None:
        """The answer, among noise and the late answers to other requests."""
        opening = bytes([unit]) if self._is_rtu else struct.pack(">HH", self._transaction, 0)
        start = heard.find(opening)
        while start >= 0:
            if not self._is_rtu or heard[start + 1 : start + 2] in (bytes([function]), bytes([function | 0x80])):
                _, sender, _, answer = self._framer.decode(heard[start:])
                if len(answer) > 1 and sender == unit and answer[0] & ~_IS_EXCEPTION == function:
                    return answer
            start = heard.find(opening, start + 1)
        return None


def _contents(block: Block, answer: bytes) -> list[int]:
    function, code, data = answer[0], answer[1], answer[2:]
    if function & _IS_EXCEPTION:
        if code in _BEHIND_A_BRIDGE:
            raise NoAnswer("the bridge gets no answer from it")
        raise Refused(_EXCEPTIONS.get(code, f"the unit answers with exception {code}"), code in (2, 3))
    expected = (block.size + 7) // 8 if block.table in BIT_TABLES else 2 * block.size
    if not code == len(data) == expected:
        raise NoAnswer(f"the answer has {len(data)} bytes, not {expected}")
    if block.table in BIT_TABLES:
        return [int.from_bytes(data, "little") >> place & 1 for place in range(block.size)]
    return list(struct.unpack(f">{block.size}H", data))
