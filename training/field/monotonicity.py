"""Random pairs of histories, of which the second is worse; and the check that a model never prefers that one."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from app.errors import Invalid
from app.times import DAY
from app.varistor.calibration import Calibration
from app.varistor.case import Case
from app.varistor.field import FieldModel
from app.varistor.reading import NO_COUNT, Limits, Reading
from app.varistor.summary import summarise
from training.field.simulator import YEAR, log_uniform

PAIRS = 2000
_TODAY = 20_000 * DAY
# Each indicator's value when new, the share of it that is gone at a wear of 1, and the noise of a reading.
_INDICATORS = {
    "alpha": (50, -0.6, 0.02),
    "u_1ma_v": (620, -0.1, 0.003),
    "leakage_ua": (3, 5, 0.1),
    "online_leakage_ua": (300, 2, 0.03),
}
_ROUNDING = 1e-4  # of float32 sums, as a share of the hazard


class History(NamedTuple):
    """A module's readings and its age. Their times, like `age_days`, count back from a time of 0, which is today."""

    readings: list[Reading]
    age_days: float
    limits: Limits

    def case(self, today: int = _TODAY) -> Case:
        """Return the module as it is known at the time `today`."""
        times = (today + (each.measured_at or 0) for each in self.readings)
        readings = [
            each._replace(measured_at=at, received_at=at) for each, at in zip(self.readings, times, strict=True)
        ]
        return Case(summarise(readings), self.limits, today, today - int(self.age_days * DAY))


def _past_times(rng: Generator, oldest: float, count: int) -> list[int]:
    return sorted(int(-days * DAY) for days in rng.uniform(1, oldest, count))


def _random_history(rng: Generator) -> History:
    """Draw a module with surges that a counter reports, and tests of some indicators, which wear at some pace."""
    age, rating = log_uniform(rng, 0.1, 30) * YEAR, float(rng.choice([10, 20]))
    # A pause of ten years between two readings would put their clock in doubt.
    watched, has_peaks = min(age, 5.5 * YEAR) * rng.uniform(0.3, 1), rng.random() < 0.7
    readings = [
        Reading(count, None, at, True, peak_current_ka=rating * log_uniform(rng, 0.02, 1.5) if has_peaks else None)
        for count, at in enumerate(_past_times(rng, watched, int(log_uniform(rng, 1, 30)) - 1), start=1)
    ]
    names, has_degrees = [name for name in _INDICATORS if rng.random() < 0.35], rng.random() < 0.4
    times = _past_times(rng, watched, int(log_uniform(rng, 1, 30)) * bool(names))
    worn = rng.uniform(0, 0.6) * np.linspace(0, 1, len(times)) ** log_uniform(rng, 0.7, 3) * (rng.random() < 0.7)
    for at, wear in zip(times, worn.tolist(), strict=True):
        degrees, values = rng.uniform(0, 40) if has_degrees else 25, {}
        for name in names:
            new, change, noise = _INDICATORS[name]
            warmth = (degrees - 25) * {"alpha": 0, "u_1ma_v": Limits.u_1ma_change_per_kelvin}.get(name, 0.02)
            values[name] = float(new * (1 + change * wear) * np.exp(warmth + rng.normal(0, noise)))
        reading = Reading(NO_COUNT, None, at, True, temperature_c=degrees if has_degrees else None)
        readings.append(reading._replace(**values))  # type: ignore[arg-type]
    return History(readings, age, replace(Limits(), nominal_discharge_ka=rating, max_discharge_ka=2 * rating))


def _older(rng: Generator, history: History) -> History:
    return history._replace(age_days=history.age_days + log_uniform(rng, 0.1, 15) * YEAR)


def _longer_untested(rng: Generator, history: History) -> History:
    """Move the tests into the past, by whole days. The module is older only if that leaves it no other way."""
    days = int(log_uniform(rng, 10, 1500))
    readings = [
        each._replace(measured_at=(each.measured_at or 0) - days * DAY * (each.surge_count == NO_COUNT))
        for each in history.readings
    ]
    oldest = max((-(each.measured_at or 0) / DAY for each in readings), default=0)
    return History(readings, max(history.age_days, oldest), history.limits)


