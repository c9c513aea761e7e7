"""The inputs of the field model: each indicator of wear over time, beside age, surges, dose and temperature.

Whatever is absent is 0, with a flag. `snapshot` reduces one module to plain numbers, and `compute_features` does the
arithmetic on many at once. How often a terminal posts says nothing of its module, so no feature may show it.
"""

import math
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

import numpy as np

from app.arrays import Array
from app.times import DAY
from app.varistor.features import interpolate_rows
from app.varistor.reading import Limits
from app.varistor.series import OLDER, RECENT
from app.varistor.summary import DOSE_EXPONENT, INDICATORS, ROOM_TEMPERATURE_C, IndicatorName, Summary
from app.varistor.wear import WEARING, per_kelvin, wear_function

Evidence = Literal["age", "surge_count", "dose", "temperature_c", "alpha", "u_1ma_v", "leakage_ua", "online_leakage_ua"]
YEAR = 365
STEPS, _PER_STEP, _PER_INDICATOR, _PER_MODULE = 8, 2, 19, 19
CHANNELS, STATICS = _PER_STEP * len(WEARING), _PER_INDICATOR * len(WEARING) + _PER_MODULE
FEATURE_COUNT = STEPS * CHANNELS + STATICS + 1
LOG_LINEAR_LIFE = FEATURE_COUNT - 1  # the column: ln(days) until a straight line reaches alpha's or U_1mA's limit
_POINTS = OLDER + RECENT
_USUAL_RATING_KA = 20
_LONGEST_LINE = math.log(15_000)
# how fast each of three fitted lines forgets, in shares of the time observed
_MEMORIES = np.array([0.07, 0.25, 100])[:, None, None]
_EVEN = np.linspace(1, 0, STEPS)
_FRESH_DAYS, _MANY_POINTS = 30, 12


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


def evidence_of(summary: Summary) -> list[Evidence]:
    """List the kinds of evidence in a summary. Age is always one, if only as the time since first seen."""
    counts: dict[Evidence, int] = {"age": 1, "surge_count": summary.counted, "dose": summary.dosed_surges}
    return [*(name for name in counts if counts[name]), *(name for name in INDICATORS if name in summary.indicators)]


def age_days(summary: Summary, installed_at: int | None, at: int) -> int:
    """Count the calendar days from the installation, or else from the first reading, to `at`."""
    born = installed_at if installed_at is not None else summary.first_at if summary.readings else at
    return max(at // DAY - born // DAY, 0)


def snapshot(
    summary: Summary, limits: Limits, installed_at: int | None, at: int, hidden: Collection[Evidence] = ()
) -> Snapshot:
    """Describe a module as of the day of `at`. The `hidden` evidence is treated as absent."""
    today, installed_at = at // DAY, None if "age" in hidden else installed_at
    age = age_days(summary, installed_at, at)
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
    names = (name for name in WEARING if name in summary.indicators and name not in hidden)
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
    rating = limits.nominal_discharge_ka or _USUAL_RATING_KA
    impulses = summary.dose / rating**DOSE_EXPONENT * max(summary.surges_seen / summary.dosed_surges, 1)
    return [
        1 if limits.nominal_discharge_ka else 0.5,
        math.log(impulses + 1e-5) / 4,
        math.log(impulses * YEAR / (watched + 60) + 1e-5) / 4,
        math.log((summary.typical_current_ka or 0) / rating + 1e-3) / 2,
        min(summary.highest_peak_ka / (limits.max_discharge_ka or 2 * rating), 3),
    ]


def _temperature(summary: Summary) -> list[float]:
    """Return a flag, and the mean temperature above 25 °C in units of 15 K."""
    days = summary.indicators["temperature_c"].by_day
    total = sum(each.value for each in days.older) + sum(each.value for each in days.recent)
    return [1, (total / days.points - ROOM_TEMPERATURE_C) / 15]


def _track(summary: Summary, name: IndicatorName, limits: Limits, installed_at: int | None, today: int) -> Track:
    indicator, wear = summary.indicators[name], wear_function(summary, name, limits)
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
        given, extra = None, 30 * per_kelvin(indicator)
    seen_new = installed_at is not None and indicator.first[0].known_at - installed_at < 400 * DAY
    # Several readings on a single day are a history without times, whose wear took longer than that day.
    seen_new |= days.points == 1 and len(indicator.first) > 2
    return Track(WEARING.index(name), max(today - last, 0), days.points, extra, bool(given) or seen_new, curve)


def compute_features(snapshots: Sequence[Snapshot]) -> Array:
    """Compute the field model's input, shape (modules, FEATURE_COUNT).

    A row is a sequence of STEPS x CHANNELS, the statics of each indicator, those of the module, and LOG_LINEAR_LIFE.
    """
    count = len(snapshots)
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
