"""The inputs and outputs of the life model, which forecasts remaining surges. Computed for many modules at once.

A row of inputs is a sequence of STEPS x CHANNELS for the BiLSTM, followed by STATICS single numbers. The sequence has
two views side by side: the whole life so far at even steps, and the latest readings. Alpha appears as health, so that
the limit is 0 and a new module 1.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from app.arrays import Array
from app.varistor.baselines import at_room_temperature, first_values, median_of_first
from app.varistor.reading import Limits
from app.varistor.series import OLDER, RECENT
from app.varistor.summary import DOSE_EXPONENT, IndicatorName, Summary

MIN_POINTS = 4
STEPS, CHANNELS, STATICS = RECENT, 5, 29
FEATURE_COUNT = STEPS * CHANNELS + STATICS
LOG_AGE, LOG_LINEAR_LIFE = STEPS * CHANNELS, STEPS * CHANNELS + 1  # columns

# The model's output: quantiles of ln(remaining surges), the next health less the present level,
# and the share of that level still left after each part of the remaining life.
QUANTILES = (0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95)
P05, P50, P95, NEXT_HEALTH = 0, 3, 6, 7
LIFE_PARTS = (0.25, 0.5, 0.75)
OUTPUT_COUNT = len(QUANTILES) + 1 + len(LIFE_PARTS)

_SLOPE_SPANS = (2, 4, 8, 12)
_EVEN = np.linspace(0, 1, STEPS)


@dataclass(frozen=True)
class Features:
    """The life model's input, and what turns its output back into alpha. Each has a row per module."""

    # The input, shape (modules, FEATURE_COUNT).
    matrix: Array
    level: Array  # present health, with the noise smoothed away
    noise: Array  # of one reading, in health
    margin: Array  # alpha when new minus the limit, so that alpha = limit + margin * health
    wild: Array  # the latest reading is far from the ones before


class _Scalars(NamedTuple):
    """The last columns of a snapshot: numbers for one module, or an array of each for many."""

    alpha_new: Any
    alpha_limit: Any
    points: Any
    first_position: Any
    mid_life: Any
    knows_new: Any
    roughness: Any
    dosed_surges: Any
    has_u_1ma: Any
    drift_share: Any
    leakage_growth: Any
    warming: Any


_OLDER_START, _COUNTS_START, _SCALARS_START = 3 * RECENT, 3 * (RECENT + OLDER), 3 * RECENT + 4 * OLDER
SNAPSHOT_WIDTH = _SCALARS_START + len(_Scalars._fields)


def snapshot(summary: Summary, limits: Limits) -> list[float]:
    """Flatten a summary with at least MIN_POINTS alphas into a row of SNAPSHOT_WIDTH numbers.

    The row holds the recent points, the sums of older points, their counts, and `_Scalars`. Short lists are padded at
    the front. Values when new are plain medians here, unlike in the rules, because bundles of this feature version were
    trained with those.
    """

    def new(name: IndicatorName) -> float:
        return median_of_first(first_values(summary, name, limits))

    alphas, degrees = summary.alphas, summary.indicators["alpha"].last.temperature_c
    u_1ma, leakage = summary.indicators.get("u_1ma_v"), summary.latest("leakage_ua")
    drift = at_room_temperature(u_1ma.last, limits) / (limits.u_1ma_new_v or new("u_1ma_v")) - 1 if u_1ma else 0.0
    row: list[float] = []
    for point in alphas.recent[:1] * (RECENT - len(alphas.recent)) + alphas.recent:
        row += (point.place, point.value, point.stress)
    missing = OLDER - len(alphas.older)
    row += [0.0] * (3 * missing)
    for total in alphas.older:
        row += (total.place, total.value, total.stress)
    row += [0] * missing + [total.points for total in alphas.older]
    row += _Scalars(
        alpha_new=limits.alpha_new or new("alpha"),
        alpha_limit=limits.alpha_end_of_life,
        points=alphas.points,
        first_position=summary.first_position,
        mid_life=summary.mid_life,
        knows_new=summary.mid_life and limits.alpha_new is not None,
        roughness=alphas.roughness,
        dosed_surges=summary.dosed_surges,
        has_u_1ma=u_1ma is not None,
        drift_share=drift / limits.u_1ma_drift_limit,
        leakage_growth=0.0 if leakage is None else math.log((leakage + 1) / (new("leakage_ua") + 1)),
        warming=0.0 if degrees is None else degrees - (summary.usual_temperature_c or 0.0),
    )
    return row


