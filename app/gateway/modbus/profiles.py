"""Where a terminal keeps each value, and how its registers are decoded."""

import struct
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

from pydantic import Field, ValidationError, model_validator

from app.gateway.values import Conversion, ValueName, Values
from app.schemas.base import field_errors
from app.schemas.readings import ReadingIn

Table = Literal["coil", "discrete", "holding", "input"]
Order = Literal["ABCD", "CDAB", "BADC", "DCBA"]
Cell = tuple[Table, int]
BIT_TABLES = ("coil", "discrete")
_FORMATS = {"u16": "H", "s16": "h", "u32": "I", "s32": "i", "u64": "Q", "s64": "q", "f32": "f", "f64": "d"}


class Point(Conversion):
    table: Table
    address: int = Field(ge=0, le=0xFFFF)
    type: Literal["u16", "s16", "u32", "s32", "u64", "s64", "f32", "f64"] = "u16"
    order: Order = "ABCD"
    byte: Literal["high", "low"] | None = None
    change: float | None = Field(None, gt=0)  # the least that is worth a reading

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.table in BIT_TABLES and (extra := {"type", "order", "byte", "bit"} & self.model_fields_set):
            raise ValueError(f"a {self.table} is one bit, so it has no {min(extra)}")
        if self.byte and self.size > 1:
            raise ValueError("byte is for a single register: u16 or s16")
        width = 8 if self.byte else 0 if self.type.startswith("f") else 16 * self.size
        if self.bit is not None and self.bit >= width:
            raise ValueError(f"bit counts from 0, and must be below {width}" if width else "a float has no bit")
        return self

    @property
    def size(self) -> int:
        return int(self.type[1:]) // 16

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
            part = data[:1] if self.byte == "high" else data[1:]
            return None if part[0] in self.missing else int.from_bytes(part, signed=self.type == "s16")
        number: float = struct.unpack(">" + _FORMATS[self.type], data)[0]
        return float(f"{number:.8g}" if number % 1 == 0 else f"{number:.7g}") if self.type == "f32" else number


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
    is_blank: bool = False  # all zeros or all ones, as from a unit that is starting


def decode(profile: Profile, cells: Mapping[Cell, int | str]) -> Decoded:
    """A cell holds a number, or why it could not be read. One bad value does not cost the others."""
    read = [word for point in profile.values() for cell in point.cells if isinstance(word := cells[cell], int)]
    found = Decoded(is_blank=len(read) > 1 and set(read) in ({0}, {0xFFFF}))
    for name, point in profile.items():
        words = [cells[cell] for cell in point.cells]
        try:
            if failure := next((word for word in words if isinstance(word, str)), None):
                raise ValueError(failure)
            if (value := point.convert(name, point.raw(list(map(int, words))))) is not None:
                found.values[name] = value
        except ValueError as error:
            found.problems[name] = str(error)
    _drop_impossible(found)
    return found


def _drop_impossible(found: Decoded) -> None:
    while True:
        try:
            ReadingIn.model_validate({"surge_count": 0} | found.values)
            return
        except ValidationError as error:
            for each in field_errors(error.errors()):
                name = each["field"] or "u_0_1ma_v"  # the only one that can clash with another
                found.problems[name] = f"{found.values.pop(name):g} is refused: {each['message']}"
