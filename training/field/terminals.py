"""What simulated terminals and technicians report of a module."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from app.arrays import Array
from app.times import DAY
from app.varistor.reading import NO_COUNT, Limits, Reading
from training.field.simulator import YEAR, Ageing, Setting, leakage_growth, log_uniform

_MAX_HEARTBEATS = 200


@dataclass(frozen=True)
class Monitoring:
    """How a device is monitored: what its terminal `sends`, and what a technician `inspects`, and how often.

    Without a terminal `sends` is empty, and without inspections `inspects` is.
    """

    sends: frozenset[str]  # fields of a reading
    heartbeat_days: float | None = None
    after_surges: bool = True
    inspects: frozenset[str] = frozenset()
    inspection_days: float = YEAR


KINDS = {
    "alpha": ("surge_count", "disconnected", "alpha"),
    "leakage": ("surge_count", "disconnected", "online_leakage_ua", "temperature_c"),
    "peak": ("surge_count", "disconnected", "peak_current_ka"),
    "count": ("surge_count", "disconnected"),
    "handheld": (),
}


def draw_monitoring(rng: Generator) -> Monitoring:
    """Draw one of the KINDS of terminal, with random extra and missing fields, heartbeats and inspections."""
    sends = set(KINDS[str(rng.choice(list(KINDS)))])
    if sends:
        extras = {
            "peak_current_ka": 0.2,
            "temperature_c": 0.15,
            "u_1ma_v": 0.1,
            "leakage_ua": 0.07,
            "online_leakage_ua": 0.05,
        }
        sends |= {name for name, share in extras.items() if rng.random() < share}
        sends -= {name for name in ("surge_count", "disconnected", "temperature_c") if rng.random() < 0.12}
    inspects = {
        name
        for name, share in {
            "u_1ma_v": 0.93,
            "leakage_ua": 0.6,
            "alpha": 0.12,
            "temperature_c": 0.2,
            "disconnected": 0.5,
        }.items()
        if rng.random() < share
    }
    heartbeat = rng.choice([1, 7, 14, 30, 30, 60, 91, 91, 182, 0, 0])
    return Monitoring(
        frozenset(sends),
        float(heartbeat) or None,
        rng.random() < 0.85 or not heartbeat,
        frozenset(inspects if rng.random() < (0.4 if sends else 0.88) else ()),
        float(rng.choice([60, 120, 182, 182, 365, 365, 365, 730])),
    )


def observe(
    rng: Generator,
    ageing: Ageing,
    setting: Setting,
    monitoring: Monitoring,
    limits: Limits,
    span: tuple[float, float],
    installed_at: int,
    pace: float = 1,
) -> tuple[list[Reading], dict[str, Any]]:
    """Simulate the readings between the two ages in `span`, in days. Also return the true values when new.

    `installed_at` is in microseconds since 1970. The readings end at the first that shows a trip.
    """
    start, stop = span
    tripped_at = ageing.trips_at
    # A terminal outlives its module, so silence is no sign of failure. One without a contact goes on as before.
    has_contact = "disconnected" in monitoring.sends
    posts = _post_days(rng, ageing, monitoring, start, min(stop, tripped_at) if has_contact else stop, pace)
    if has_contact and start <= tripped_at < stop:
        posts = np.append(posts, tripped_at)
    period = monitoring.inspection_days / pace
    visits = np.arange(start + period * rng.random() * (rng.random() < 0.65), stop, period)[
        : _MAX_HEARTBEATS if monitoring.inspects else 0
    ]
    visits = (visits + rng.uniform(0, 0.15 * period, len(visits)) * (visits > start))[rng.random(len(visits)) > 0.05]
    days = np.concatenate((posts, visits[visits < stop]))
    columns, new = _measure(rng, ageing, setting, limits, days, start)
    columns["disconnected"] = ((days >= tripped_at) & (has_contact | (np.arange(len(days)) >= len(posts)))).tolist()
    if monitoring.after_surges and rng.random() < 0.7:  # otherwise heartbeats repeat the last peak
        columns["peak_current_ka"] = [
            peak if is_surge else None
            for peak, is_surge in zip(columns["peak_current_ka"], np.isin(days, ageing.surge_days), strict=True)
        ]
    readings = []
    for index in np.argsort(days, kind="stable").tolist():
        names = monitoring.sends if index < len(posts) else monitoring.inspects
        values: dict[str, Any] = (
            {"disconnected": True} if columns["disconnected"][index] else {name: columns[name][index] for name in names}
        )
        values["surge_count"] = columns["surge_count"][index] if "surge_count" in names else NO_COUNT
        time = installed_at + int(days[index] * DAY)
        readings.append(Reading(measured_at=time, time_trusted=True, received_at=time, **values))
        if readings[-1].disconnected:
            break
    return readings, new


def _post_days(rng: Generator, ageing: Ageing, monitoring: Monitoring, start: float, stop: float, pace: float) -> Array:
    """Draw the days on which a terminal posts: heartbeats and surges, of which up to 15 % are lost."""
    if not monitoring.sends:
        return np.empty(0)
    surges = ageing.surge_days[(ageing.surge_days > start) & (ageing.surge_days < stop) & monitoring.after_surges]
    beats = np.array([start] if start < stop else [])
    if monitoring.heartbeat_days:
        beats = np.arange(start, stop, max(monitoring.heartbeat_days / pace, (stop - start) / _MAX_HEARTBEATS))
    days = np.unique(np.concatenate((beats, surges)))
    kept: Array = days[rng.random(len(days)) > rng.uniform(0, 0.15) * (days > start)]
    return kept


def _measure(
    rng: Generator, ageing: Ageing, setting: Setting, limits: Limits, days: Array, start: float
) -> tuple[dict[str, list[Any]], dict[str, float]]:
    """Simulate every field of a reading on each of the days, with noise. Also return the true values when new."""

    def noise(lowest: float, highest: float) -> Array:
        return rng.lognormal(0, log_uniform(rng, lowest, highest), len(days))

    damage = ageing.at(ageing.damage, days).clip(0, 1.3)
    season = rng.uniform(2, 14) * np.sin(2 * np.pi * (days / YEAR + rng.random()))
    warmth = setting.mean_temperature_c - 25 + season + rng.normal(0, rng.uniform(1, 5), len(days))

    def warmed() -> Array:
        """Draw how many times the warmth raises a resistive leakage."""
        rise: Array = np.exp(rng.uniform(0.005, 0.045) * warmth)
        return rise

    new = {
        "alpha_new": limits.alpha_end_of_life * rng.uniform(1.5, 4),
        "u_1ma_new_v": float(rng.choice([180, 430, 620])) * rng.normal(1, 0.03),
    }
    alpha = new["alpha_new"] - (new["alpha_new"] - limits.alpha_end_of_life) * ageing.at(ageing.alpha_wear, days)
    alpha = (
        np.maximum(alpha, 2) * noise(0.003, 0.035) * np.where(rng.random(len(days)) < 0.003, rng.uniform(0.7, 1.4), 1)
    )
    drift = (
        limits.u_1ma_drift_limit * ageing.at(ageing.u_1ma_wear, days).clip(max=3) * (1 if rng.random() < 0.12 else -1)
    )
    settling = rng.uniform(0, 0.015) * np.tanh(10 * damage) * (1 - damage) * (rng.random() < 0.3)
    u_1ma = new["u_1ma_new_v"] * (1 + drift + settling) * (1 - rng.uniform(0, 0.0006) * warmth) * noise(0.0005, 0.008)
    resistive = ageing.at(ageing.resistive_ua, days) * warmed()
    capacitive = ageing.capacitive_ua * (rng.random() < 0.85) * (1 + rng.normal(0, 0.03) * damage)
    online = (np.hypot(capacitive, resistive) if rng.random() < 0.6 else capacitive + resistive) * (
        days < ageing.trips_at
    )
    counts = np.searchsorted(ageing.surge_days, days, side="right")
    # A counter has run since the module was new, since the terminal was fitted, or since an earlier module.
    counted_from = rng.choice(
        [0, int(np.searchsorted(ageing.surge_days, start)), -int(rng.integers(0, 200))], p=[0.45, 0.4, 0.15]
    )
    peaks = np.append(0, ageing.surge_ka * rng.lognormal(0, 0.08, len(ageing.surge_ka)))[counts]
    columns = {
        "surge_count": counts - counted_from,
        "alpha": alpha.round(2),
        "u_1ma_v": u_1ma.round(2),
        "leakage_ua": (log_uniform(rng, 0.3, 6) * leakage_growth(rng, damage, 4) * warmed() * noise(0.03, 0.25)).round(
            2
        ),
        "online_leakage_ua": (online * noise(0.004, 0.06)).round(2),
        "peak_current_ka": peaks.clip(max=900).round(3),
        "temperature_c": (25 + warmth).round(1),
    }
    return {name: values.tolist() for name, values in columns.items()}, new