def features_of(modules: Sequence[tuple[Summary, Limits]]) -> Features:
    """Compute the features of modules that each have at least MIN_POINTS alphas."""
    return compute_features([snapshot(summary, limits) for summary, limits in modules])


def compute_features(snapshots: Sequence[list[float]] | Array) -> Features:
    """Compute the life model's features from rows made by `snapshot`.

    The channels are health over the whole life, its steps, how unevenly the dose came, the recent health around the
    present level, and how long ago each recent reading was. Ages and slopes are measured in surges.
    """
    table = np.asarray(snapshots, dtype=float)
    recent = table[:, :_OLDER_START].reshape(-1, RECENT, 3)
    older = table[:, _OLDER_START:_COUNTS_START].reshape(-1, OLDER, 3)
    counts = table[:, _COUNTS_START:_SCALARS_START]
    scalars = _Scalars(*table[:, _SCALARS_START:].T)
    new, limit, points, first = scalars.alpha_new, scalars.alpha_limit, scalars.points, scalars.first_position
    margin = np.maximum(new - limit, 0.05 * limit)
    real = np.arange(RECENT) >= RECENT - points[:, None]

    position, raw = recent[:, :, 0], ((recent[:, :, 1] - limit[:, None]) / margin[:, None]).clip(-0.5, 2.5)
    noise = _noise(raw, real, scalars.roughness * recent[:, :, 1].mean(axis=1) / margin, points)
    health, wild = _without_wild_readings(raw, real, position, noise)
    ago = position[:, -1:] - position
    fits = [_line(ago[:, -span:], health[:, -span:], real[:, -span:]) for span in _SLOPE_SPANS]
    level = _present_level(fits, noise)

    # Join the means of the older points and the recent points, and interpolate them at even steps of age.
    means = older / np.maximum(counts, 1)[:, :, None]
    means[:, :, 1] = ((means[:, :, 1] - limit[:, None]) / margin[:, None]).clip(-0.5, 2.5)
    curve = np.concatenate((means, np.stack((position, health, recent[:, :, 2]), axis=2)), axis=1)
    rows = np.arange(len(table))[:, None]
    curve = curve[rows, np.maximum(np.arange(OLDER + RECENT), (counts == 0).sum(axis=1, keepdims=True))]
    age = np.maximum(position[:, -1] - first, 1)
    whole = interpolate_rows(curve, first[:, None] + age[:, None] * _EVEN)
    life, dose = whole[:, :, 1], whole[:, :, 2]
    dose_range = dose[:, -1:] - dose[:, :1]
    dose_share = np.where(dose_range > 0, (dose - dose[:, :1]) / np.maximum(dose_range, 1e-30) - _EVEN, 0)

    # A fall is the health lost per surge times the present age, so it does not depend on how long lives are.
    falls = [-slope * age for _, slope in fits]
    falls += [(life[:, -k - 1] - level) * (STEPS - 1) / k for k in (2, 4, 7, 11)]
    late_fall = np.maximum((falls[4] + falls[5]) / 2, 0)
    linear_life = (np.maximum(level, 0) + 0.02) / (late_fall + 0.05)
    mean_dose = recent[:, -1, 2] / np.maximum(scalars.dosed_surges, 1)
    statics = [
        np.log(age + 2),
        np.log(linear_life * age + 1),
        np.log(linear_life),
        level,
        np.log(np.maximum(level, 0) + 0.03),
        np.arcsinh(10 * (raw[:, -1] - level)),
        life.max(axis=1) - level,
        *(np.arcsinh(2 * fall) for fall in falls),
        np.log(noise + 0.003),
        np.log(margin / limit),
        np.log(margin / limit * np.maximum(level, 0) + 0.05),
        np.log((age + 1) / points),
        np.log1p(ago[:, 0]) - np.log1p(age),
        scalars.mid_life * np.log1p(first / age),
        scalars.mid_life,
        scalars.knows_new,
        scalars.dosed_surges > 0,
        np.log(np.where(mean_dose > 0, mean_dose, 1)) / DOSE_EXPONENT,
        scalars.has_u_1ma,
        scalars.drift_share.clip(-1.5, 1.5),
        scalars.leakage_growth.clip(-1, 4),
        (scalars.warming / 20).clip(-2, 2),
    ]
    steps = np.diff(life, axis=1, prepend=life[:, :1])
    channels = [
        life,
        np.arcsinh(10 * steps),
        dose_share,
        np.arcsinh(5 * (health - level[:, None])),
        ago / ago[:, :1].clip(1),
    ]
    matrix = np.concatenate((np.stack(channels, axis=2).reshape(len(table), -1), np.array(statics).T), axis=1)
    return Features(matrix.astype(np.float32), level, noise, margin, wild)


