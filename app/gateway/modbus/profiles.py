"""Where a terminal keeps each value, and how its registers are decoded."""

import struct
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

from pydantic import Field, model_validator

from app.gateway.values import FLAGS, Conversion, ValueName, Values, leave_out_impossible

Table = Literal["coil", "discrete", "holding", "input"]
Order = Literal["ABCD", "CDAB", "BADC", "DCBA"]
Cell = tuple[Table, int]
BIT_TABLES = ("coil", "discrete")
Type = Literal["u16", "s16", "u32", "s32", "u64", "s64", "f32", "f64", "bcd16", "bcd32", "sm16", "sm32", "split32"]
_ALL_ONES = 0xFFFF


class Point(Conversion):
    table: Table
    address: int = Field(ge=0, le=0xFFFF)
    type: Type = "u16"
    order: Order = "ABCD"
    byte: Literal["high", "low"] | None = None
    change: float | None = Field(None, gt=0)  # the least that is worth a reading

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.table in BIT_TABLES and (extra := {"type", "order", "byte", "bit"} & self.model_fields_set):
            raise ValueError(f"a {self.table} is one bit, so it has no {min(extra)}")
        if self.byte and self.size > 1:
            raise ValueError("byte is for a single register: u16, s16, bcd16 or sm16")
        if self.bit is not None and self.type[:-2] not in ("u", "s"):
            raise ValueError("a float has no bit" if self.type[0] == "f" else f"{self.type} has no bit")
        if self.bit is not None and self.bit >= (width := 8 if self.byte else 16 * self.size):
            raise ValueError(f"bit counts from 0, and must be below {width}")
        return self

    @property
    def size(self) -> int:
        return int(self.type[-2:]) // 16

    @property
    def cells(self) -> list[Cell]:
        return [(self.table, self.address + step) for step in range(self.size)]

    def raw(self, words: list[int]) -> float | None:
        """None for a marker that is given as the bits of whole registers, such as 0xFFFF."""
        words = words[::-1] if self.order in ("CDAB", "DCBA") else words
        data = b"".join(word.to_bytes(2, "little" if self.order in ("BADC", "DCBA") else "big") for word in words)
        if (bits := int.from_bytes(data)) > 0xFF and bits in self.missing:
            return None
        if self.byte:
            data = data[:1] if self.byte == "high" else data[1:]
            if data[0] in self.missing:
                return None
        return _number(self.type, data)

    @property
    def all_ones(self) -> set[int]:
        """How its registers read when every bit is set."""
        return {-1, 2 ** (16 * self.size) - 1}


def _number(kind: Type, data: bytes) -> float:
    """Decode bytes that are in the order ABCD. Raises ValueError if they hold no number of this type."""
    if kind.startswith("bcd"):
        if not data.hex().isdecimal():
            raise ValueError(f"0x{data.hex().upper()} is not binary-coded decimal")
        return int(data.hex())
    if kind.startswith("sm"):  # the highest bit is the sign, and the others the magnitude
        is_negative, magnitude = divmod(int.from_bytes(data), 1 << 8 * len(data) - 1)
        return -magnitude if is_negative else magnitude
    if kind == "split32":
        ten_thousands, units = int.from_bytes(data[:2]), int.from_bytes(data[2:])
        if units > 9999:
            raise ValueError(f"its register of units holds {units}: check the order")
        return 10_000 * ten_thousands + units
    if not kind.startswith("f"):
        return int.from_bytes(data, signed=kind.startswith("s"))
    number: float = struct.unpack(">f" if kind == "f32" else ">d", data)[0]
    return float(f"{number:.8g}" if number % 1 == 0 else f"{number:.7g}") if kind == "f32" else number


Profile = dict[ValueName, Point]


class Block(NamedTuple):
    """One request."""

    table: Table
    address: int
    size: int

    @property
    def cells(self) -> list[Cell]:
        return [(self.table, self.address + step) for step in range(self.size)]


def blocks_of(points: Iterable[Point], largest: int) -> list[Block]:
    """Never across a gap, which many units refuse whole."""
    blocks: list[Block] = []
    for table, address, size in sorted({(point.table, point.address, point.size) for point in points}):
        last = blocks[-1] if blocks else None
        if last and last.table == table and address <= last.address + last.size:
            joined = max(last.size, address + size - last.address)
            if joined <= max(largest, last.size):
                blocks[-1] = last._replace(size=joined)
                continue
        blocks.append(Block(table, address, size))
    return blocks


@dataclass
class Decoded:
    values: Values = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    is_blank: bool = False  # all zeros, as from a unit that is starting


def decode(profile: Profile, cells: Mapping[Cell, int | str]) -> Decoded:
    """A cell holds a number, or why it could not be read. One bad value does not cost the others."""
    read = [word for point in profile.values() for cell in point.cells if isinstance(word := cells[cell], int)]
    found, all_ones = Decoded(is_blank=len(read) > 1 and set(read) == {0}), _all_ones(profile, cells)
    for name, point in profile.items():
        words = [cells[cell] for cell in point.cells]
        try:
            if failure := next((word for word in words if isinstance(word, str)), None):
                raise ValueError(failure)
            if name in all_ones:
                raise ValueError("the unit answers all ones, which is no value")
            if (value := point.convert(name, point.raw(list(map(int, words))))) is not None:
                found.values[name] = value
        except ValueError as error:
            found.problems[name] = str(error)
    found.problems |= leave_out_impossible(found.values)
    return found


def _all_ones(profile: Profile, cells: Mapping[Cell, int | str]) -> set[ValueName]:
    """The values to disbelieve because every register reads 0xFFFF, as when a unit has lost its sensor board.

    A single register shows that only if it holds an unsigned number: it may truly be -1, a marker, or a word of flags.
    """
    read = {name: point for name, point in profile.items() if all(isinstance(cells[each], int) for each in point.cells)}
    registers = {cell for point in read.values() if point.table not in BIT_TABLES for cell in point.cells}
    has_unsigned = any(
        name not in FLAGS and point.type == "u16" and not point.all_ones & set(point.missing)
        for name, point in read.items()
        if point.table not in BIT_TABLES
    )
    if any(cells[each] != _ALL_ONES for each in registers) or not (len(registers) > 1 or has_unsigned):
        return set()
    return {
        name
        for name, point in read.items()
        if cells[point.cells[0]] and not point.all_ones & {*point.tripped, *point.healthy}
    }
