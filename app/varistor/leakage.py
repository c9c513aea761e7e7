"""Leakage against its limits and its first values, allowing for temperature.

A sound disc's resistive leakage grows by a few per cent for each kelvin, and its capacitive leakage not at all. The
mix in a module's readings is not known, so only a rise that no such slope explains counts as wear.
"""

import math
from typing import Literal, NamedTuple

from app.times import DAY
from app.varistor.reading import Limits
from app.varistor.summary import BASELINE, ROOM_TEMPERATURE_C, Indicator, Sample, Summary
from app.varistor.technologies import shows_wear

STEEPEST_PER_KELVIN = 0.045  # of ln(leakage), in a sound disc
_USUAL_PER_KELVIN, _WARMEST_TEST_C = 0.02, 60.0
_LIKE_KELVIN = 5.0
_SAME_KELVIN = 2.0
_FIRST_DAYS = 365  # long enough to have seen every season
_FLOOR_UA = 0.1  # so that a rise from 0 is finite


class Rise(NamedTuple):
    """The factor by which leakage has grown beyond what temperature can explain, and the value that it grew from."""

    factor: float
    from_ua: float
    temperatures: Literal["like", "unlike", "unknown"]  # at the two ends


def dc_limit_ua(limits: Limits) -> float | None:
    """Return the limit on the DC test's leakage at 25 °C. The fleet's default holds only for a bare varistor."""
    return limits.leakage_limit_ua if limits.leakage_limit_stated or shows_wear("leakage_ua", limits) else None


def share_of_dc_limit(summary: Summary, limits: Limits) -> float:
    """Return the last DC test's leakage as a share of its limit, or 0 without a test or a limit.

    The limit grows by 2 % for each kelvin from 25 to 60 °C: 20 uA allows 30 uA at 45 °C.
    """
    indicator, limit = summary.indicators.get("leakage_ua"), dc_limit_ua(limits)
    if indicator is None or limit is None:
        return 0.0
    warmth = min(max(indicator.last.degrees, ROOM_TEMPERATURE_C), _WARMEST_TEST_C) - ROOM_TEMPERATURE_C
    return indicator.last.value / limit / math.exp(_USUAL_PER_KELVIN * warmth)


def rise_since_new(indicator: Indicator) -> Rise:
    """Compute the rise of the last leakage: over its first sample, first three or first year, whichever is most.

    The first samples alone would hide a rise in every season that is warmer than theirs.
    """
    rises = [_rise(indicator.last, each.value, each.temperature_c) for each in indicator.first]
    over_first = max(rises[0], sorted(rises)[1]) if len(rises) == BASELINE else rises[0]
    return max(over_first, _rise_over_first_year(indicator) or over_first)


def _rise_over_first_year(indicator: Indicator) -> Rise | None:
    """Return the median rise over the three days of the first year that are nearest in temperature.

    Older days are kept as means, and each of those counts for all of its days. None without temperatures.
    """
    last, days, degrees = indicator.last, indicator.by_day, indicator.last.temperature_c
    if degrees is None or indicator.first[0].temperature_c is None:
        return None
    end = indicator.first[0].known_at // DAY + _FIRST_DAYS
    points = [
        (each.value / each.points, each.stress / each.points, each.points)
        for each in days.older
        if each.place < end * each.points
    ]
    points += [(each.value, each.stress, 1) for each in days.recent[:-1] if each.place < end]
    # The sort is stable, so of the days at about the same temperature the earliest come first.
    points.sort(key=lambda point: max(abs(point[1] - degrees), _SAME_KELVIN))
    rises: list[Rise] = []
    for value, temperature, count in points[:BASELINE]:
        rises += [_rise(last, value, temperature)] * min(count, BASELINE)
    return sorted(rises[:BASELINE])[1] if len(rises) >= BASELINE else None


def _rise(last: Sample, from_ua: float, from_c: float | None) -> Rise:
    factor = last.value / max(from_ua, _FLOOR_UA)
    if last.temperature_c is None:
        return Rise(factor, from_ua, "unknown")
    warming = last.temperature_c - (ROOM_TEMPERATURE_C if from_c is None else from_c)
    factor /= math.exp(STEEPEST_PER_KELVIN * max(warming, 0))
    return Rise(factor, from_ua, "like" if from_c is not None and abs(warming) <= _LIKE_KELVIN else "unlike")