def _noise(health: Array, real: Array, older_sum: Array, points: Array) -> Array:
    """Estimate the scatter of one reading, in health, from how far points lie from their neighbours' mean."""
    kinks = np.where(real[:, :-2], np.abs(health[:, 1:-1] - (health[:, 2:] + health[:, :-2]) / 2), np.inf)
    kinks.sort(axis=1)
    count = real[:, :-2].sum(axis=1)
    recent = 1.3 * kinks[np.arange(len(kinks)), (count - 1) // 2]
    retired = np.maximum(points - RECENT, 0)
    noise: Array = (recent * 2 * count + older_sum) / (2 * count + retired)
    return noise


def _without_wild_readings(raw: Array, real: Array, position: Array, noise: Array) -> tuple[Array, Array]:
    """Replace points that lie far from both neighbours. Also return whether each latest point is wild.

    The latest point has only one neighbour and may be a real step, so it is replaced only if it leaps upwards.
    """
    far = (5 * noise + 0.04)[:, None]
    low, high = np.minimum(raw[:, :-2], raw[:, 2:]), np.maximum(raw[:, :-2], raw[:, 2:])
    health = raw.copy()
    inner = raw[:, 1:-1]
    health[:, 1:-1] = np.where((inner < low - far) | (inner > high + far), (low + high) / 2, inner)
    rows, start = np.arange(len(raw)), RECENT - real.sum(axis=1)
    second, third = health[rows, start + 1], health[rows, start + 2]
    odd_start = np.abs(health[rows, start] - second) > far[:, 0] + 0.1 + 3 * np.abs(second - third)
    health = np.where(odd_start[:, None] & (np.arange(RECENT) <= start[:, None]), second[:, None], health)
    gaps = np.maximum(position[:, -1] - position[:, -2], 1) / np.maximum(position[:, -2] - position[:, -4], 1)
    jump = health[:, -1] - health[:, -2]
    wild = np.abs(jump) > far[:, 0] + 0.08 + 3 * gaps * np.abs(health[:, -2] - health[:, -4])
    health[:, -1] = np.where(wild & (jump > 0), health[:, -2], health[:, -1])
    return health, wild


def _line(ago: Array, health: Array, real: Array) -> tuple[Array, Array]:
    """Fit a line through the points that are not padding. Return its health now, and its change per surge."""
    count = real.sum(axis=1)
    mean_ago, mean_health = (ago * real).sum(axis=1) / count, (health * real).sum(axis=1) / count
    centred = (ago - mean_ago[:, None]) * real
    slope = -(centred * health).sum(axis=1) / (centred**2).sum(axis=1)
    return mean_health + slope * mean_ago, slope


def _present_level(fits: list[tuple[Array, Array]], noise: Array) -> Array:
    """Estimate the present health from lines through ever more points.

    A longer line's value is taken whenever it agrees, within the noise, with the estimate so far.
    """
    level = fits[0][0]
    for value, _ in fits[1:]:
        level = np.where(np.abs(value - level) <= 1.5 * noise, value, level)
    return level


def interpolate_rows(curve: Array, places: Array) -> Array:
    """Interpolate each row's points linearly at that row's `places`, holding the end values beyond them.

    `curve` has shape (rows, points, columns) and is sorted by column 0, the axis of `places`. `places` has shape (rows,
    n), and the result (rows, n, columns).
    """
    right = (curve[:, None, :, 0] < places[:, :, None]).sum(axis=2).clip(1, curve.shape[1] - 1)
    rows = np.arange(len(curve))[:, None]
    before, after = curve[rows, right - 1], curve[rows, right]
    share = ((places - before[:, :, 0]) / np.maximum(after[:, :, 0] - before[:, :, 0], 1e-9)).clip(0, 1)
    values: Array = before + share[:, :, None] * (after - before)
    return values
