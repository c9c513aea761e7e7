"""From remaining surges to remaining days, by the module's own surge rate."""

import math

from app.times import DAY
from app.varistor.summary import Summary

MIN_SURGE_DAYS = 3
MIN_SPAN_DAYS = 7
# The 95 % quantile of the standard normal distribution.
Z95 = 1.645
# Assumed where a module's own rate is unknown: the rate, and the standard deviation of its logarithm.
_USUAL_SURGES_A_YEAR, _USUAL_SPREAD = 4, 1.5
_SEASON_SPREAD = 0.5  # standard deviation of ln(rate) between a short span and the whole year


def surges_a_day(summary: Summary) -> float | None:
    """Compute the mean surge rate between the first and the last counted reading with a trusted time.

    Time without surges counts too. None until surges have come on MIN_SURGE_DAYS days and the readings span
    MIN_SPAN_DAYS.
    """
    first, last = summary.first_timed, summary.last_timed
    if first is None or last is None or summary.surge_days < MIN_SURGE_DAYS:
        return None
    span = (last.time - first.time) / DAY
    return (last.position - first.position) / span if span >= MIN_SPAN_DAYS else None


def days_at_usual_rate(p05: float, p50: float, p95: float) -> tuple[float, float, float]:
    """Convert quantiles of remaining surges to days, for a module whose surge rate is unknown.

    The rate is assumed to be 4 a year, within a factor of 12. That spread and the life's add in squares on a log scale.
    """
    median = p50 * 365 / _USUAL_SURGES_A_YEAR
    down, up = (math.hypot(math.log(ratio), Z95 * _USUAL_SPREAD) for ratio in (p50 / p05, p95 / p50))
    return median * math.exp(-down), median, median * math.exp(up)


def remaining_days(summary: Summary, p05: float, p50: float, p95: float) -> tuple[float, float, float] | None:
    """Convert quantiles of remaining surges to days by the module's own rate; None while it has none.

    The median is p50 / rate. Surges come in storms, so the sample size is the number of days with surges. These spreads
    add in squares on a log scale: that of the life, of the rate's sample, of the season while less than a year has been
    seen, and of when the storms still to come will fall.
    """
    first, last, rate = summary.first_timed, summary.last_timed, surges_a_day(summary)
    if not (first and last and rate):
        return None
    span, surges = (last.time - first.time) / DAY, last.position - first.position
    storms_ahead = max(p50 * summary.surge_days / surges, 1.0)
    season = Z95 * _SEASON_SPREAD * max(0.0, 1 - span / 365)
    ahead_low, ahead_high = _gamma_spread(storms_ahead)
    seen_low, seen_high = _gamma_spread(summary.surge_days)
    median = p50 * span / surges
    down = math.hypot(math.log(p50 / p05), season, ahead_low, seen_high)
    up = math.hypot(math.log(p95 / p50), season, ahead_high, seen_low)
    return median * math.exp(-down), median, median * math.exp(up)


def _gamma_spread(events: float) -> tuple[float, float]:
    """Compute how far p05 and p95 of the wait for this many random events lie from its mean, as logarithms.

    The wait has a gamma distribution, here in the Wilson-Hilferty approximation.
    """
    centre, step = 1 - 1 / (9 * events), Z95 / (3 * math.sqrt(events))
    return -3 * math.log(centre - step), 3 * math.log(centre + step)
