"""A module's values when new, and how far it has moved from them. Past readings only."""

from collections.abc import Sequence

from app.varistor.reading import Limits
from app.varistor.summary import BASELINE, ROOM_TEMPERATURE_C, IndicatorName, Sample, Summary

# How far two sound readings in a row may differ, as a share of their value.
NOISE: dict[IndicatorName, float] = {"alpha": 0.05, "u_1ma_v": 0.01, "leakage_ua": 0.1}
_WILD = 3  # times the noise


def at_room_temperature(sample: Sample, limits: Limits) -> float:
    """Of U_1mA."""
    return sample.value / (1 + limits.u_1ma_change_per_kelvin * (sample.degrees - ROOM_TEMPERATURE_C))


def first_values(summary: Summary, name: IndicatorName, limits: Limits) -> list[float]:
    samples = summary.indicators[name].first
    return [at_room_temperature(each, limits) if name == "u_1ma_v" else each.value for each in samples]


def first_is_wild(first: Sequence[float], name: IndicatorName) -> bool:
    """The first value is wild only if the next two agree within noise, far from it. Otherwise it is a real change."""
    if len(first) < BASELINE:
        return False
    allowed = NOISE[name] * max(first[1], first[2])
    return abs(first[1] - first[2]) <= allowed and abs(first[0] - first[1]) > _WILD * allowed


def median_of_first(first: Sequence[float]) -> float:
    """Of the first three values; until then, the first."""
    return sorted(first)[1] if len(first) == BASELINE else first[0]


def when_new(first: Sequence[float], name: IndicatorName) -> float:
    """The median may make it healthier, since alpha can rise at first, but never worse: that would hide a fall."""
    start = first[1] if first_is_wild(first, name) else first[0]
    if name == "u_1ma_v":  # which can fail in both directions
        return start
    return (max if name == "alpha" else min)(start, median_of_first(first))
