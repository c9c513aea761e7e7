"""Simulated impulses through a varistor, as a scope records them."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from app.arrays import Array

_FINE = 40_000  # samples of the ideal wave, from which the true values come


@dataclass(frozen=True)
class Scope:
    """How a record is taken. Sizes are shares of each channel's peak."""

    samples: int = 2500
    before_trigger: float = 0.1  # of the record
    span: float = 5.0  # in times to half value
    bits: int = 8
    full_scale: float = 1.3  # of the current; under 1 it is clipped
    noise: float = 0.004
    offset: float = 0.02
    ringing: float = 0.1


@dataclass(frozen=True)
class SimulatedImpulse:
    sample_rate_hz: float
    current_a: Array
    voltage_v: Array
    truth: dict[str, float]


@cache
def _unit_wave(front_us: float, half_us: float) -> tuple[Array, Array]:
    """Return times in us and a current of peak 1, with about this front time and time to half value."""
    times = np.linspace(0, 12 * half_us, _FINE)
    if half_us < 4 * front_us:  # a generator's damped sine, which swings under
        angle = 0.96 * times / front_us
        wave = np.exp(-0.33 * angle) * np.sin(angle)
    else:  # Heidler's function
        rise = (times / (1.9 * front_us)) ** 10
        wave = rise / (1 + rise) * np.exp(-times / (1.39 * half_us))
    return times, wave / wave.max()


def _truth(times_us: Array, current: Array, voltage: Array) -> dict[str, float]:
    top, step_s = int(current.argmax()), (times_us[1] - times_us[0]) / 1e6
    peak = current[top]
    t10, t90 = np.interp((0.1 * peak, 0.9 * peak), current[:top], times_us[:top])
    front = 1.25 * (t90 - t10)
    return {
        "peak_current_ka": peak / 1e3,
        "front_time_us": front,
        "half_time_us": times_us[top + (current[top:] < peak / 2).argmax()] - t10 + front / 10,
        "charge_c": np.abs(current).sum() * step_s,
        "specific_energy_a2s": current @ current * step_s,
        "residual_voltage_v": voltage[top],
        "energy_j": voltage @ current * step_s,
    }


def simulate_impulse(
    rng: np.random.Generator,
    peak_ka: float,
    wave_us: tuple[float, float] = (8, 20),
    residual_v: float = 1200,
    scope: Scope | None = None,
) -> SimulatedImpulse:
    """Record one impulse. `peak_ka` has the polarity as its sign, and `residual_v` is the voltage at that peak."""
    scope, (front_us, half_us) = scope or Scope(), wave_us
    fine, unit = _unit_wave(front_us, half_us)
    step_us = scope.span * half_us / scope.samples
    times = (np.arange(scope.samples) - scope.before_trigger * scope.samples + rng.random()) * step_us
    fine, unit = fine[fine <= times[-1]], unit[fine <= times[-1]]
    disc = np.sign(unit) * (0.8 * np.abs(unit) ** 0.05 + 0.2 * np.abs(unit)) * np.tanh(np.abs(unit) / 0.002)
    leads = rng.uniform(0, 0.15) * front_us * np.gradient(unit, fine)
    fronts = np.maximum(times - fine[(unit > 0.01).argmax()], 0) / front_us
    ringing = (
        rng.choice((-1, 1))
        * scope.ringing
        * np.exp(-fronts / rng.uniform(0.05, 0.3))
        * np.sin(rng.uniform(15, 70) * fronts)
    )

    def recorded(wave: Array, rings: float, full_scale: float) -> Array:
        errors = rng.normal(rng.uniform(-scope.offset, scope.offset), scope.noise, len(times))
        step = full_scale / 2 ** (scope.bits - 1)
        seen = np.interp(times, fine, wave, left=0) + rings * ringing + errors
        levels: Array = np.round(seen.clip(-full_scale, full_scale) / step)
        return levels * math.copysign(step, peak_ka)

    amperes = 1e3 * abs(peak_ka)
    return SimulatedImpulse(
        1e6 / step_us,
        amperes * recorded(unit, 1, scope.full_scale),
        residual_v * recorded(disc + leads, 3, 1.6),
        _truth(fine, amperes * unit, residual_v * (disc + leads)),
    )
