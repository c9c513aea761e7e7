"""How many of a group of modules will fail within some days."""

import numpy as np

from app.arrays import Array
from app.varistor.days import Z95

HORIZONS_DAYS = (30, 90, 365)
# Modules share their weather and their model's errors, so their failures do not average out. This share of the
# variance of ln(days) is taken as common to all: an assumption, not a measurement.
_COMMON = 0.3


def expected_failures(days: Array, groups: Array, group_count: int, horizon: float) -> tuple[Array, Array, Array]:
    """Per group, the mean number and a 90 % range. `days` has a row (p05, p50, p95) for each module."""
    p05, p50, p95 = np.log(np.maximum(days, 0.01)).T
    ahead = np.log(horizon) - p50
    score = Z95 * ahead / np.maximum(np.where(ahead < 0, p50 - p05, p95 - p50), 0.05)

    def total(values: Array) -> Array:
        return np.bincount(groups, values, group_count)

    chance = _chance(score)
    mean, own_variance = total(chance), Z95**2 * total(chance * (1 - chance))
    calm, stormy = (total(_chance((score + sign * Z95 * _COMMON**0.5) / (1 - _COMMON) ** 0.5)) for sign in (-1, 1))
    low = np.round(mean - np.sqrt((mean - calm) ** 2 + own_variance)).clip(0, np.floor(mean))
    high = np.round(mean + np.sqrt((stormy - mean) ** 2 + own_variance)).clip(np.ceil(mean), total(chance * 0 + 1))
    return mean, low, high


def _chance(score: Array) -> Array:
    """A logistic through the same p05 and p95 as a normal. Its longer tails leave room for sudden failures."""
    chance: Array = 0.5 * (1 + np.tanh(score / Z95 * np.log(19) / 2))
    return chance
