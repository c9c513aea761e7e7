"""From what a terminal gives to a field of a reading, for registers and messages alike."""

import math
from contextlib import suppress
from typing import Any, Literal, Self, get_args

from pydantic import Field, ValidationError, model_validator

from app.schemas.base import Strict, field_errors
from app.schemas.readings import ReadingIn
from app.times import iso, now
from app.varistor.reading import RECORDED_VALUES

ValueName = Literal[
    "surge_count",
    "counter_epoch",
    "disconnected",
    "peak_current_ka",
    "temperature_c",
    "online_leakage_ua",
    "leakage_ua",
    "alpha",
    "u_1ma_v",
    "u_0_1ma_v",
    "u_1ma_negative_v",
    "sparkover_v",
    "passed",
    "polarity",
    "front_time_us",
    "half_time_us",
    "charge_c",
    "specific_energy_a2s",
    "residual_voltage_v",
    "energy_j",
    "impulse_clipped",
]
VALUE_NAMES: tuple[ValueName, ...] = get_args(ValueName)
FLAGS = ("disconnected", "passed", "impulse_clipped")
CURVES = ("sweep", "impulse")  # which only a message can hold, and are passed on as they are
OF_LAST_SURGE = frozenset(RECORDED_VALUES)  # a terminal shows these until its next surge
Value = bool | int | float
Values = dict[str, Value]
_WORDS = {"true": 1, "false": 0, "on": 1, "off": 0}
_POLARITIES = {"+": 1, "positive": 1, "-": -1, "negative": -1}
_TINY = 1e-20  # nothing measures this little, but a float with its bytes in the wrong order often does


class Conversion(Strict):
    """value = raw * scale + offset. A flag is true at 1, or at 0 with `invert`.

    Or else its two lists say which raw values mean a trip or a failed test, and which mean that all is well.
    """

    bit: int | None = Field(None, ge=0, le=63)
    invert: bool = False
    tripped: list[bool | float | str] = []
    healthy: list[bool | float | str] = []
    scale: float = 1
    offset: float = 0
    missing: list[int | float | str] = []

    @model_validator(mode="after")
    def _lists_are_whole(self) -> Self:
        """Else a word such as ERR would pass for one or the other."""
        if bool(self.tripped) != bool(self.healthy) or (self.tripped and self.invert):
            raise ValueError("tripped and healthy go together, and in place of invert")
        if set(map(_plain, self.tripped)) & set(map(_plain, self.healthy)):
            raise ValueError("a value is in both tripped and healthy")
        return self

    def misfit(self, name: str) -> str | None:
        """A key that this field would pass over."""
        unused: tuple[str, ...] = ("scale", "offset") if name in FLAGS else ("invert", "tripped", "healthy")
        if name not in VALUE_NAMES:
            unused = tuple(Conversion.model_fields)
        return next((key for key in unused if key in self.model_fields_set), None)

    def convert(self, name: str, raw: object) -> Value | None:
        """None where the terminal says that it has no value. Raises ValueError for one that makes no sense."""
        given = _plain(raw)
        if given in (None, "", "nan") or self.marks_as_missing(given):
            return None
        if self.bit is not None:
            given = _whole(_number(given)) >> self.bit & 1
        if name in FLAGS:
            is_set = self._is_set(given)
            return not is_set if name == "passed" and self.tripped else is_set
        if name == "polarity" and str(given) in _POLARITIES:
            return _POLARITIES[str(given)]
        if 0 < abs(number := _number(str(raw) if isinstance(raw, bool) else given)) < _TINY:
            raise ValueError(f"{number:g} is too small to be true")
        value = float(f"{number * self.scale + self.offset:.12g}")
        return _whole(value) if name in ("surge_count", "counter_epoch", "polarity") else value

    def marks_as_missing(self, raw: object) -> bool:
        return _plain(raw) in map(_plain, self.missing)

    def _is_set(self, given: object) -> bool:
        if given in map(_plain, self.tripped or [1]):
            return not self.invert
        if given in map(_plain, self.healthy or [0]):
            return self.invert
        if self.tripped:
            raise ValueError(f"{str(given)[:40]} is neither among tripped nor among healthy")
        raise ValueError(f"{str(given)[:40]} is neither 0 nor 1: give the contact's bit, or tripped and healthy")


def leave_out_impossible(values: dict[str, Any]) -> dict[str, str]:
    """Remove the values for which the service would refuse the whole reading. Returns why, by their names."""
    causes: dict[str, str] = {}
    while True:
        try:
            ReadingIn.model_validate({"measured_at": iso(now())} | values)
            return causes
        except ValidationError as error:
            first = field_errors(error.errors())[0]
        # Where two values clash, the message names them.
        clashing = (
            name for name in ("measured_at", "u_0_1ma_v", "sweep") if name in values and name in first["message"]
        )
        name = first["field"].partition(".")[0] or next(clashing)
        value = values.pop(name)
        causes[name] = f"{f'{value:g}' if isinstance(value, int | float) else 'it'} is refused: {first['message']}"


def _plain(raw: object) -> object:
    """A number where it reads as one, and else a word in small letters: 1, "1.0" and "True" are the same."""
    if not isinstance(raw, str | float):
        return raw
    word = str(raw).strip().lower()
    with suppress(ValueError):
        if math.isfinite(number := float(word)):
            return int(number) if number.is_integer() else number
    return _WORDS.get(word, word)


def _number(given: object) -> float:
    if not isinstance(given, int | float):
        raise ValueError(f"{str(given)[:40]!r} is not a number; if it means no value, list it under missing")
    return given


def _whole(number: float) -> int:
    if not math.isfinite(number) or number != int(number):
        raise ValueError(f"{number:g} is not a whole number")
    return int(number)
