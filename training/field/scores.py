"""Scores of the field model's hazards against what happened."""

import numpy as np

from app.arrays import Array
from app.varistor.curves import DAYS, chance_by, cumulative, quantile_days
from app.varistor.field_features import YEAR
from app.varistor.scoring import brier_skill, range_shares
from training.field.samples import Samples


def curve_scores(hazards: Array, samples: Samples) -> dict[str, float]:
    """Score hazards, shape (samples, INTERVALS), against the samples' outcomes.

    `brier_skill` is that of the chance within a year. `p05_too_late` is the share that failed before p05, and
    `coverage` the share between p05 and p95.
    """
    curves = cumulative(hazards)
    failed = samples.failed & (samples.days <= DAYS[-1])
    days = np.minimum(samples.days, DAYS[-1])
    too_late, held = range_shares(quantile_days(curves), days, failed)
    decided = failed | (days >= YEAR)
    return {
        "brier_skill": round(brier_skill(chance_by(curves, YEAR)[decided], (failed & (days <= YEAR))[decided]), 3),
        "p05_too_late": round(too_late, 3),
        "coverage": round(held, 3),
    }
