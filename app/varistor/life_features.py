"""Version 2 of the life model's inputs, in which a worse history never looks better. Computed for many modules at once.

A history is worse if a surge is larger, or if it has the same readings plus extra wear that never shrinks from one
reading to the next: a lower last alpha, a step from some reading on, or a steeper decline. A row has three parts:

- WEAR never falls for a worse history. It begins with SEQUENCE, the STEPS x CHANNELS that the BiLSTM reads.
- CONTEXT is the same for a worse history: counts, spacing, and which values are known.
- The rest may move either way, so it serves only the next alpha and the shape of the projection.

Alpha appears as its excess over the limit, in units of the limit. Health would not do, because it divides by an alpha
when new that is itself estimated from the readings.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from app.arrays import Array
from app.varistor.alpha_history import ALPHA_COLUMNS, MIN_POINTS, alpha_columns, alpha_history, recent_health
from app.varistor.baselines import at_room_temperature, first_values, median_of_first, when_new
from app.varistor.life import Features
from app.varistor.reading import Limits
from app.varistor.series import RECENT
from app.varistor.summary import Summary

STEPS, CHANNELS = 8, 4
SEQUENCE = slice(0, STEPS * CHANNELS)
WEAR = slice(0, SEQUENCE.stop + 6)
CONTEXT = slice(WEAR.stop, WEAR.stop + 9)
FEATURE_COUNT = CONTEXT.stop + 5
LOG_AGE = CONTEXT.start

_WINDOW_POWERS = np.linspace(0, 1, STEPS - 1)
# In units of the limit: the most that alpha is believed to rise at the latest reading, the fall over a whole life so
# far that noise can hide, and the excess that counts as none.
_LARGEST_RISE, _HIDDEN_FALL, _NO_EXCESS = 0.3, 0.1, 0.04
_SOUND_DRIFT = 0.25  # the share of its limit by which a sound module's U_1mA wanders, either way


class _Scalars(NamedTuple):
    """The last columns of a snapshot: numbers for one module, or an array of each for many."""

    alpha_new: Any
    knows_new: Any
    alpha_limit: Any
    points: Any
    roughness: Any
    first_position: Any
    mid_life: Any
    typical_current_ka: Any  # 0 if unknown
    has_u_1ma: Any
    drift_share: Any  # of U_1mA's limit
    has_leakage: Any
    leakage_ua: Any
    leakage_rise_ua: Any


SNAPSHOT_WIDTH = ALPHA_COLUMNS + len(_Scalars._fields)


def snapshot(summary: Summary, limits: Limits) -> list[float]:
    """Flatten a summary with at least MIN_POINTS alphas into SNAPSHOT_WIDTH numbers: `alpha_columns` and `_Scalars`."""
    alphas, u_1ma, leakage = summary.alphas, summary.indicators.get("u_1ma_v"), summary.indicators.get("leakage_ua")
    drift = at_room_temperature(u_1ma.last, limits) / when_new(summary, "u_1ma_v", limits) - 1 if u_1ma else 0.0
    row = alpha_columns(alphas)
    row += _Scalars(
        alpha_new=limits.alpha_new or median_of_first(first_values(summary, "alpha", limits)),
        knows_new=limits.alpha_new is not None,
        alpha_limit=limits.alpha_end_of_life,
        points=alphas.points,
        roughness=alphas.roughness,
        first_position=summary.first_position,
        mid_life=summary.mid_life,
        typical_current_ka=summary.typical_current_ka or 0.0,
        has_u_1ma=u_1ma is not None,
        drift_share=abs(drift) / limits.u_1ma_drift_limit,
        has_leakage=leakage is not None,
        leakage_ua=leakage.last.value if leakage else 0.0,
        leakage_rise_ua=leakage.last.value - leakage.first[0].value if leakage else 0.0,
    )
    return row


def features_of(modules: Sequence[tuple[Summary, Limits]]) -> Features:
    """Compute the features of modules that each have at least MIN_POINTS alphas."""
    return compute_features([snapshot(summary, limits) for summary, limits in modules])


def compute_features(snapshots: Sequence[list[float]] | Array) -> Features:
    """Compute the life model's features from rows made by `snapshot`.

    Each step of the sequence is a line through the alphas of one window, from the whole life down to the last few
    readings. Its channels are how near the line is to the limit now, its fall as a share of what is left and of what
    there was at the start, and how near the window's mean is to the limit.
    """
    table = np.asarray(snapshots, dtype=float)
    recent, older, counts = alpha_history(table)
    scalars = _Scalars(*table[:, ALPHA_COLUMNS:].T)
    limit, first, has_current = scalars.alpha_limit, scalars.first_position, scalars.typical_current_ka > 0
    health = recent_health(recent, scalars.alpha_new, limit, scalars.points, scalars.roughness)

    points = np.concatenate((older, recent), axis=1)
    counts = np.concatenate((counts, np.arange(RECENT) >= RECENT - scalars.points[:, None]), axis=1)
    ago, excess = points[:, -1:, 0] - points[:, :, 0], points[:, :, 1] / limit[:, None] - 1
    # The summary can tell a spike only once the next reading has come.
    excess[:, -1] = np.minimum(excess[:, -1], excess[:, -2] + _LARGEST_RISE)
    age, last_few = points[:, -1, 0] - first, ago[:, -MIN_POINTS]
    windows = np.column_stack((age[:, None] * (last_few / age)[:, None] ** _WINDOW_POWERS, last_few / 2))
    level, slope, mean = _window_lines(ago, excess, counts, windows)
    left, usual, last = (np.maximum(each, 0) + _NO_EXCESS for each in (level, mean, excess[:, -1]))
    knows_new = scalars.knows_new * scalars.mid_life
    oldest = excess[np.arange(len(table)), (counts > 0).argmax(axis=1)]
    start = np.where(knows_new, scalars.alpha_new / limit - 1, oldest)
    # A fall is the excess lost per surge times the present age, so it does not depend on how long lives are.
    fall = _softly_positive(slope * age[:, None])
    # Falls appear only as shares of an excess, which also rise where wear multiplies alpha instead of subtracting.
    channels = (1 / left, fall / left, fall / (np.maximum(start, 0)[:, None] + _NO_EXCESS), 1 / usual)
    sequence = np.log(np.stack(channels, axis=2))

    wear = [
        -np.log(last),
        np.log(_softly_positive(start - level[:, -2]) / left[:, -2]),
        np.log(np.where(has_current, scalars.typical_current_ka, 1)),
        scalars.drift_share.clip(_SOUND_DRIFT, 1.5),
        np.log1p(scalars.leakage_ua),
        np.log1p(np.maximum(scalars.leakage_rise_ua, 0)),
    ]
    context = [
        np.log(age + 2),
        np.log((age + 1) / scalars.points),
        np.log(last_few),
        scalars.mid_life * np.log1p(first / age),
        scalars.mid_life,
        knows_new,
        has_current,
        scalars.has_u_1ma,
        scalars.has_leakage,
    ]
    rest = [
        health.level,
        np.log(health.noise + 0.003),
        np.arcsinh(10 * (health.raw[:, -1] - health.level)),
        np.arcsinh(10 * (level[:, STEPS // 2] * limit / health.margin - health.level)),
        np.arcsinh(30 * health.slopes[-2]),
    ]
    matrix = np.concatenate((sequence.reshape(len(table), -1), np.array(wear + context + rest).T), axis=1)
    return Features(matrix.astype(np.float32), health.level, health.noise, health.margin, health.wild)


def _window_lines(ago: Array, values: Array, counts: Array, windows: Array) -> tuple[Array, Array, Array]:
    """Fit a line for each window by weighted least squares. Return its value now, its fall per surge, and its mean.

    `ago`, `values` and `counts` have shape (modules, points); `windows`, in surges, and the results have shape
    (modules, windows). A point weighs count * exp(-(ago / window)^2). The weights do not depend on the values, so extra
    wear that never shrinks can only lower the value now and the mean, and steepen the fall.
    """
    weights = counts[:, None, :] * np.exp(-np.minimum((ago[:, None, :] / windows[:, :, None]) ** 2, 100))
    sums = weights @ np.stack((np.ones_like(ago), ago, ago**2, values, ago * values), axis=2)
    _, mean_ago, mean_square, mean_value, mean_product = (sums / sums[:, :, :1]).transpose(2, 0, 1)
    slope = (mean_product - mean_ago * mean_value) / (mean_square - mean_ago**2)
    return mean_value - slope * mean_ago, slope, mean_value


def _softly_positive(fall: Array) -> Array:
    """Leave a large fall as it is, and turn one that noise could hide, or a rise, into a small positive one."""
    positive: Array = (fall + np.hypot(fall, _HIDDEN_FALL)) / 2 + _HIDDEN_FALL / 10
    return positive
