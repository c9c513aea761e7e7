"""From what a terminal gives to a field of a reading, for registers and messages alike."""

import math
from typing import Literal, get_args

from pydantic import Field

from app.schemas.base import Strict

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
]
VALUE_NAMES: tuple[ValueName, ...] = get_args(ValueName)
Value = bool | int | float
Values = dict[str, Value]
_WORDS = {"true": 1, "false": 0}
_TINY = 1e-20  # nothing measures this little, but a float with its bytes in the wrong order often does


class Conversion(Strict):
    """value = raw * scale + offset. A contact is tripped at 1, or at 0 with `invert`, or at the values of `tripped`."""

    bit: int | None = Field(None, ge=0, le=63)
    invert: bool = False
    tripped: list[float | str] = []
    scale: float = 1
    offset: float = 0
    missing: list[int | float | str] = []

    def misfit(self, name: str) -> str | None:
        """A key that this field would pass over."""
        unused: tuple[str, ...] = ("scale", "offset") if name == "disconnected" else ("invert", "tripped")
        if name not in VALUE_NAMES:
            unused = tuple(Conversion.model_fields)
        return next((key for key in unused if key in self.model_fields_set), None)

    def convert(self, name: str, raw: object) -> Value | None:
        """None where the terminal says that it has no value. Raises ValueError for one that makes no sense."""
        if raw is None or raw == "" or raw in self.missing:
            return None
        if isinstance(raw, str) and any(isinstance(each, str) for each in self.tripped):
            return (raw.strip().lower() in [str(each).lower() for each in self.tripped]) != self.invert
        number = _number(raw, name == "disconnected")
        if number in self.missing or math.isnan(number):
            return None
        if self.bit is not None:
            number = _whole(number) >> self.bit & 1
        if name == "disconnected":
            if not self.tripped and number not in (0, 1):
                raise ValueError(f"{number:g} is neither 0 nor 1: give the contact's bit, or the values for tripped")
            return (number in (self.tripped or [1])) != self.invert
        if 0 < abs(number) < _TINY:
            raise ValueError(f"{number:g} is too small to be true")
        value = float(f"{number * self.scale + self.offset:.12g}")
        return _whole(value) if name in ("surge_count", "counter_epoch") else value


def _number(raw: object, is_contact: bool) -> float:
    if is_contact and str(raw).strip().lower() in _WORDS:
        return _WORDS[str(raw).strip().lower()]
    if isinstance(raw, str | int | float) and not isinstance(raw, bool):
        try:
            if not math.isinf(number := float(raw)):
                return raw if isinstance(raw, int) else number
        except (ValueError, OverflowError):
            pass
    raise ValueError(f"{str(raw)[:40]!r} is not a number")


def _whole(number: float) -> int:
    if not math.isfinite(number) or number != int(number):
        raise ValueError(f"{number:g} is not a whole number")
    return int(number)
