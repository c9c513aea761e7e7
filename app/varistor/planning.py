"""How many of a group of modules will fail within some days, and how many parts that takes."""

from typing import NamedTuple

import numpy as np

from app.arrays import Array
from app.varistor.curves import DAYS, INTERVALS
from app.varistor.days import Z95

HORIZONS_DAYS = (30, 90, 365, 730, 1095, 1825)
PLAN_DAYS = DAYS[: np.searchsorted(DAYS, HORIZONS_DAYS[-1]) + 1]
# Modules share their weather and their model's errors, so their failures do not average out. These spreads of
# ln(hazard), common to all, are assumptions: of a year's weather, and of a model that has seen no failure.
_WEATHER, _PRIOR_FAILURES = 0.15, 2


class Counts(NamedTuple):
    """A value for each of PLAN_DAYS."""

    expected: Array
    low: Array
    high: Array


def plan_counts(
    curves: Array, successors: Array, is_due: Array, has_failed: Array, failures_known: float
) -> tuple[Counts, Counts]:
    """The parts to order, and the failures if nothing is done. Rows are modules, and the new ones in their places.

    `failures_known` is how many of the failures that were learnt from speak for this group.
    """
    curves, successors = (each[:, : len(PLAN_DAYS)] for each in (curves, successors))
    spread = np.sqrt(_WEATHER**2 * np.maximum(PLAN_DAYS / 365, 1) + 1 / (_PRIOR_FAILURES + failures_known))

    def chances(factor: Array) -> tuple[Array, Array]:
        failing = np.where(has_failed[:, None], 1, -np.expm1(-curves * factor))
        first = np.where(is_due[:, None], 1, failing)
        return np.concatenate((first, _second_failures(first, -np.expm1(-successors * factor)))), failing

    usual, calm, stormy = (chances(np.exp(sign * Z95 * spread)) for sign in (0, -1, 1))
    parts, failures = (_counts(*each) for each in zip(usual, calm, stormy, strict=True))
    return parts, failures


def _second_failures(first: Array, successors: Array) -> Array:
    """The chance that the new module has failed too, if it goes in at the middle of the interval of the first."""
    starts = np.append(0, (PLAN_DAYS[1:] + PLAN_DAYS[:-1]) / 2)
    ages = (PLAN_DAYS[None, :] - starts[:, None]).clip(0)
    right = np.searchsorted(PLAN_DAYS, ages).clip(1, INTERVALS)
    share = (ages - PLAN_DAYS[right - 1]) / (PLAN_DAYS[right] - PLAN_DAYS[right - 1])
    replaced, second = np.diff(first, axis=1, prepend=0), np.zeros_like(first)
    for k in range(len(starts)):
        second += replaced[:, k : k + 1] * (
            successors[:, right[k] - 1] * (1 - share[k]) + successors[:, right[k]] * share[k]
        )
    return second


def _counts(chances: Array, calm: Array, stormy: Array) -> Counts:
    mean, by_chance = chances.sum(axis=0), Z95**2 * (chances * (1 - chances)).sum(axis=0)
    low = np.round(mean - np.sqrt((mean - calm.sum(axis=0)) ** 2 + by_chance))
    high = np.round(mean + np.sqrt((stormy.sum(axis=0) - mean) ** 2 + by_chance))
    return Counts(
        mean, low.clip((chances == 1).sum(axis=0), np.floor(mean)), high.clip(np.ceil(mean.round(1)), len(chances))
    )
