"""A module's values when new, estimated from its first three readings of each indicator."""

from collections.abc import Sequence

from app.varistor.reading import Limits
from app.varistor.summary import BASELINE, ROOM_TEMPERATURE_C, IndicatorName, Sample, Summary


def at_room_temperature(sample: Sample, limits: Limits) -> float:
    """Correct a sample of U_1mA to 25 °C, in volts: U / (1 + change per kelvin * (T - 25))."""
    return sample.value / (1 + limits.u_1ma_change_per_kelvin * (sample.degrees - ROOM_TEMPERATURE_C))


def polarities_at_room_temperature(sample: Sample, limits: Limits) -> list[float]:
    """Correct each polarity of a sample of U_1mA to 25 °C."""
    factor = at_room_temperature(sample, limits) / sample.value
    return [factor * volts for volts in sample.polarities]


def first_values(summary: Summary, name: IndicatorName, limits: Limits) -> list[float]:
    """Return an indicator's first values, at most three. U_1mA is corrected to room temperature.

    Of two polarities it takes the higher: a new varistor is symmetric, and surges lower one side.
    """
    samples = summary.indicators[name].first
    if name == "u_1ma_v":
        return [max(polarities_at_room_temperature(each, limits)) for each in samples]
    return [max(each.polarities) for each in samples]


def median_of_first(first: Sequence[float]) -> float:
    """Return the median of the first three values, or the first value while there are fewer."""
    return sorted(first)[1] if len(first) == BASELINE else first[0]


def when_new(summary: Summary, name: IndicatorName, limits: Limits) -> float:
    """Return an indicator's value when new: the one that was entered, or else an estimate.

    The estimate is the first value. The median of the first three takes its place where that is healthier (higher
    alpha, lower leakage), since alpha can rise early in life. A less healthy median is not used, as it would hide a
    fall: alphas 48, 50, 52 give 50, and 52, 50, 48 give 52.
    """
    if given := entered_when_new(name, limits):
        return given
    first = first_values(summary, name, limits)
    if name == "u_1ma_v":  # U_1mA can fail in both directions, so neither is the healthier
        return first[0]
    return (max if name == "alpha" else min)(first[0], median_of_first(first))


def entered_when_new(name: IndicatorName, limits: Limits) -> float | None:
    """Return the value when new that the device or its part was given, if any."""
    return limits.alpha_new if name == "alpha" else limits.u_1ma_new_v if name == "u_1ma_v" else None


def lacks_alpha_limit(summary: Summary, limits: Limits) -> bool:
    """Whether alpha has been at or under the fleet's default limit from the start, as in some low-voltage parts.

    That limit then says nothing about the module, and its part needs one of its own.
    """
    indicator, limit = summary.indicators.get("alpha"), limits.alpha_end_of_life
    if indicator is None or limits.alpha_limit_stated:
        return False
    very_first = indicator.passed_over or indicator.first[0]
    return max(very_first.polarities) <= limit and when_new(summary, "alpha", limits) <= limit


def doubted_first(summary: Summary, name: IndicatorName, limits: Limits) -> float | None:
    """Return a first value that was passed over as wild, if by it the module is now near or past its limit.

    6200, 620, 621 V may be a slipped digit, or a module that collapsed after its first test and then held.
    """
    indicator = summary.indicators[name]
    if indicator.passed_over is None or entered_when_new(name, limits):
        return None
    if name == "u_1ma_v":
        first = at_room_temperature(indicator.passed_over, limits)
        has_fallen = at_room_temperature(indicator.last, limits) / first - 1 <= -limits.u_1ma_drift_limit / 2
        return first if has_fallen else None
    first, limit = indicator.passed_over.value, limits.alpha_end_of_life
    has_fallen = name == "alpha" and indicator.last.value - limit <= limits.replace_health * (first - limit)
    return first if has_fallen and first > limit else None
