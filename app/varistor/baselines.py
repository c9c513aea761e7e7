"""A module's values when new, estimated from its first three readings of each indicator."""

from collections.abc import Sequence

from app.varistor.reading import Limits
from app.varistor.summary import BASELINE, ROOM_TEMPERATURE_C, IndicatorName, Sample, Summary

# How far two sound readings in a row may differ, as a share of their value.
NOISE: dict[IndicatorName, float] = {"alpha": 0.05, "u_1ma_v": 0.01, "leakage_ua": 0.1}
_WILD = 3  # times the noise


def at_room_temperature(sample: Sample, limits: Limits) -> float:
    """Correct a sample of U_1mA to 25 °C, in volts: U / (1 + change per kelvin * (T - 25))."""
    return sample.value / (1 + limits.u_1ma_change_per_kelvin * (sample.degrees - ROOM_TEMPERATURE_C))


def first_values(summary: Summary, name: IndicatorName, limits: Limits) -> list[float]:
    """Return an indicator's first values, at most three. U_1mA is corrected to room temperature."""
    samples = summary.indicators[name].first
    return [at_room_temperature(each, limits) if name == "u_1ma_v" else each.value for each in samples]


def first_is_wild(first: Sequence[float], name: IndicatorName) -> bool:
    """Whether the first value is an outlier: the next two agree within noise, and it lies far from them.

    Far is over three times the noise. Of alphas 70, 50, 51 the first is wild; 70, 50, 40 is a real fall.
    """
    if len(first) < BASELINE:
        return False
    allowed = NOISE[name] * max(first[1], first[2])
    return abs(first[1] - first[2]) <= allowed and abs(first[0] - first[1]) > _WILD * allowed


def median_of_first(first: Sequence[float]) -> float:
    """Return the median of the first three values, or the first value while there are fewer."""
    return sorted(first)[1] if len(first) == BASELINE else first[0]


def when_new(first: Sequence[float], name: IndicatorName) -> float:
    """Estimate an indicator's value when new, as the rules use it.

    This is the first value, or the second if the first is wild. The median of the first three takes its place where
    that is healthier (higher alpha, lower leakage), since alpha can rise early in life. A less healthy median is not
    used, as it would hide a fall: alphas 48, 50, 52 give 50, and 52, 50, 48 give 52.
    """
    start = first[1] if first_is_wild(first, name) else first[0]
    if name == "u_1ma_v":  # U_1mA can fail in both directions, so neither is the healthier
        return start
    return (max if name == "alpha" else min)(start, median_of_first(first))
