"""Scores of the field model's hazards against what happened."""

import numpy as np

from app.arrays import Array
from app.varistor.curves import DAYS, YEAR, chance_by, cumulative, if_working, quantile_days
from app.varistor.scoring import brier_skill, range_shares
from training.field.samples import Samples


def curve_scores(hazards: Array, samples: Samples) -> dict[str, float]:
    """Score hazards, a row for each sample, against the samples' outcomes.

    `brier_skill` is that of the chance within a year. `p05_too_late` is the share that failed before p05, and
    `coverage` the share between p05 and p95, both of the modules that still worked.
    """
    curves = cumulative(hazards)
    failed = samples.failed & (samples.days <= DAYS[-1])
    days = np.minimum(samples.days, DAYS[-1])
    works = days > 0
    too_late, held = range_shares(quantile_days(if_working(curves[works])), days[works], failed[works])
    decided = failed | (days >= YEAR)
    return {
        "brier_skill": round(brier_skill(chance_by(curves, YEAR)[decided], (failed & (days <= YEAR))[decided]), 3),
        "p05_too_late": round(too_late, 3),
        "coverage": round(held, 3),
    }
