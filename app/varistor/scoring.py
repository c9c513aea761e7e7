"""Scores of forecasts against outcomes, where many lives are unfinished."""

import numpy as np

from app.arrays import Array
from app.varistor.curves import LOGISTIC_95, logistic_score
from app.varistor.survival import Lives, kaplan_meier


def brier_skill(chances: Array, happened: Array) -> float:
    """Compute the Brier skill score of chances: 1 - their mean squared error / the variance of the outcomes.

    1 is perfect, and 0 no better than giving every module the true overall rate.
    """
    return float(1 - ((chances - happened) ** 2).mean() / max(happened.var(), 1e-12))


def range_shares(quantiles: Array, lasted: Array, failed: Array) -> tuple[float, float]:
    """Estimate the share of lives that failed before their p05, and the share between p05 and p95.

    `quantiles` has rows (p05, p50, p95), in the unit of `lasted`. Ideal shares are 0.05 and 0.9.

    Scoring the failures alone would favour short forecasts. So each life is put on its own forecast's scale, where an
    unfinished one is a lower bound, and the Kaplan-Meier curve on that scale gives the shares. Any share that the curve
    leaves unresolved counts as outside the range.
    """
    scores = logistic_score(np.log(np.maximum(lasted, 0.01))[:, None], quantiles)[:, 0]
    scores = np.where(
        failed & (lasted >= quantiles[:, 0]) & (lasted <= quantiles[:, 2]),
        scores.clip(-LOGISTIC_95, LOGISTIC_95),
        scores,
    )
    curve = kaplan_meier(Lives(np.full(len(scores), -np.inf), scores, failed))
    left = np.append(1.0, curve.survival)
    at_p05, at_p95 = (
        left[np.searchsorted(curve.ages, -LOGISTIC_95)],
        left[np.searchsorted(curve.ages, LOGISTIC_95, side="right")],
    )
    return float(1 - at_p05), float(at_p05 - at_p95)
