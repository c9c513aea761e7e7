"""The course of each indicator's wear over time, as levels and slopes that can only rise with more wear."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from app.arrays import Array
from app.times import DAY
from app.varistor.baselines import at_room_temperature, doubted_first, entered_when_new, first_values
from app.varistor.case import Case
from app.varistor.curves import YEAR
from app.varistor.leakage import STEEPEST_PER_KELVIN
from app.varistor.series import OLDER, RECENT
from app.varistor.summary import ROOM_TEMPERATURE_C, IndicatorName
from app.varistor.technologies import WEARING

# Lines are fitted with ever shorter memories, each a share of the time observed.
MEMORIES = np.array([4, 1, 0.4, 0.2, 0.1, 0.05])[:, None, None]
_POINTS = 1 + OLDER + RECENT
_LAST_POINT = np.eye(_POINTS)[-1]  # weights that pick the last point alone
FIRST_LEAKAGE = WEARING.index("leakage_ua")
# Of one reading of each indicator, in wear. A slope counts half where it is twice what this noise would give.
_NOISE = np.array([0.05, 0.025, 0.03, 0.03])
_SETTLING = 0.25  # U_1mA may rise by this share of its limit early in life without being worn
_ALIKE_KELVIN = 6
_SMALLEST_ONLINE_UA = 20
_HIGH_ONLINE = 0.3  # the share of its limit from which leakage in service counts, whatever it was when new


class Track(NamedTuple):
    """One indicator of one module. Its wear is (value - new) / scale, which is 1 at alpha's or U_1mA's limit."""

    place: int  # in WEARING
    new: float
    scale: float
    per_kelvin: float  # of U_1mA
    present: float  # how bad the last value is, whatever it was when new
    untested_days: int
    unobserved_days: int  # before the first point and after the last
    curve: list[float]  # (day, value, °C, readings) for each point, padded at the front


def track_of(case: Case, name: IndicatorName, age: int) -> Track:
    """Gather one measured indicator of a module that is `age` days old."""
    summary, limits = case.summary, case.limits
    indicator = summary.indicators[name]
    new = (
        entered_when_new(name, limits) or doubted_first(summary, name, limits) or first_values(summary, name, limits)[0]
    )
    last, per_kelvin, present = indicator.last.value, 0.0, 0.0
    if name == "alpha":
        limit = limits.alpha_end_of_life
        scale, present = -max(new - limit, 0.05 * limit), math.log(2 * limit / last)
    elif name == "u_1ma_v":
        scale, per_kelvin = -new * limits.u_1ma_drift_limit, limits.u_1ma_change_per_kelvin
        if at_room_temperature(indicator.last, limits) > (settled := new - _SETTLING * scale):
            new, scale = settled, (_SETTLING - 1) * scale
    elif name == "leakage_ua":
        warmth = math.exp(STEEPEST_PER_KELVIN * max(indicator.last.degrees - ROOM_TEMPERATURE_C, 0))
        scale, present = limits.leakage_limit_ua, math.asinh(2 * last / warmth / limits.leakage_limit_ua - 0.5)
    else:
        high_ua = _HIGH_ONLINE * limits.online_leakage_limit_ua
        scale, present = max(new, _SMALLEST_ONLINE_UA), math.log(max(last / high_ua, 1))
    days, first = indicator.by_day, indicator.first[0]
    last_day = days.recent[-1].place
    first_day = min(first.known_at // DAY, last_day)
    # Leakages are measured against the first points, and a day keeps only its last. So the first is put back.
    curve = [first_day, first.value, first.degrees, 0] * (_POINTS - len(days.older) - len(days.recent))
    curve[-1] = name.endswith("leakage_ua") and days.points == 1
    for total in days.older:
        count = total.points
        curve += (total.place / count, total.value / count, total.stress / count, count)
    for point in days.recent:
        curve += (point.place, point.value, point.stress, 1)
    untested = min(max(case.at // DAY - last_day, 0), age)
    unobserved = max(age - (last_day - first_day), untested)
    return Track(WEARING.index(name), new, scale, per_kelvin, max(present, 0), untested, unobserved, curve)


def fit_courses(tracks: Sequence[Track]) -> tuple[Array, Array, Array, Array]:
    """Fit a line to each track's wear with each memory.

    Returns the wear at the last point, its rise in a day, and that rise over what noise would give, each of shape
    (memories, tracks); and the last point's own wear. None is negative. Of a leakage, only the rise counts that no
    plausible effect of temperature explains.
    """
    place, new, scale, per_kelvin = np.array([track[:4] for track in tracks]).T[:, :, None]
    day, value, degrees, readings = (
        np.array([track.curve for track in tracks]).reshape(-1, _POINTS, 4).transpose(2, 0, 1)
    )
    is_leakage, warmer = place >= FIRST_LEAKAGE, degrees - degrees[:, -1:]
    # The day may step back where a clock was wrong, and the weights must still be in the readings' order.
    ago = np.maximum.accumulate((day[:, -1:] - day)[:, ::-1], axis=1)[:, ::-1]
    span = ago[:, :1]
    weight = readings * np.where(is_leakage, np.exp(-((warmer / _ALIKE_KELVIN) ** 2) / 2) + 0.03, 1)

    # Even the shortest memory gives weight to the point before the last.
    kernel = weight * np.exp(-ago / (np.maximum(MEMORIES * span, 0.7 * ago[:, -2:-1]) + 1e-3))
    kernel /= kernel.sum(axis=2, keepdims=True)
    mean_ago = (kernel * ago).sum(axis=2, keepdims=True)
    to_slope = kernel * (mean_ago - ago)
    to_slope /= (to_slope * (mean_ago - ago)).sum(axis=2, keepdims=True) + 0.01
    to_level = kernel + to_slope * mean_ago
    to_level[:, (span[:, 0] == 0)] = _LAST_POINT  # a single day has no line
    to_level = np.concatenate((to_level, np.broadcast_to(_LAST_POINT, (1, *ago.shape))))

    value = value / (1 + per_kelvin * (degrees - ROOM_TEMPERATURE_C))
    wear = ((value - new) / scale)[None, None]
    if (rows := is_leakage[:, 0]).any():
        early = weight * np.exp((ago - span) / (np.minimum(0.15 * span, YEAR / 2) + 1e-3))
        to_level[:, rows] -= _reference(early[rows], warmer[rows], (to_level * warmer).sum(axis=2)[:, rows])
        wear = np.stack((wear[0], [(value * np.exp(-STEEPEST_PER_KELVIN * warmer * is_leakage) - new) / scale]))
    level, slope = ((each * wear).sum(axis=3).min(axis=0).clip(0, 50) for each in (to_level, to_slope))
    by_chance = _NOISE[place[:, 0].astype(int)] * np.sqrt((to_slope**2 / np.maximum(readings, 1)).sum(axis=2))
    sureness = slope / (by_chance + 1e-12)
    return level[:-1], slope * sureness**2 / (sureness**2 + 4), sureness, level[-1]


def _reference(early: Array, warmer: Array, wanted: Array) -> Array:
    """Weigh each track's early points for the leakage when new, once for each `wanted` temperature.

    Temperatures are in kelvin above the last point's. Colder and warmer points are mixed so that their mean has the
    wanted one, as far as there are early points on both sides. That cancels the effect of temperature, whatever it is.
    """
    early[:, -1] = 0
    sides = early * np.stack((warmer < 0, warmer >= 0))
    totals = sides.sum(axis=2, keepdims=True)
    sides /= np.maximum(totals, 1e-300)
    has_cold, has_warm = (totals > 0.02 * totals.sum(axis=0))[:, :, 0]
    cold, warm = (sides * warmer).sum(axis=2)
    share = np.where(has_cold & has_warm, ((wanted - cold) / np.maximum(warm - cold, 1e-9)).clip(0, 1), has_warm)
    weights: Array = sides[0] + share[:, :, None] * (sides[1] - sides[0])
    return weights
