"""How many of a group of modules will fail within some days, and how many parts that takes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from app.arrays import Array
from app.varistor.curves import DAYS
from app.varistor.days import Z95

HORIZONS_DAYS = (30, 90, 365, 730, 1095, 1825)
PLAN_DAYS = DAYS[: np.searchsorted(DAYS, HORIZONS_DAYS[-1]) + 1]
# Modules share their weather and their model's errors, so their failures do not average out. These spreads of
# ln(hazard), common to all, are assumptions: of a year's weather, and of a model that has seen no failure.
_WEATHER_SPREAD, _PRIOR_FAILURES = 0.15, 2


class Counts(NamedTuple):
    """A value for each of PLAN_DAYS."""

    expected: Array
    low: Array
    high: Array


class Alike(NamedTuple):
    """Modules of one part at one site, a row each, and the curve of a new one in their place."""

    curves: Array
    successor: Array
    is_due: Array
    has_failed: Array


def _interpolation() -> Array:
    """[k, day, j]: the weight of a new module's chance at age j in that by `day`, if it goes in in interval k."""
    starts = np.append(0, (PLAN_DAYS[1:] + PLAN_DAYS[:-1]) / 2)
    ages = (PLAN_DAYS[None, :] - starts[:, None]).clip(0)
    return np.stack([np.interp(ages, PLAN_DAYS, unit) for unit in np.eye(len(PLAN_DAYS))], axis=2)


_INTERPOLATION = _interpolation()


def plan_counts(groups: Sequence[Alike], failures_known: float) -> tuple[Counts, Counts]:
    """The parts to order, and the failures if nothing is done.

    `failures_known` is how many of the failures that were learnt from speak for these modules.
    """
    spread = np.sqrt(_WEATHER_SPREAD**2 * np.maximum(PLAN_DAYS / 365, 1) + 1 / (_PRIOR_FAILURES + failures_known))
    factors = np.exp(np.array([0, -1, 1])[:, None, None] * Z95 * spread)  # usual, calm and stormy
    parts, failures, modules = np.zeros((5, len(PLAN_DAYS))), np.zeros((5, len(PLAN_DAYS))), 0
    for curves, successor, is_due, has_failed in groups:
        failing = -np.expm1(-curves[:, : len(PLAN_DAYS)] * factors)
        failing[:, has_failed] = 1
        failures += _sums(failing)
        failing[:, is_due] = 1
        # The new module may fail too. It goes in at the middle of the interval in which the first failed.
        renewed = np.einsum("kdj,fj->fkd", _INTERPOLATION, -np.expm1(-successor[: len(PLAN_DAYS)] * factors[:, 0]))
        parts += _sums(failing) + _sums(np.diff(failing, axis=2, prepend=0) @ renewed)
        modules += len(curves)
    return _counts(parts, 2 * modules), _counts(failures, modules)


def _sums(chances: Array) -> Array:
    """Over modules: in each weather; and in the usual one the variance, and how many are certain."""
    usual = chances[0]
    return np.vstack((chances.sum(axis=1), (usual * (1 - usual)).sum(axis=0), (usual == 1).sum(axis=0)))


def _counts(sums: Array, most: int) -> Counts:
    mean, calm, stormy, variance, certain = sums
    low = np.round(mean - np.sqrt((mean - calm) ** 2 + Z95**2 * variance))
    high = np.round(mean + np.sqrt((stormy - mean) ** 2 + Z95**2 * variance))
    return Counts(mean, low.clip(certain, np.floor(mean)), high.clip(np.ceil(mean.round(1)), most))
