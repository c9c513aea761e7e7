"""Version 1 of the life model's inputs, which users' older bundles need. New bundles use `life_features`.

A row of inputs is a sequence of STEPS x CHANNELS for the BiLSTM, followed by STATICS single numbers. The sequence has
two views side by side: the whole life so far at even steps, and the latest readings. Alpha appears as health, so that
the limit is 0 and a new module 1.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from app.arrays import Array
from app.varistor.alpha_history import ALPHA_COLUMNS, alpha_columns, alpha_history, recent_health
from app.varistor.baselines import at_room_temperature, first_values, median_of_first
from app.varistor.life import Features
from app.varistor.reading import Limits
from app.varistor.series import OLDER, RECENT
from app.varistor.summary import IndicatorName, Summary
from app.varistor.surges import DOSE_EXPONENT

STEPS, CHANNELS, STATICS = RECENT, 5, 29
FEATURE_COUNT = STEPS * CHANNELS + STATICS

_EVEN = np.linspace(0, 1, STEPS)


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


def snapshot(summary: Summary, limits: Limits) -> list[float]:
    """Flatten a summary into `alpha_columns` and `_Scalars`.

    Values when new are plain medians here, unlike in the rules, because this version's bundles were trained with those.
    """

    def new(name: IndicatorName) -> float:
        return median_of_first(first_values(summary, name, limits))

    alphas, degrees = summary.alphas, summary.indicators["alpha"].last.temperature_c
    u_1ma, leakage = summary.indicators.get("u_1ma_v"), summary.latest("leakage_ua")
    drift = at_room_temperature(u_1ma.last, limits) / (limits.u_1ma_new_v or new("u_1ma_v")) - 1 if u_1ma else 0.0
    row = alpha_columns(alphas)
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
    recent, means, counts = alpha_history(table)
    scalars = _Scalars(*table[:, ALPHA_COLUMNS:].T)
    limit, points, first = scalars.alpha_limit, scalars.points, scalars.first_position
    margin, raw, health, slopes, level, noise, wild = recent_health(
        recent, scalars.alpha_new, limit, points, scalars.roughness
    )
    position = recent[:, :, 0]
    ago = position[:, -1:] - position

    # Join the means of the older points and the recent points, and interpolate them at even steps of age.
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
    falls = [-slope * age for slope in slopes]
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
