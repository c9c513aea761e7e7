"""Which readings are wild, so that the rules and the models pass them over alike."""

import math
from collections.abc import Sequence
from typing import NamedTuple


class _Scatter(NamedTuple):
    noise: float  # how far two sound readings in a row may differ, as a share of their value
    wears_down: bool
    # Passing over a real first value would give a module that wore quickly a better forecast than one that wore slowly.
    # So a change towards wear is believed, unless it leads from beyond `when_new` into it, by over `fastest_wear`
    # times.
    when_new: tuple[float, float]
    fastest_wear: float


SCATTER = {
    "alpha": _Scatter(0.05, True, (40, 75), 1.3),
    "u_1ma_v": _Scatter(0.01, True, (0, 0), 4),  # each part has its own voltage, so only a slipped digit shows
    "leakage_ua": _Scatter(0.25, False, (0, math.inf), 1),
    "online_leakage_ua": _Scatter(0.25, False, (5, math.inf), 1),  # less is a reading from before it was energised
}
_WILD = 3  # times the noise
_SPIKE = 0.12


def first_is_wild(first: Sequence[float], name: str) -> bool:
    """Whether the first of three values is an outlier: the next two agree, and neither noise nor wear explains it.

    Of alphas 95, 50, 51 the first is wild. 95, 50, 40 is a real fall, and so is 52, 36, 36.
    """
    noise, wears_down, (low, high), fastest_wear = SCATTER[name]
    value, second, third = first
    allowed = noise * max(second, third)
    if abs(second - third) > allowed or abs(value - second) <= _WILD * allowed:
        return False
    if (value > second) != wears_down:
        return True
    is_beyond = value > high and second >= low if wears_down else value < low
    return is_beyond and max(value, second) > fastest_wear * min(value, second)


def is_spike(before: float, value: float, after: float) -> bool:
    """Whether a value lies over 12 % above both of its neighbours, or as far below both. A step is no spike."""
    return value > (1 + _SPIKE) * max(before, after) or value < (1 - _SPIKE) * min(before, after)
