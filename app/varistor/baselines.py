"""A module's values when new, and how far it has moved from them. Past readings only."""

from collections.abc import Sequence

from app.varistor.reading import Limits
from app.varistor.summary import BASELINE, ROOM_TEMPERATURE_C, Summary

# How far two sound readings in a row may differ, as a share of their value.
ALPHA_NOISE, U_1MA_NOISE, LEAKAGE_NOISE = 0.05, 0.01, 0.15
_WILD = 3  # times the noise


def starts_wild(first: Sequence[float], noise: float) -> bool:
    """The first value is wild only if the next two agree within noise, far from it. Otherwise it is a real change."""
    if len(first) < BASELINE:
        return False
    allowed = noise * max(first[1], first[2])
    return abs(first[1] - first[2]) <= allowed and abs(first[0] - first[1]) > _WILD * allowed


def _start(first: Sequence[float], noise: float) -> float:
    return first[1] if starts_wild(first, noise) else first[0]


def median_of_first(first: Sequence[float]) -> float:
    """Of the first three values; until then, the first."""
    return sorted(first)[1] if len(first) == BASELINE else first[0]


def alpha_when_new(summary: Summary, limits: Limits) -> float | None:
    """The median may raise it, since alpha can rise at first, but never lowers it: that would hide a fall."""
    first = summary.first_alphas
    return limits.alpha_new or (max(_start(first, ALPHA_NOISE), median_of_first(first)) if first else None)


def leakage_when_new(summary: Summary) -> float | None:
    first = summary.first_leakages
    return min(_start(first, LEAKAGE_NOISE), median_of_first(first)) if first else None


def at_room_temperature(measured: Sequence[float], limits: Limits) -> float:
    """U_1mA, from (volts, degrees)."""
    volts, degrees = measured
    return volts / (1 + limits.u_1ma_change_per_kelvin * (degrees - ROOM_TEMPERATURE_C))


def first_u_1ma(summary: Summary, limits: Limits) -> list[float]:
    return [at_room_temperature(pair, limits) for pair in summary.first_u_1ma]


def u_1ma_drift(summary: Summary, limits: Limits) -> float | None:
    """The relative change of U_1mA, with both values taken to 25 degrees."""
    if not summary.last_u_1ma:
        return None
    new = limits.u_1ma_new_v or _start(first_u_1ma(summary, limits), U_1MA_NOISE)
    return at_room_temperature(summary.last_u_1ma, limits) / new - 1
