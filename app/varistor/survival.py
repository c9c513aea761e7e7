"""Survival analysis with unfinished lives and late entry: a Kaplan-Meier curve and a Weibull fit, with 90 % bounds."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from app.arrays import Array
from app.varistor.days import Z95

_SHAPES = (0.1, 30.0)


class Lives(NamedTuple):
    """Ages in any one unit, and whether each life ended in a failure. A life is at risk in (entry, end]."""

    entry: Array
    end: Array
    failed: Array


class Curve(NamedTuple):
    """The share that survives to each age, with its 90 % bounds."""

    ages: Array
    survival: Array
    low: Array
    high: Array


def kaplan_meier(lives: Lives) -> Curve:
    """Estimate the share that survives each age of failure: the running product of 1 - failures / at risk.

    The bounds are Greenwood's, on a log-log scale.
    """
    ages, failures = np.unique(lives.end[lives.failed], return_counts=True)
    at_risk = np.maximum(_at_risk(lives, ages), failures)
    survival = np.cumprod(1 - failures / at_risk)
    variance = np.cumsum(failures / (at_risk * np.maximum(at_risk - failures, 1)))
    hazard = -np.log(np.maximum(survival, 1e-12))
    return _with_bounds(ages, hazard, np.sqrt(variance) / hazard)._replace(survival=survival)


def _with_bounds(ages: Array, hazard: Array, log_error: Array) -> Curve:
    factor = np.exp(np.minimum(Z95 * log_error, 30))
    return Curve(ages, np.exp(-hazard), np.exp(-hazard * factor), np.exp(-hazard / factor))


@dataclass(frozen=True)
class Weibull:
    """Survival is exp(-(age / scale) ** shape). A shape above 1 is wear, and below 1 early failure."""

    shape: float
    scale: float
    covariance: Array  # of (ln scale, ln shape)

    def hazard(self, ages: Array) -> Array:
        """Compute the cumulative hazard, (age / scale) ** shape."""
        hazard: Array = (ages / self.scale) ** self.shape
        return hazard

    def curve(self, ages: Array) -> Curve:
        """Compute the survival at these ages, with bounds by the delta method on ln(cumulative hazard)."""
        gradient = np.stack((np.full(len(ages), -self.shape), self.shape * np.log(ages / self.scale)))
        return _with_bounds(
            ages, self.hazard(ages), np.sqrt(np.einsum("it,ij,jt->t", gradient, self.covariance, gradient))
        )

    def bounds(self) -> tuple[tuple[float, float], tuple[float, float]]:
        """Return the 90 % bounds (low, high) of the shape, and those of the scale."""
        scale, shape = (math.exp(min(Z95 * math.sqrt(self.covariance[k, k]), 30)) for k in (0, 1))
        return (self.shape / shape, self.shape * shape), (self.scale / scale, self.scale * scale)


def fit_weibull(lives: Lives) -> Weibull | None:
    """Fit a Weibull distribution by maximum likelihood. Its scale is in the unit of the ages.

    The shape is found by bisection on the profile likelihood's derivative, and the scale follows from it. None with
    fewer than two different ages of failure, or if the best shape lies outside 0.1 to 30.
    """
    if len(np.unique(lives.end[lives.failed])) < 2:
        return None
    unit, failures = lives.end.max(), int(lives.failed.sum())
    # Each life adds its cumulative hazard at the end, and takes off that at its entry.
    log_ages = np.log(np.concatenate((lives.end, lives.entry[lives.entry > 0])) / unit)
    signs = np.where(np.arange(len(log_ages)) < len(lives.end), 1, -1)
    mean_log = np.log(lives.end[lives.failed] / unit).mean()

    def moments(shape: float) -> list[float]:
        weights = signs * np.exp(shape * log_ages)
        return [float((weights * log_ages**power).sum()) for power in range(3)]

    def score(shape: float) -> float:
        total, first, _ = moments(shape)
        return float(1 / shape + mean_log - first / total)

    low, high = _SHAPES
    if score(low) < 0 or score(high) > 0:
        return None
    for _ in range(50):
        shape = math.sqrt(low * high)
        low, high = (shape, high) if score(shape) > 0 else (low, shape)
    total, first, second = moments(shape)
    log_scale = math.log(total / failures) / shape
    # The observed information, with z = shape * ln(age / scale) averaged over the hazard.
    mean_z = shape * (first / total - log_scale)
    mean_z_squared = shape**2 * (second / total - 2 * log_scale * first / total + log_scale**2)
    information = failures * np.array([[shape**2, -shape * mean_z], [-shape * mean_z, 1 + mean_z_squared]])
    return Weibull(shape, unit * math.exp(log_scale), np.linalg.inv(information))


def chance_of_at_least(count: int, trials: int, share: float) -> float:
    """Compute the binomial chance of `count` or more successes in `trials`, each with chance `share`."""
    share = min(max(share, 1e-12), 1 - 1e-12)
    ways = math.lgamma(trials + 1)
    return sum(
        math.exp(
            ways
            - math.lgamma(k + 1)
            - math.lgamma(trials - k + 1)
            + k * math.log(share)
            + (trials - k) * math.log1p(-share)
        )
        for k in range(count, trials + 1)
    )


def early_failures(lives: Lives, members: Array) -> tuple[float, float]:
    """Test whether the lives that `members` selects, such as a batch, fail earlier than the rest.

    Returns the failures expected of them if all lives at risk at an age were alike, as in a log-rank test, and the
    binomial chance of at least as many as they had.
    """
    ages, own = lives.end[lives.failed], Lives(*(each[members] for each in lives))
    expected = float((_at_risk(own, ages) / np.maximum(_at_risk(lives, ages), 1)).sum())
    return expected, chance_of_at_least(int(own.failed.sum()), len(ages), expected / max(len(ages), 1))


def _at_risk(lives: Lives, ages: Array) -> Array:
    return np.searchsorted(np.sort(lives.entry), ages) - np.searchsorted(np.sort(lives.end), ages)
