"""A module's future as its cumulative hazard H on a fixed grid of days: it survives t days with chance exp(-H(t)).

Between two days of the grid the hazard is constant.
"""

import math

import numpy as np

from app.arrays import Array
from app.varistor.days import Z95

_FIRST_YEAR = (0, 3, 7, 15, 30, 55, 90, 130, 182, 260, 365)
DAYS = np.array((*_FIRST_YEAR, 480, 600, 730, 900, 1095, 1400, 1825, 2400, 3200, 4400, 6200, 9000, 13e3, 18_250), float)
INTERVALS = len(DAYS) - 1
LONGEST_DAYS = 36_500
LOGISTIC_95 = math.log(19)  # the log-odds at p95


def cumulative(hazards: Array) -> Array:
    """From the hazard of each interval."""
    curves = np.zeros((len(hazards), len(DAYS)))
    np.cumsum(hazards, axis=1, out=curves[:, 1:])
    return curves


def hazard_by(curves: Array, days: Array | float) -> Array:
    """H of each curve, at one time for all or one for each."""
    right = np.searchsorted(DAYS, days).clip(1, INTERVALS)
    rows, share = np.arange(len(curves)), (days - DAYS[right - 1]) / (DAYS[right] - DAYS[right - 1])
    hazard: Array = curves[rows, right - 1] + share * (curves[rows, right] - curves[rows, right - 1])
    return hazard


def chance_by(curves: Array, days: Array | float) -> Array:
    chance: Array = -np.expm1(-hazard_by(curves, days))
    return chance


def quantile_days(curves: Array, levels: tuple[float, ...] = (0.05, 0.5, 0.95)) -> Array:
    """A row for each curve. Beyond the grid its last hazard goes on, up to a century."""
    wanted = -np.log1p(-np.array(levels))
    right = (curves[:, None, :] < wanted[:, None]).sum(axis=2).clip(1, INTERVALS)
    rows = np.arange(len(curves))[:, None]
    before, after = curves[rows, right - 1], curves[rows, right]
    days: Array = DAYS[right - 1] + (wanted - before) / np.maximum(after - before, 1e-12) * (
        DAYS[right] - DAYS[right - 1]
    )
    return np.minimum(days, LONGEST_DAYS)


def logistic_score(log_time: Array, quantiles: Array) -> Array:
    """The log-odds of failing by then, if ln(time) is logistic on each side of rows (p05, p50, p95)."""
    p05, p50, p95 = np.log(np.maximum(quantiles, 0.01)).T[:, :, None]
    ahead = log_time - p50
    score: Array = LOGISTIC_95 * ahead / np.maximum(np.where(ahead < 0, p50 - p05, p95 - p50), 0.1 * Z95)
    return score


def from_quantiles(days: Array) -> Array:
    curves = np.zeros((len(days), len(DAYS)))
    curves[:, 1:] = np.logaddexp(0, logistic_score(np.log(DAYS[1:]), days))
    return curves


def widen_for_silence(curves: Array, quiet_days: Array) -> Array:
    """Old news cannot be sharp: p95 is no sooner than half the time since the last reading."""
    most = -math.log(0.1) + math.log(2) * DAYS / np.maximum(quiet_days / 2, 1e-3)[:, None]
    doubted: Array = np.minimum(curves, most)
    return doubted