def _larger_surges(rng: Generator, history: History) -> History:
    readings = [
        each._replace(peak_current_ka=each.peak_current_ka * rng.uniform(1, 4))
        if each.peak_current_ka and rng.random() < 0.5
        else each
        for each in history.readings
    ]
    return history._replace(readings=readings)


def _longer_surges(rng: Generator, history: History) -> History:
    """Give some surges the charge, specific energy or time to half value of a wave of any length."""

    def longer(each: Reading) -> Reading:
        peak, length_us = each.peak_current_ka or 0, log_uniform(rng, 10, 1000)
        ways = (
            each._replace(charge_c=peak * length_us / 1e3),
            each._replace(specific_energy_a2s=peak**2 * length_us),
            each._replace(half_time_us=length_us),
        )
        return ways[rng.integers(3)] if peak and rng.random() < 0.5 else each

    return history._replace(readings=list(map(longer, history.readings)))


def _more_surges(rng: Generator, history: History) -> History:
    """Add a report of further surges, with or without a peak."""
    count = max((each.surge_count for each in history.readings), default=0) + int(log_uniform(rng, 2, 40))
    peak = log_uniform(rng, 0.1, 120) if rng.random() < 0.7 else None
    return history._replace(readings=[*history.readings, Reading(count, None, -DAY // 2, True, peak_current_ka=peak)])


def _more_wear(rng: Generator, history: History) -> History:
    """Add wear to one indicator from some test on, as a step or as a steeper decline."""
    rows = {
        name: [row for row, each in enumerate(history.readings) if getattr(each, name) is not None]
        for name in _INDICATORS
    }
    if not (names := [name for name in rows if len(rows[name]) > 1]):
        return history
    name, readings, extra = str(rng.choice(names)), list(history.readings), rng.uniform(0.01, 0.3)
    later, (new, change, _) = rows[name][rng.integers(1, len(rows[name])) :], _INDICATORS[name]
    shares = np.linspace(1, 0, len(later), endpoint=False)[::-1] ** rng.integers(2)
    for row, share in zip(later, shares.tolist(), strict=True):
        value = getattr(readings[row], name)
        # Warmth multiplies a leakage, and so does its wear.
        value += (value if "leakage" in name else new) * change * extra * share
        readings[row] = readings[row]._replace(**{name: value})
    return history._replace(readings=readings)


WORSENINGS: dict[str, Callable[[Generator, History], History]] = {
    "greater age": _older,
    "longer untested": _longer_untested,
    "larger surges": _larger_surges,
    "longer surges": _longer_surges,
    "more surges": _more_surges,
    "more wear": _more_wear,
}


def random_pairs(count: int, seed: int) -> list[tuple[str, History, History]]:
    """Draw pairs as (what is worse, a history, the worse one), taking the WORSENINGS in turn."""
    rng, pairs = np.random.default_rng(seed), list[tuple[str, History, History]]()
    while len(pairs) < count:
        name = list(WORSENINGS)[len(pairs) % len(WORSENINGS)]
        history = _random_history(rng)
        if (worse := WORSENINGS[name](rng, history)) != history:
            pairs.append((name, history, worse))
    return pairs


def preferred_pairs(model: FieldModel, calibration: Calibration, count: int, seed: int) -> list[str]:
    """Name what was worse in each random pair whose worse history gets a lower hazard by any day."""
    names, *sides = zip(*random_pairs(count, seed), strict=True)
    better, worse = (model.curves([each.case() for each in side], calibration) for side in sides)
    is_lower = worse < better * (1 - _ROUNDING) - 1e-6
    return [name for name, days in zip(names, is_lower, strict=True) if days.any()]


def require_monotone(model: FieldModel, seed: int) -> None:
    """Raise Invalid if the model gives any of PAIRS worse histories a lower risk."""
    if found := preferred_pairs(model, Calibration(), PAIRS, seed):
        raise Invalid(
            f"the new model was not written: in {len(found)} of {PAIRS} pairs of histories it gives the worse one the "
            f"lower risk ({', '.join(sorted(set(found)))})"
        )
