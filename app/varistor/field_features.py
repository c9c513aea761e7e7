"""The inputs of the field model. A worse history raises some of them and lowers none.

Worse means older, longer untested, more or larger surges, or more wear. More wear is the same readings plus an extra
that never shrinks from one to the next: a worse last reading, a step, or a steeper decline. Where the temperature
varies, extra leakage is a factor, as warmth's is. Weighted means and slopes rise with it, as long as their weights
depend on nothing but times and temperatures.

So there are no flags, no surge rates and no estimates of noise: each of those can fall as a history gets worse. What
was never measured shows no wear, and has been untested all its life.
"""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from app.arrays import Array
from app.times import DAY
from app.varistor.baselines import at_room_temperature, doubted_first, entered_when_new, first_values
from app.varistor.case import Case, Evidence
from app.varistor.curves import YEAR
from app.varistor.leakage import STEEPEST_PER_KELVIN
from app.varistor.series import OLDER, RECENT
from app.varistor.summary import DOSE_EXPONENT, ROOM_TEMPERATURE_C, IndicatorName, Summary
from app.varistor.technologies import WEARING

# The sequence looks at the course with ever shorter memories, each a share of the time observed.
_MEMORIES = np.array([4, 1, 0.4, 0.2, 0.1, 0.05])[:, None, None]
STEPS, _PER_STEP, _PER_INDICATOR = len(_MEMORIES), 4, 6
CHANNELS = _PER_STEP * len(WEARING)
# The widths of the parts of a row: see `compute_features`.
COURSE, LINES, WEAR, STRESS, OVERSTRESS = STEPS * CHANNELS, 2 * STEPS, _PER_INDICATOR * len(WEARING), 21, 3
FEATURE_COUNT = COURSE + LINES + WEAR + STRESS + OVERSTRESS
LONGEST_LINE_DAYS = 15_000
OLDEST_YEARS = 30  # too few simulated modules get older for the model to learn from

_POINTS = 1 + OLDER + RECENT
_FIRST_LEAKAGE = WEARING.index("leakage_ua")
# Of one reading of each indicator, in wear. A slope counts half where it is twice what this noise would give.
_NOISE = np.array([0.05, 0.025, 0.03, 0.03])
_SETTLING = 0.25  # U_1mA may rise by this share of its limit early in life without being worn
_ALIKE_KELVIN = 6
_SMALLEST_ONLINE_UA = 20
_HIGH_ONLINE = 0.3  # the share of its limit from which leakage in service counts, whatever it was when new


class _Track(NamedTuple):
    """One indicator of one module. Its wear is (value - new) / scale, which is 1 at alpha's or U_1mA's limit."""

    place: int  # in WEARING
    new: float
    scale: float
    per_kelvin: float  # of U_1mA
    present: float  # how bad the last value is, whatever it was when new
    untested_days: int
    unobserved_days: int  # before the first point and after the last
    curve: list[float]  # (day, value, °C, readings) for each point, padded at the front


