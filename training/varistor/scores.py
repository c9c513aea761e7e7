"""Scores of remaining-life forecasts, and the calibration that they lead to."""

import numpy as np

from app.arrays import Array
from app.varistor.features import NEXT_HEALTH, P50
from app.varistor.life import remaining_surges
from training.varistor.runs import Samples

ACCURATE_WITHIN = 0.2  # the alpha of alpha-lambda accuracy
_FACTORS = np.arange(0.7, 6, 0.02)


def point_scores(predicted: Array, samples: Samples) -> dict[str, float]:
    """Of runs that ended in a failure; an unfinished run has no known remaining life."""
    known = ~samples.censored
    error, truth = np.abs(predicted - samples.remaining)[known], samples.remaining[known]
    late = (samples.age >= samples.remaining)[known]
    relative = (error / truth)[late] if late.any() else error / truth
    return {
        "mean_absolute_error": round(float(error.mean()), 2),
        "median_relative_error_second_half": round(float(np.median(relative)), 3),
        "alpha_lambda_accuracy": round(float((error <= ACCURATE_WITHIN * truth).mean()), 3),
    }


def covered(lives: Array, samples: Samples) -> Array:
    inside: Array = (lives[:, 0] <= samples.remaining) & (samples.remaining <= lives[:, 2])
    return inside


def interval_scores(lives: Array, samples: Samples) -> dict[str, float]:
    known = ~samples.censored
    return point_scores(lives[:, 1], samples) | {
        "coverage": round(float(covered(lives, samples)[known].mean()), 3),
        "mean_width": round(float((lives[:, 2] - lives[:, 0])[known].mean()), 1),
    }


def loss_by_run(lives: Array, samples: Samples) -> Array:
    """Pinball loss of p05, p50 and p95 on a log scale. An unfinished run can only show a forecast to be too low."""
    levels = np.array([0.05, 0.5, 0.95])
    error = np.log(samples.remaining[:, None] / lives)
    error[samples.censored] = error[samples.censored].clip(0)
    loss = np.maximum(levels * error, (levels - 1) * error).sum(axis=1)
    return np.array([loss[samples.run == run].mean() for run in np.unique(samples.run)])


def spread(outputs: Array, below: float, above: float) -> Array:
    median = outputs[:, P50 : P50 + 1]
    offsets = outputs[:, :NEXT_HEALTH] - median
    return np.column_stack((median + offsets * np.where(offsets < 0, below, above), outputs[:, NEXT_HEALTH:]))


def calibration(outputs: Array, samples: Samples) -> tuple[float, float]:
    """The least spreads with which forecasts of unseen runs miss at most 5 % on each side.

    With n runs the aim is 5 % times (n - 1) / (n + 1), since few runs may not have shown the worst.
    """
    known = ~samples.censored
    runs = len(np.unique(samples.run[known]))
    allowed = 0.05 * (runs - 1) / (runs + 1)
    below = above = None
    for factor in _FACTORS:
        lives = remaining_surges(spread(outputs, factor, factor))
        outlived = samples.remaining + samples.censored > lives[:, 2]
        if below is None and (samples.remaining < lives[:, 0])[known].mean() <= allowed:
            below = float(factor)
        if above is None and outlived[known | outlived].mean() <= allowed:
            above = float(factor)
        if below and above:
            break
    return below or float(_FACTORS[-1]), above or float(_FACTORS[-1])
