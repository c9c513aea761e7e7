"""From remaining surges to remaining days, by the module's own surge rate."""

import math

from app.times import DAY
from app.varistor.summary import Summary

MIN_SURGE_DAYS = 3
MIN_SPAN_DAYS = 7
Z95 = 1.645
_USUAL_SURGES_A_YEAR, _USUAL_SPREAD = 4, 1.5  # where the rate is unknown: an assumption, and the spread of its ln
_SEASON_SPREAD = 0.5  # of ln(rate), between a short look and the whole year


def surges_a_day(summary: Summary) -> float | None:
    """Between the first and the last trusted reading, quiet time included. None while that rests on too little."""
    first, last = summary.first_timed, summary.last_timed
    if first is None or last is None or summary.surge_days < MIN_SURGE_DAYS:
        return None
    span = (last.time - first.time) / DAY
    return (last.position - first.position) / span if span >= MIN_SPAN_DAYS else None


def days_at_usual_rate(p05: float, p50: float, p95: float) -> tuple[float, float, float]:
    median = p50 * 365 / _USUAL_SURGES_A_YEAR
    down, up = (math.hypot(math.log(ratio), Z95 * _USUAL_SPREAD) for ratio in (p50 / p05, p95 / p50))
    return median * math.exp(-down), median, median * math.exp(up)


def remaining_days(summary: Summary, p05: float, p50: float, p95: float) -> tuple[float, float, float] | None:
    """Quantiles of the time to failure, or None while the rate rests on too little.

    Surges come in storms, so the evidence is counted in days with surges. Three spreads add on a log scale: of the
    life, of the rate (its sample and the season), and of when the storms still to come will fall.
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
    """How far, in logs, p05 and p95 of the wait for this many events lie from its mean (Wilson-Hilferty)."""
    centre, step = 1 - 1 / (9 * events), Z95 / (3 * math.sqrt(events))
    return -3 * math.log(centre - step), 3 * math.log(centre + step)
