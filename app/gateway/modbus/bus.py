"""One question and its answer on a link.

The frames are pymodbus's. The waiting is not, since its client takes a late or a short answer for a good one.
"""

import socket
import struct
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress

import serial
from pymodbus.framer import FramerRTU, FramerSocket
from pymodbus.pdu import DecodePDU

from app.gateway.modbus.dial_in import Listener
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
_BUSY = (5, 6)
_SILENT_FOR_S = 30  # after which a connection counts as dead; some units ignore a new one for several seconds


class NoAnswer(Exception):
    pass


class Refused(Exception):
    """The unit lives, but did not give what was asked."""

    def __init__(self, code: int) -> None:
        super().__init__(_EXCEPTIONS.get(code, f"the unit answers with exception {code}"))
        self.is_about_the_address, self.is_busy = code in (2, 3), code in _BUSY


class _Socket:
    def __init__(self, connected: socket.socket) -> None:
        self._socket = connected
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

    def __init__(self, settings: ModbusSettings, listeners: Mapping[tuple[str, int], Listener]) -> None:
        self._settings, self._is_rtu = settings, settings.is_rtu
        self._listener = listeners[settings.address[1:]] if settings.is_dialled_in else None
        self._framer = (FramerRTU if self._is_rtu else FramerSocket)(DecodePDU(is_server=False))
        # Frames on a wire are told apart by a silence of three and a half characters.
        self._pause_s = max(settings.pause_s, max(0.002, 3.5 * 11 / settings.baudrate) if settings.serial_port else 0)
        self._wire: _Socket | _Serial | None = None
        self._transaction = 0
        self._heard_at = 0.0  # the last answer, or the opening of the link

    def read(self, unit: int, block: Block, wait_s: float, gap_s: float = 0) -> list[int]:
        """Ask once. `gap_s` is the quiet that this unit needs on the link before a request."""
        wire, is_new = self.open()
        time.sleep(max(self._pause_s, self._heard_at + gap_s - time.monotonic()))
        try:
            answer = self._exchange(wire, unit, block, wait_s)
        except OSError as error:
            self.close()
            if is_new:  # some hang up over one unit, which must not cost the others their turn
                raise NoAnswer(f"the link broke when it was asked: {error}") from error
            return self.read(unit, block, wait_s, gap_s)  # bridges hang up on a connection that has been idle
        self._heard_at = time.monotonic()
        return _contents(block, answer)

    def open(self) -> tuple[_Socket | _Serial, bool]:
        """The wire, and whether it is new. A modem's new call takes the place of its old one."""
        settings, listener = self._settings, self._listener
        if listener and (call := listener.take(settings.registration_packet)):
            self.close()
            self._wire = _Socket(call)
        elif self._wire:
            return self._wire, False
        elif listener:
            refused = f"; the last call that was refused came from {listener.last_refused}"
            raise ConnectionError("its modem has not dialled in" + (refused if listener.last_refused else ""))
        elif settings.serial_port:
            self._wire = _Serial(settings)
        else:
            self._wire = _Socket(socket.create_connection(settings.address[1:], max(3, settings.timeout_s)))
        self._heard_at = time.monotonic()
        return self._wire, True

    @property
    def quiet_s(self) -> float:
        return time.monotonic() - self._heard_at

    def close_if_dead(self) -> None:
        """A connection can be dead without saying so."""
        if self.quiet_s > _SILENT_FOR_S:
            self.close()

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

    def _exchange(self, wire: _Socket | _Serial, unit: int, block: Block, wait_s: float) -> bytes:
        function, self._transaction = _FUNCTIONS[block.table], self._transaction % 0xFFFF + 1
        request = self._framer.encode(struct.pack(">BHH", function, block.address, block.size), unit, self._transaction)
        self.wait_out(0)
        wire.send(request)
        heard, deadline, cause = b"", time.monotonic() + wait_s, None
        while (left := deadline - time.monotonic()) > 0 and len(heard) < _LONGEST_NOISE:
            if more := wire.receive(left):
                heard += more
                for sender, transaction, answer in self._frames(heard.removeprefix(request), function):
                    if not (cause := self._mismatch(unit, sender, transaction)):
                        return answer
        if cause:
            raise NoAnswer(cause)
        if heard.removeprefix(request):  # some adapters echo
            wrong = "the baud rate, the parity and the url's scheme" if self._is_rtu else "the url's scheme and port"
            raise NoAnswer(f"the answer is garbled: check {wrong}")
        raise NoAnswer(f"no answer within {self._settings.timeout_s:g} s")

    def _frames(self, heard: bytes, function: int) -> Iterator[tuple[int, int, bytes]]:
        """The sender, transaction and content of each answer to this function, among noise and a modem's heartbeats."""
        header = 1 if self._is_rtu else 7
        for place in range(header, len(heard)):
            start = place - header
            if heard[place] & ~_IS_EXCEPTION == function and (self._is_rtu or heard[start + 2 : start + 5] == bytes(3)):
                _, sender, transaction, answer = self._framer.decode(heard[start:])
                if len(answer) > 1 and answer[0] == heard[place] and sender == heard[place - 1]:
                    yield sender, transaction, answer

    def _mismatch(self, unit: int, sender: int, transaction: int) -> str | None:
        """Why a sound answer is not taken for that to the latest request."""
        if self._settings.names_its_answers and transaction != self._transaction:
            return (
                "the answer carries another transaction id than its request: raise timeout_s if the unit is slow, "
                'or set ignore_ids = ["transaction"] if it never repeats the id'
            )
        if sender != unit and "unit" not in self._settings.ignore_ids:
            remedy = "raise timeout_s" if self._is_rtu else 'set ignore_ids = ["unit"] if it is the only unit there'
            return f"the answer carries the unit id {sender}: check the unit's number, or {remedy}"
        return None


def _contents(block: Block, answer: bytes) -> list[int]:
    function, code, data = answer[0], answer[1], answer[2:]
    if function & _IS_EXCEPTION:
        if code in _BEHIND_A_BRIDGE:
            raise NoAnswer("the bridge gets no answer from it")
        raise Refused(code)
    expected = (block.size + 7) // 8 if block.table in BIT_TABLES else 2 * block.size
    if not code == len(data) == expected:
        raise NoAnswer(f"the answer has {len(data)} bytes, not {expected}")
    if block.table in BIT_TABLES:
        return [int.from_bytes(data, "little") >> place & 1 for place in range(block.size)]
    return list(struct.unpack(f">{block.size}H", data))
