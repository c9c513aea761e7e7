"""Scores of forecasts of remaining surges, and the margins that calibrate their ranges.

`lives` has a row (p05, p50, p95) in surges for each sample.
"""

import numpy as np

from app.arrays import Array
from app.varistor.curves import logistic_score
from app.varistor.life import NEXT_HEALTH, P50, remaining_surges
from app.varistor.scoring import range_shares
from training.varistor.runs import Samples

ACCURATE_WITHIN = 0.2  # the alpha of alpha-lambda accuracy
_MIN_CHANCE = 1e-6  # so that one freak run cannot decide alone
_MARGINS = np.arange(0, 3, 0.01)


def point_scores(predicted: Array, samples: Samples) -> dict[str, float]:
    """Score single forecasts in surges, on the runs that failed: an unfinished run has no known remaining life.

    Alpha-lambda accuracy is the share of forecasts within 20 % of the truth. Its alpha is not the varistor's.
    """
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
    """Whether each sample's remaining surges lie between its p05 and p95."""
    inside: Array = (lives[:, 0] <= samples.remaining) & (samples.remaining <= lives[:, 2])
    return inside


def coverage(lives: Array, samples: Samples) -> float:
    """Estimate the share of true lives between p05 and p95.

    Unfinished runs count as lower bounds, since the runs that have failed so far are the short ones.
    """
    if not samples.censored.any():
        return float(covered(lives, samples).mean())
    return range_shares(lives, samples.remaining, ~samples.censored)[1]


def interval_scores(lives: Array, samples: Samples) -> dict[str, float]:
    """Score p50 as `point_scores` does, and add the coverage and the mean width of p05 to p95."""
    return point_scores(lives[:, 1], samples) | {
        "coverage": round(coverage(lives, samples), 3),
        "mean_width": round(float((lives[:, 2] - lives[:, 0])[~samples.censored].mean()), 1),
    }


def loss_by_run(lives: Array, samples: Samples) -> Array:
    """Compute each run's negative log-likelihood of what was seen: a failure at that surge, or survival past it.

    It is summed over a run's samples, since a mean would weigh forecasts by how soon their run ended.
    """
    widened = lives + np.array([-0.5, 0, 0.5])  # surges are whole
    before, after = logistic_score(np.log(samples.remaining[:, None] + np.array([-0.5, 0.5])), widened).T
    outlived_before, outlived = (np.exp(-np.logaddexp(0, each)) for each in (before, after))
    loss = -np.log(np.where(samples.censored, outlived, outlived_before - outlived) + _MIN_CHANCE)
    return np.array([loss[samples.run == run].sum() for run in np.unique(samples.run)])


def margin_shifts(below: float, above: float) -> Array:
    """Return what to add to each log quantile, so that p05 moves down by `below` and p95 up by `above`.

    The shifts are constants. Scaling the distances from the median would let a lower median raise the other quantiles.
    """
    shifts: Array = np.interp(np.arange(NEXT_HEALTH), [0, P50, NEXT_HEALTH - 1], [-below, 0, above])
    return shifts


def widened_lives(outputs: Array, below: float, above: float) -> Array:
    """Compute (p05, p50, p95) in surges from a network's outputs, with these margins on a log scale."""
    return remaining_surges(outputs[:, :NEXT_HEALTH] + margin_shifts(below, above))


def least_margins(outputs: Array, samples: Samples) -> tuple[float, float]:
    """Find the least `below` and `above` for `widened_lives` with which the forecasts miss at most 5 % on each side.

    The outputs must be of runs that the network has not seen. With n failed runs the aim is 5 % times (n - 1) / (n +
    1), since few runs may not have shown the worst.
    """
    known = ~samples.censored
    runs = len(np.unique(samples.run[known]))
    allowed = 0.05 * (runs - 1) / (runs + 1)
    below = above = None
    for margin in _MARGINS.tolist():
        lives = widened_lives(outputs, margin, margin)
        outlived = samples.remaining + samples.censored > lives[:, 2]
        if below is None and (samples.remaining < lives[:, 0])[known].mean() <= allowed:
            below = margin
        if above is None and outlived[known | outlived].mean() <= allowed:
            above = margin
        if below is not None and above is not None:
            break
    return margin if below is None else below, margin if above is None else above
