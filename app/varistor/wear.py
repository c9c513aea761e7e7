"""Each indicator as wear: 0 when new. Alpha and U_1mA reach 1 at their limits; leakages count in doublings."""

import math
from collections.abc import Callable

from app.varistor.baselines import at_room_temperature, median_of_first, when_new
from app.varistor.reading import Limits
from app.varistor.summary import ROOM_TEMPERATURE_C, Indicator, IndicatorName, Summary

WearOf = Callable[[float, float], float]  # from a value and the temperature at which it was measured
WEARING: tuple[IndicatorName, ...] = ("alpha", "u_1ma_v", "leakage_ua", "online_leakage_ua")
_FLOOR_UA = 0.1  # so that a leakage of 0 has a logarithm
_RIDGE_KELVIN_SQUARED = 100  # keeps the slope near 0 until the temperature has moved by about 10 K
_MAX_PER_KELVIN = 0.08


def per_kelvin(indicator: Indicator) -> float:
    """Estimate the rise of ln(leakage) per kelvin from the module's own readings, held to 0-0.08.

    It is a ridge regression of the changes in ln(leakage) between readings on those in temperature.
    """
    return min(max(indicator.warming_effect / (indicator.warming_squared + _RIDGE_KELVIN_SQUARED), 0), _MAX_PER_KELVIN)


def wear_function(summary: Summary, name: IndicatorName, limits: Limits) -> WearOf:
    """Return the function from an indicator's value, and the temperature in °C, to this module's wear.

    - Alpha: 1 - health.
    - U_1mA: its drift at room temperature over the limit on that drift, positive in the direction that it has gone.
    - Leakages: log2 of the value at room temperature over that when new.
    """
    indicator = summary.indicators[name]
    if name == "alpha":
        new = when_new(summary, name, limits)
        margin = max(new - limits.alpha_end_of_life, 0.05 * limits.alpha_end_of_life)
        return lambda alpha, _: 1 - (alpha - limits.alpha_end_of_life) / margin
    if name == "u_1ma_v":
        new = when_new(summary, name, limits)
        # It can fail in either direction; the way it has gone counts as wear.
        limit = math.copysign(limits.u_1ma_drift_limit, at_room_temperature(indicator.last, limits) - new or -1)
        change = limits.u_1ma_change_per_kelvin
        return lambda volts, degrees: (volts / (1 + change * (degrees - ROOM_TEMPERATURE_C)) / new - 1) / limit
    slope = per_kelvin(indicator)

    def level(microamps: float, degrees: float) -> float:
        return (math.log(microamps + _FLOOR_UA) - slope * (degrees - ROOM_TEMPERATURE_C)) / math.log(2)

    firsts = [level(each.value, each.degrees) for each in indicator.first]
    start = median_of_first(firsts)
    return lambda microamps, degrees: level(microamps, degrees) - start


def present_wear(summary: Summary, name: IndicatorName, limits: Limits) -> float:
    """Compute the wear that the indicator's last value shows."""
    last = summary.indicators[name].last
    return wear_function(summary, name, limits)(last.value, last.degrees)