def _track(case: Case, name: IndicatorName, age: int) -> _Track:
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
        scale, present = (
            max(new, _SMALLEST_ONLINE_UA),
            math.log(max(last / (_HIGH_ONLINE * limits.online_leakage_limit_ua), 1)),
        )
    days, first = indicator.by_day, indicator.first[0]
    last_day = days.recent[-1].place
    first_day = min(first.known_at // DAY, last_day)
    # Leakages are measured against the first points, and a day keeps only its last. So the first is put back.
    curve = [first_day, first.value, first.degrees, name.endswith("leakage_ua") and days.points == 1]
    curve *= _POINTS - len(days.older) - len(days.recent)
    curve[3:-4:4] = [0] * len(curve[3:-4:4])
    for total in days.older:
        count = total.points
        curve += (total.place / count, total.value / count, total.stress / count, count)
    for point in days.recent:
        curve += (point.place, point.value, point.stress, 1)
    untested = min(max(case.at // DAY - last_day, 0), age)
    unobserved = max(age - (last_day - first_day), untested)
    return _Track(WEARING.index(name), new, scale, per_kelvin, max(present, 0), untested, unobserved, curve)


def _mean_temperature(summary: Summary) -> float:
    days = summary.indicators["temperature_c"].by_day
    return (sum(each.value for each in days.older) + sum(each.value for each in days.recent)) / days.points


def _hides_tests(hidden: Collection[Evidence]) -> bool:
    return bool(hidden) and all(name in hidden for name in WEARING)


def _stress(case: Case, hidden: Collection[Evidence]) -> tuple[float, ...]:
    """Return counts of surges, the mean warmth above 25 °C, doses in impulses of In, and peaks as shares of Imax."""
    summary, counts, doses = case.summary, "surge_count" not in hidden, "dose" not in hidden
    highest_ka = case.limits.max_discharge_ka or 2 * case.nominal_ka
    surges, dose, peak = summary.surges_at_test, summary.dose_at_test, summary.untested_peak_ka
    if _hides_tests(hidden):
        surges, dose, peak = 0, 0, summary.highest_peak_ka
    has_temperature = "temperature_c" in summary.indicators and "temperature_c" not in hidden
    return (
        counts * case.surges_ever,
        counts * summary.surges_seen,
        counts * max(summary.surges_seen - doses * summary.dosed_surges, 0),  # of unknown size
        counts * (summary.surges_seen - surges),
        _mean_temperature(summary) - ROOM_TEMPERATURE_C if has_temperature else 0,
        doses * case.impulses,
        doses * summary.highest_peak_ka / highest_ka,
        doses * (summary.dose - dose) / case.nominal_ka**DOSE_EXPONENT,
        doses * peak / highest_ka,
    )


def compute_features(cases: Sequence[Case], hidden: Collection[Evidence] = ()) -> Array:
    """Compute the field model's input, shape (modules, FEATURE_COUNT), as if the `hidden` evidence were absent.

    A row has these parts:

    - COURSE: a sequence of STEPS x CHANNELS, none negative.
    - LINES: for each memory, how soon a straight line reaches alpha's or U_1mA's limit; then the same for the leakages.
    - WEAR: each indicator's present wear.
    - STRESS: the time for which each indicator went unmeasured, the age, surges, dose and temperature.
    - OVERSTRESS: the dose and the highest peak since the last test.
    """
    count = len(cases)
    ages = [(each._replace(installed_at=None) if "age" in hidden else each).age_days for each in cases]
    sequence = np.zeros((count, STEPS, len(WEARING), _PER_STEP))
    wear = np.zeros((count, len(WEARING), _PER_INDICATOR))
    gaps = np.repeat(np.array(ages, float), 2 * len(WEARING)).reshape(count, len(WEARING), 2)
    found = [
        (row, _track(case, name, age))
        for row, (case, age) in enumerate(zip(cases, ages, strict=True))
        for name in case.measured
        if name not in hidden
    ]
    if found:
        rows, tracks = zip(*found, strict=True)
        places = [track.place for track in tracks]
        sequence[rows, :, places], wear[rows, places] = _wear_features(tracks)
        gaps[rows, places] = [(track.untested_days, track.unobserved_days) for track in tracks]
    years, stress = (
        np.minimum(np.array(ages)[:, None] / YEAR, OLDEST_YEARS),
        np.array([_stress(each, hidden) for each in cases], float),
    )
    untested = np.minimum(ages, [math.inf if _hides_tests(hidden) else each.untested_days for each in cases])[:, None]
    gaps = np.log1p(gaps / (60, YEAR))
    lines = sequence[:, :, :, -1]
    columns = (
        sequence.reshape(count, -1),
        lines[:, :, :_FIRST_LEAKAGE].max(axis=2),
        lines[:, :, _FIRST_LEAKAGE:].max(axis=2),
        wear.reshape(count, -1),
        gaps.reshape(count, -1),
        gaps.min(axis=1),
        np.log1p(untested / 60),
        years / 10,
        np.log1p(years),
        np.log1p(stress[:, :4]) / 2,
        stress[:, 4:5] / 15,
        np.log1p(stress[:, 5:6] * (1, 30)) / (1, 2),
        stress[:, 6:7],
        np.log1p(stress[:, 7:8] * (1, 30)) / (1, 2),
        stress[:, 8:],
    )
    return np.concatenate(columns, axis=1).astype(np.float32)


def _wear_features(tracks: Sequence[_Track]) -> tuple[Array, Array]:
    """Compute each track's sequence, shape (tracks, STEPS, _PER_STEP), and its statics of wear."""
    present, untested, unobserved = np.array([track[4:7] for track in tracks]).T
    level, rate, sureness, last = _courses(tracks)
    line = np.minimum((np.maximum(1 - level, 0) + 0.01) / np.maximum(rate, 1e-12), 10 * LONGEST_LINE_DAYS)
    left = np.maximum(line - untested, 0.1 * line)
    nearness = (np.log1p(LONGEST_LINE_DAYS / (left + 1)) - math.log(1.1)).clip(0) / 3  # 0 for the longest line
    steps = (np.arcsinh(3 * level), np.log1p(100 * YEAR * rate) / 3, np.log1p(sureness) / 2, nearness)
    statics = (
        present,
        np.arcsinh(3 * last),
        -np.log((np.maximum(1 - level[STEPS // 2], 0) + 0.03) / 1.03) / 2,
        np.arcsinh(3 * (level + rate * untested)[STEPS // 2]),  # what a straight line gives for today
        nearness[:-1].min(axis=0),  # high only for a decline that is steady, and no single step
        np.minimum(last, 1) ** 2 * np.minimum(unobserved / YEAR, 3),  # wear whose pace nobody saw
    )
    return np.stack(steps, axis=2).transpose(1, 0, 2), np.array(statics).T


def _courses(tracks: Sequence[_Track]) -> tuple[Array, Array, Array, Array]:
    """Fit a line to each track's wear with each memory.

    Returns the wear at the last point, its rise in a day, and that rise over what noise would give, each of shape
    (STEPS, tracks); and the last point's own wear. None is negative. Of a leakage, only the rise counts that no
    plausible effect of temperature explains.
    """
    place, new, scale, per_kelvin = np.array([track[:4] for track in tracks]).T[:, :, None]
    day, value, degrees, readings = (
        np.array([track.curve for track in tracks]).reshape(-1, _POINTS, 4).transpose(2, 0, 1)
    )
    is_leakage, warmer = place >= _FIRST_LEAKAGE, degrees - degrees[:, -1:]
    # The day may step back where a clock was wrong, and the weights must still be in the readings' order.
    ago = np.maximum.accumulate((day[:, -1:] - day)[:, ::-1], axis=1)[:, ::-1]
    span = ago[:, :1]
    weight = readings * np.where(is_leakage, np.exp(-((warmer / _ALIKE_KELVIN) ** 2) / 2) + 0.03, 1)

    # Even the shortest memory gives weight to the point before the last.
    kernel = weight * np.exp(-ago / (np.maximum(_MEMORIES * span, 0.7 * ago[:, -2:-1]) + 1e-3))
    kernel /= kernel.sum(axis=2, keepdims=True)
    mean_ago = (kernel * ago).sum(axis=2, keepdims=True)
    to_slope = kernel * (mean_ago - ago)
    to_slope /= (to_slope * (mean_ago - ago)).sum(axis=2, keepdims=True) + 0.01
    to_level = kernel + to_slope * mean_ago
    to_level[:, (span[:, 0] == 0)] = np.eye(_POINTS)[-1]  # a single day has no line
    to_level = np.concatenate((to_level, np.broadcast_to(np.eye(_POINTS)[-1], (1, *ago.shape))))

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


def danger(features: Array) -> Array:
    """Rate how evident each row's danger is, from 0 to 5: by its wear, its pace, or a large untested surge."""
    middle = features[:, :COURSE].reshape(len(features), STEPS, len(WEARING), _PER_STEP)[:, STEPS // 2]
    level, _, sureness, nearness = middle[:, :_FIRST_LEAKAGE].transpose(2, 1, 0)
    signs = (*level**2, *(3 * nearness - 0.8) * sureness.clip(max=1), 2 * features[:, -1])
    rating: Array = np.max(signs, axis=0).clip(0, 5)
    return rating
