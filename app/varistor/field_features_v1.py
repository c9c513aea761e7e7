"""The inputs of `field` bundles of feature version 1, which users may have trained. New ones use `field_features`.

Whatever is absent is 0, with a flag. `_snapshot` reduces one module to plain numbers, and `compute_features` does the
arithmetic on many at once.
"""

import math
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from app.arrays import Array
from app.times import DAY
from app.varistor.baselines import at_room_temperature, median_of_first, when_new
from app.varistor.case import USUAL_RATING_KA, Case, Evidence
from app.varistor.curves import DAYS, YEAR
from app.varistor.life_features_v1 import interpolate_rows
from app.varistor.reading import Limits
from app.varistor.series import OLDER, RECENT
from app.varistor.summary import ROOM_TEMPERATURE_C, Indicator, IndicatorName, Summary
from app.varistor.surges import DOSE_EXPONENT
from app.varistor.technologies import WEARING

STEPS, _PER_STEP, _PER_INDICATOR, _PER_MODULE = 8, 2, 19, 19
CHANNELS, STATICS = _PER_STEP * len(WEARING), _PER_INDICATOR * len(WEARING) + _PER_MODULE
FEATURE_COUNT = STEPS * CHANNELS + STATICS + 1
LOG_LINEAR_LIFE = FEATURE_COUNT - 1  # the column: ln(days) until a straight line reaches alpha's or U_1mA's limit
_POINTS = OLDER + RECENT
OLDEST_YEARS = 15  # these models' risk falls with age beyond it
_LONGEST_LINE = math.log(15_000)
# how fast each of three fitted lines forgets, in shares of the time observed
_MEMORIES = np.array([0.07, 0.25, 100])[:, None, None]
_EVEN = np.linspace(1, 0, STEPS)
_FRESH_DAYS, _MANY_POINTS = 30, 12
_FLOOR_UA = 0.1  # so that a leakage of 0 has a logarithm
_RIDGE_KELVIN_SQUARED = 100  # keeps the slope near 0 until the temperature has moved by about 10 K
_MAX_PER_KELVIN = 0.08


class Track(NamedTuple):
    """The wear of one indicator of one module over time."""

    place: int  # the indicator's index in WEARING
    days_stale: float
    points: int
    extra: float  # one more number, such as alpha's ratio to its limit: see `_track`
    from_new: bool  # its value when new was given, or measured early in its life
    curve: list[float]  # (days before the last point, wear, readings) for each point, padded at the front


class Snapshot(NamedTuple):
    """One module on one day: numbers about the whole module, and a track for each measured indicator."""

    module: list[float]
    tracks: list[Track]


def _unusable(summary: Summary) -> tuple[Evidence, ...]:
    """Name the evidence to hide because the readings came within 30 days and without times, as from a file.

    Such surges say nothing of how often surges come.
    """
    came_at_once = summary.readings > 1 and not summary.last_timed and summary.newest_at - summary.first_at < 30 * DAY
    return ("surge_count", "dose") if came_at_once else ()


