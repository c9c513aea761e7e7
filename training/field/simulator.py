"""Simulated ageing of varistors in the field, under voltage and by surges. `terminals` simulates what is reported.

No measured ageing series, failure rate or distribution of surges is public, so every figure here is an assumption, and
each is drawn from a range. Parts' strengths vary less than they may in truth: the more they vary, the more an old or
battered survivor looks tough and not worn, and how strong a fleet's parts are is learnt from that fleet.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from app.arrays import Array
from training.varistor.shapes import TRAINING_SHAPES

YEAR = 365.0
HORIZON_YEARS = 75
_GRID = np.concatenate((np.arange(0, 12 * YEAR, 14), np.arange(12 * YEAR, HORIZON_YEARS * YEAR, 60)))
_MAX_SURGES = 1500
_RUNAWAY_UA = 2000  # about half a watt, from which a disc heats itself until its thermal fuse opens


def log_uniform(rng: Generator, low: float, high: float) -> float:
    """Draw a number between `low` and `high` whose logarithm is uniform."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


@dataclass(frozen=True)
class Setting:
    """What a module shares with its part, its batch or its site."""

    surges_a_year: float
    surge_size: float  # the median peak, as a share of the nominal current
    surge_spread: float
    damage_exponent: float
    toughness: float  # against surges, relative to a usual part's
    years_under_voltage: float  # the life at 25 degrees without surges
    mean_temperature_c: float
    strikes_a_year: float  # by lightning nearby, with peaks around the part's Imax
    sudden_a_year: float  # failures without warning, as by a temporary overvoltage
    nominal_ka: float


def draw_setting(rng: Generator) -> Setting:
    """Draw a random part and site."""
    return Setting(
        surges_a_year=float(np.clip(rng.lognormal(np.log(3.5), 1.1), 0.1, 60)),
        surge_size=log_uniform(rng, 0.025, 0.25),
        surge_spread=rng.uniform(0.5, 1.2),
        damage_exponent=rng.uniform(2, 4),
        toughness=rng.lognormal(0.5, 0.5),
        years_under_voltage=rng.lognormal(np.log(26), 0.25),
        mean_temperature_c=rng.normal(24, 7),
        strikes_a_year=log_uniform(rng, 0.001, 0.03),
        sudden_a_year=log_uniform(rng, 0.0004, 0.015),
        nominal_ka=float(rng.choice([5, 10, 20, 20, 40])),
    )


@dataclass(frozen=True)
class Ageing:
    """One module's true ageing. Times are days since its installation; damage and wear are given at `days`."""

    days: Array
    damage: Array  # 1 at the end of its life
    alpha_wear: Array  # 1 at the limit
    u_1ma_wear: Array
    resistive_ua: Array  # the part of its leakage in service that heats it, at 25 °C
    capacitive_ua: float
    surge_days: Array
    surge_ka: Array
    fails_at: float
    trips_at: float  # when its disconnector opens; it may pass a limit well before

    def at(self, values: Array, days: Array) -> Array:
        """Interpolate `values`, such as `damage`, at these days."""
        found: Array = np.interp(days, self.days, values)
        return found


def simulate_ageing(rng: Generator, setting: Setting, pace: float = 1) -> Ageing:
    """Simulate one module from its installation, for HORIZON_YEARS.

    Damage is the sum of wear under voltage and by surges. The module fails when alpha or U_1mA reaches its limit, when
    it overheats, or suddenly: by a surge too large for it, or at random. A `pace` above 1 makes everything happen that
    many times sooner, as on a bench.
    """
    surge_days, sizes = _surges(rng, setting)
    # Imax is twice the nominal current, and a minimum: most parts take somewhat more.
    strength = 2 * rng.lognormal(0.5, 0.28)
    days = np.sort(np.concatenate((_GRID, surge_days - 1e-4, surge_days)))
    by_surges = np.concatenate(([0], np.cumsum(_surge_damage(rng, setting, sizes) + 0.4 * (sizes / strength) ** 4)))
    damage = _wear_under_voltage(rng, setting, days) + by_surges[np.searchsorted(surge_days, days, side="right")]
    fatal = surge_days[sizes * (1 + np.interp(surge_days - 1e-3, days, damage)) > strength]
    burst_at = min(fatal.min(initial=np.inf), rng.exponential(YEAR / setting.sudden_a_year))
    damage = damage.clip(max=2)

    ends = rng.choice(["alpha", "u_1ma", "both", "heat"], p=[0.28, 0.3, 0.27, 0.15])
    alpha = _shape(rng, damage, 0.5, 4) * (1 if ends in ("alpha", "both") else rng.uniform(0.35, 1))
    u_1ma = _shape(rng, damage, 0.7, 5) * (1 if ends in ("u_1ma", "both") else rng.uniform(0.3, 1))
    alpha, u_1ma = (np.where(days >= burst_at, np.maximum(each, 1.2), each) for each in (alpha, u_1ma))
    capacitive = rng.uniform(80, 600)
    resistive = capacitive * log_uniform(rng, 0.01, 0.4) * leakage_growth(rng, damage, 4.5)
    hot_at = _crossing(days, np.maximum(resistive / _RUNAWAY_UA, damage * (ends == "heat")))
    fails_at = min(_crossing(days, np.maximum.accumulate(np.maximum(alpha, u_1ma))), hot_at, burst_at)
    trips_at_once = rng.random() < (0.6 if fails_at >= burst_at - 1e-3 else 0.5)
    trips_at = min(fails_at + (not trips_at_once) * rng.exponential(0.15 * fails_at + 30), hot_at)
    return Ageing(
        days / pace,
        damage,
        alpha,
        u_1ma,
        resistive.clip(max=_RUNAWAY_UA),
        capacitive,
        surge_days / pace,
        sizes * setting.nominal_ka,
        fails_at / pace,
        trips_at / pace,
    )


