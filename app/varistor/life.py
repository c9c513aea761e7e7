"""Turn the life model's output into surges and alpha.

`outputs` has shape (modules, OUTPUT_COUNT). `limit` is each module's end-of-life alpha.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from app.arrays import Array
from app.varistor.days import Z95
from app.varistor.reading import Limits
from app.varistor.summary import Summary

# The model's output: quantiles of ln(remaining surges), the next health less the present level,
# and the share of that level still left after each part of the remaining life.
QUANTILES = (0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95)
P05, P50, P95, NEXT_HEALTH = 0, 3, 6, 7
LIFE_PARTS = (0.25, 0.5, 0.75)
OUTPUT_COUNT = len(QUANTILES) + 1 + len(LIFE_PARTS)

_CURVE = np.array([0, 0.25, 0.5, 0.75, 1])  # The projection's points, as shares of p50. One more point stands at p95.
_LONGEST = 1e7


@dataclass(frozen=True)
class Features:
    """The life model's input, and what turns its output back into alpha. Each has a row per module."""

    # The input, shape (modules, features).
    matrix: Array
    level: Array  # present health, with the noise smoothed away
    noise: Array  # of one reading, in health
    margin: Array  # alpha when new minus the limit, so that alpha = limit + margin * health
    wild: Array  # the latest reading is far from the ones before


@dataclass(frozen=True)
class LifeModel:
    """A trained life model, with the ranges of lives (in surges) and currents that it was trained on."""

    features: Callable[[Sequence[tuple[Summary, Limits]]], Features]  # of the version that it was trained on
    predict: Callable[[Array], Array]
    reference: dict[str, str]
    life_range: tuple[float, float] | None = None
    current_range_ka: tuple[float, float] | None = None
    is_shipped: bool = False


def remaining_surges(outputs: Array) -> Array:
    """Compute whole remaining surges as rows of (p05, p50, p95). Each is at least 1."""
    surges: Array = np.exp(outputs[:, [P05, P50, P95]].astype(float).clip(0, np.log(_LONGEST))).round()
    return surges


def next_alpha(features: Features, outputs: Array, limit: Array) -> Array:
    """Compute the alpha expected after the next surge: limit + margin * (present health + its change)."""
    alpha: Array = np.maximum(limit + features.margin * (features.level + outputs[:, NEXT_HEALTH]), 1)
    return alpha


def projection(features: Features, outputs: Array, limit: Array) -> tuple[Array, Array]:
    """Project alpha down to the limit, with a band around it.

    Returns the surges ahead, shape (modules, 6), and alpha there as (low, middle, high), shape (modules, 3, 6). The
    model gives the shape of the way down. The three lines are that shape stretched to reach the limit at p05, p50 and
    p95, and the outer two are widened by the noise of a reading.
    """
    lives = remaining_surges(outputs)
    ahead = np.column_stack((lives[:, 1:2] * _CURVE, lives[:, 2]))
    shape = np.ones((len(lives), len(LIFE_PARTS) + 3))
    shape[:, 1:-2], shape[:, -2:] = np.minimum.accumulate(outputs[:, NEXT_HEALTH + 1 :].clip(0, 1), axis=1), 0
    place = np.minimum(ahead[:, None, :] / lives[:, :, None], 1) * (len(LIFE_PARTS) + 1)
    left, rows = place.astype(int), np.arange(len(lives))[:, None, None]
    share = shape[rows, left] + (place - left) * (shape[rows, left + 1] - shape[rows, left])
    health = share * np.maximum(features.level, 0)[:, None, None]
    health += Z95 * features.noise[:, None, None] * np.array([-1, 0, 1])[:, None]
    return ahead, limit[:, None, None] + features.margin[:, None, None] * np.maximum(health, 0)