def _snapshot(case: Case, hidden: Collection[Evidence]) -> Snapshot:
    """Describe a module, with its age capped at OLDEST_YEARS. The `hidden` evidence is treated as absent."""
    summary, limits, today, hidden = case.summary, case.limits, case.at // DAY, (*hidden, *_unusable(case.summary))
    installed_at = None
    if case.installed_at is not None and "age" not in hidden:
        installed_at = max(case.installed_at, case.at - OLDEST_YEARS * YEAR * DAY)
    born = installed_at if installed_at is not None else summary.first_at if summary.readings else case.at
    age = max(today - born // DAY, 0)
    watched = max(summary.newest_at // DAY - summary.first_at // DAY, 0)
    module = [
        _log_years(age),
        min(age / YEAR, 40) / 10,
        installed_at is not None,
        summary.readings > 0,
        _log_years(watched),
        _log_years(max(today - summary.newest_at // DAY if summary.readings else 0, _FRESH_DAYS)),
        summary.has_contact,
        *(_surges(summary, age, watched) if summary.counted and "surge_count" not in hidden else [0] * 5),
        *(_dose(summary, limits, watched) if summary.dosed_surges and "dose" not in hidden else [0] * 5),
        *(
            _temperature(summary)
            if "temperature_c" in summary.indicators and "temperature_c" not in hidden
            else [0] * 2
        ),
    ]
    names = (name for name in case.measured if name not in hidden)
    return Snapshot(module, [_track(summary, name, limits, installed_at, today) for name in names])


def _log_years(days: float) -> float:
    return math.log(days / YEAR + 0.03) / 2


def _surges(summary: Summary, age: int, watched: int) -> list[float]:
    """Return a flag, the surges seen and ever, and the yearly rate of each, on log scales. Spans are in days."""
    seen = summary.surges_seen
    ever = seen if summary.seen_from_new else seen + summary.first_position  # a counter may be older than its module
    rate, lifelong = (seen + 0.5) * YEAR / (watched + 60), (ever + 0.5) * YEAR / (age + 60)
    return [
        1,
        math.log1p(seen) / 3,
        math.log1p(min(ever, 5000)) / 3,
        math.log(rate) / 2,
        math.log(min(lifelong, 5000)) / 2,
    ]


def _dose(summary: Summary, limits: Limits, watched: int) -> list[float]:
    """Return a flag, the dose, the yearly dose, and the typical and highest peaks, relative to the ratings.

    The dose is in impulses of the part's nominal current. Surges without a peak count as typical ones.
    """
    rating = limits.nominal_discharge_ka or USUAL_RATING_KA
    impulses = summary.dose / rating**DOSE_EXPONENT * max(summary.surges_seen / summary.dosed_surges, 1)
    return [
        1 if limits.nominal_discharge_ka else 0.5,
        math.log(impulses + 1e-5) / 4,
        math.log(impulses * YEAR / (watched + 60) + 1e-5) / 4,
        math.log((summary.typical_current_ka or 0) / rating + 1e-3) / 2,
        min(summary.largest_size_ka / (limits.max_discharge_ka or 2 * rating), 3),
    ]


def _temperature(summary: Summary) -> list[float]:
    """Return a flag, and the mean temperature above 25 °C in units of 15 K."""
    days = summary.indicators["temperature_c"].by_day
    total = sum(each.value for each in days.older) + sum(each.value for each in days.recent)
    return [1, (total / days.points - ROOM_TEMPERATURE_C) / 15]


def _per_kelvin(indicator: Indicator) -> float:
    """Estimate the rise of ln(leakage) per kelvin from the module's own readings, held to 0-0.08.

    It is a ridge regression of the changes in ln(leakage) between readings on those in temperature.
    """
    return min(max(indicator.warming_effect / (indicator.warming_squared + _RIDGE_KELVIN_SQUARED), 0), _MAX_PER_KELVIN)


def _wear_function(summary: Summary, name: IndicatorName, limits: Limits) -> Callable[[float, float], float]:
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
    slope = _per_kelvin(indicator)

    def level(microamps: float, degrees: float) -> float:
        return (math.log(microamps + _FLOOR_UA) - slope * (degrees - ROOM_TEMPERATURE_C)) / math.log(2)

    firsts = [level(each.value, each.degrees) for each in indicator.first]
    start = median_of_first(firsts)
    return lambda microamps, degrees: level(microamps, degrees) - start


def _track(summary: Summary, name: IndicatorName, limits: Limits, installed_at: int | None, today: int) -> Track:
    indicator, wear = summary.indicators[name], _wear_function(summary, name, limits)
    days, last = indicator.by_day, indicator.by_day.recent[-1].place
    curve: list[float] = []
    for total in days.older:
        count = total.points
        curve += (last - total.place / count, wear(total.value / count, total.stress / count), count)
    for point in days.recent:
        curve += (last - point.place, wear(point.value, point.stress), 1)
    curve[:0] = (curve[0], curve[1], 0) * (_POINTS - len(curve) // 3)
    if name == "alpha":
        given, extra = limits.alpha_new, math.log(max(indicator.last.value / limits.alpha_end_of_life, 0.5))
    elif name == "u_1ma_v":
        given, extra = limits.u_1ma_new_v, math.log(limits.u_1ma_drift_limit / 0.1)
    elif name == "leakage_ua":
        given, extra = None, math.log((indicator.last.value + 0.1) / limits.leakage_limit_ua) / 3
    else:
        given, extra = None, 30 * _per_kelvin(indicator)
    seen_new = installed_at is not None and indicator.first[0].known_at - installed_at < 400 * DAY
    # Several readings on a single day are a history without times, whose wear took longer than that day.
    seen_new |= days.points == 1 and len(indicator.first) > 2
    return Track(WEARING.index(name), max(today - last, 0), days.points, extra, bool(given) or seen_new, curve)


def compute_features(cases: Sequence[Case], hidden: Collection[Evidence] = ()) -> Array:
    """Compute the field model's input, shape (modules, FEATURE_COUNT).

    A row is a sequence of STEPS x CHANNELS, the statics of each indicator, those of the module, and LOG_LINEAR_LIFE.
    """
    snapshots, count = [_snapshot(each, hidden) for each in cases], len(cases)
    sequence = np.zeros((count, STEPS, len(WEARING), _PER_STEP))
    statics = np.zeros((count, len(WEARING), _PER_INDICATOR))
    linear_life = np.full((count, len(WEARING)), _LONGEST_LINE)
    tracks = [track for each in snapshots for track in each.tracks]
    if tracks:
        rows = np.repeat(np.arange(count), [len(each.tracks) for each in snapshots])
        places = np.array([track.place for track in tracks])
        sequence[rows, :, places], statics[rows, places], linear_life[rows, places] = _track_features(tracks)
    parts = (sequence.reshape(count, -1), statics.reshape(count, -1), np.array([each.module for each in snapshots]))
    with_limits = linear_life[:, : WEARING.index("leakage_ua")]
    return np.concatenate((*parts, with_limits.min(axis=1, keepdims=True)), axis=1).astype(np.float32)


def _track_features(tracks: Sequence[Track]) -> tuple[Array, Array, Array]:
    """Compute each track's sequence, its statics, and ln(days) until a straight line reaches a wear of 1."""
    stale, points, extra, from_new = np.array([track[1:5] for track in tracks], dtype=float).T
    ago, wear, weight = np.array([track.curve for track in tracks]).reshape(len(tracks), _POINTS, 3).transpose(2, 0, 1)
    wear, span = wear.clip(-2, 12), ago[:, 0]
    # Fit three lines whose weights fall off with age at different rates. Even the fastest gives weight to the point
    # before the last.
    memory = np.maximum(_MEMORIES * span[:, None], 0.7 * ago[:, -2:-1]) + 1e-3
    kernel = weight * np.exp(-ago / memory)
    kernel /= kernel.sum(axis=2, keepdims=True)
    mean_ago, mean_wear = (kernel * ago).sum(axis=2), (kernel * wear).sum(axis=2)
    offset = ago - mean_ago[:, :, None]
    slope = -(kernel * offset * wear).sum(axis=2) / ((kernel * offset**2).sum(axis=2) + 0.01)  # a day
    level = mean_wear + slope * mean_ago
    log_days = np.log((np.maximum(1 - level, 0) + 0.01) / np.maximum(slope, 1e-6) + 1).clip(max=_LONGEST_LINE)
    left = np.log(np.maximum(np.exp(log_days[1]) - stale, 0.1 * np.exp(log_days[1])))

    recent, is_real = wear[:, -STEPS:], weight[:, -STEPS:] > 0
    kinks = np.abs(recent[:, 1:-1] - (recent[:, 2:] + recent[:, :-2]) / 2) * is_real[:, :-2]
    noise = kinks.sum(axis=1) / np.maximum(is_real[:, :-2].sum(axis=1), 1)
    whole, lately = (
        interpolate_rows(np.stack((-ago, wear), axis=2), -share * span[:, None] * _EVEN)[:, :, 1] for share in (1, 0.25)
    )
    steps = (np.arcsinh(3 * whole), np.arcsinh(8 * (lately - level[1][:, None])))
    statics = (
        np.ones(len(tracks)),
        *(np.log(days / YEAR + 0.03) / 2 for days in (span, np.maximum(stale, _FRESH_DAYS))),
        np.log(np.minimum(points, _MANY_POINTS)) / 3,
        extra,
        from_new,
        np.log(noise + 0.003) / 2 + 2,
        np.arcsinh(3 * wear[:, -1]),
        np.log(np.maximum(1 - level[1], 0) + 0.03) / 2,
        np.arcsinh(20 * level[0]) / 2,
        *np.arcsinh(3 * level),
        *np.arcsinh(20 * YEAR * slope) / 2,
        *(log_days - 8) / 2,
    )
    return np.stack(steps, axis=2), np.array(statics).T, left


def with_unseen(hazards: Array) -> Array:
    """Move the hazard of having failed unseen from the first interval, where these models put it, to a new column."""
    ahead = np.minimum(hazards[:, :1], hazards[:, 1:2] * DAYS[1] / (DAYS[2] - DAYS[1]))
    return np.hstack((hazards[:, :1] - ahead, ahead, hazards[:, 1:]))