def leakage_growth(rng: Generator, damage: Array, most: float) -> Array:
    """Draw how many times a leakage has grown at each damage. It stays low for long, and ends below exp(`most`)."""
    growth: Array = np.exp(rng.uniform(0.3, most) * damage.clip(0, 1.3) ** log_uniform(rng, 1, 7))
    return growth


def _surges(rng: Generator, setting: Setting) -> tuple[Array, Array]:
    """Draw the surges' days, and their peaks as shares of the nominal current. They come in seasonal storms."""
    per_storm = rng.uniform(1, 2.5)
    years = min(HORIZON_YEARS, _MAX_SURGES / setting.surges_a_year)
    storms = rng.uniform(0, years, rng.poisson(setting.surges_a_year * years / per_storm))
    storms += rng.uniform(0, 0.15) * np.sin(2 * np.pi * (storms + rng.random()))
    days = np.repeat(np.abs(storms) * YEAR + 0.5, rng.geometric(1 / per_storm, len(storms)))
    days = np.sort(days + rng.uniform(0, 0.1, len(days)))
    sizes = setting.surge_size * rng.lognormal(0, setting.surge_spread, len(days))
    is_strike = rng.random(len(days)) < setting.strikes_a_year / setting.surges_a_year
    return days, np.where(is_strike, 2 * rng.lognormal(0.1, 0.7, len(days)), sizes)


def _surge_damage(rng: Generator, setting: Setting, sizes: Array) -> Array:
    """Compute each surge's damage, which grows as a power of its peak.

    Ratings give the exponent but not the scale. That is set so that surges end a usual life in some decades.
    """
    usual_life = 110 * setting.toughness * rng.lognormal(0, 0.4) * (setting.surge_size / 0.1) ** -1.1  # in surges
    harm = np.minimum(sizes, 8 * setting.surge_size) ** setting.damage_exponent
    damage: Array = harm / (harm.mean() if len(harm) else 1) / usual_life
    return damage


def _wear_under_voltage(rng: Generator, setting: Setting, days: Array) -> Array:
    """Draw the damage done by the operating voltage up to each day, as a gamma process.

    Its rate doubles every 22 K. A few modules are weak from the start, and in some the rate changes, as with moisture.
    """
    years = setting.years_under_voltage * rng.lognormal(0, 0.35) * 2 ** ((25 - setting.mean_temperature_c) / 22)
    years *= rng.uniform(0.08, 0.4) if rng.random() < 0.04 else 1
    steps = np.diff(days, prepend=-1e-3) / (years * YEAR) + 1e-12
    if rng.random() < 0.2:
        steps = steps * np.where(days > rng.uniform(0, years * YEAR), log_uniform(rng, 0.6, 6), 1)
    variance = log_uniform(rng, 0.001, 0.06)
    wear: Array = np.cumsum(rng.gamma(steps / variance, variance))
    return wear


def _shape(rng: Generator, damage: Array, lowest: float, highest: float) -> Array:
    """Draw how an indicator's wear follows the damage: nearly straight, as a power, or by one of the bench's shapes."""
    kind = rng.random()
    if kind < 0.2:
        return TRAINING_SHAPES[str(rng.choice(list(TRAINING_SHAPES)))](rng, damage)
    shaped: Array = damage ** (rng.uniform(0.85, 1.25) if kind < 0.55 else log_uniform(rng, lowest, highest))
    return shaped


def _crossing(days: Array, rising: Array) -> float:
    """Return the day on which a rising series reaches 1, or infinity."""
    after = int(np.searchsorted(rising, 1))
    return (
        np.inf
        if after == len(days)
        else float(np.interp(1, rising[max(after - 1, 0) : after + 1], days[max(after - 1, 0) : after + 1]))
    )
