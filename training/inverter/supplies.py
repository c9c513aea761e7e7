"""Three phases with no open switch behind them: sound ones as they really are, and ones spoiled by something else."""

import numpy as np

from app.arrays import Array
from app.inverter.capture import CLARKE

_AXES = np.exp(-2j * np.pi / 3 * np.arange(3))[:, None]


def _from_vector(vector: Array) -> Array:
    phases: Array = (vector * _AXES).real
    return phases


def distorted(rng: np.random.Generator, times: Array, is_current: bool) -> Array:
    """Draw three balanced phases at `times`, in periods, as they are on the mains or after a good filter.

    They have the harmonics that rectifiers draw, traces of other harmonics, a tone that is none, and a slow swing.
    """
    angle = 2 * np.pi * (times + rng.random())
    level, trace = (0.4 if is_current else 0.1) * rng.random() ** 2, (0.03 if is_current else 0.008) * rng.random()
    sizes = {order: 5 * level / abs(order) for order in (-5, 7, -11, 13)}
    sizes |= dict.fromkeys((-3, 3, 5, -7), trace) | dict.fromkeys((-2, 2, -4, 4), trace / 2)
    vector = np.exp(1j * angle) + 2 * trace * rng.random() ** 3 * np.exp(1j * rng.uniform(-15, 15) * angle)
    for order, size in sizes.items():
        if abs(order) * times[1] < 0.5:
            vector += size * rng.random() * np.exp(1j * (order * angle + rng.uniform(0, 7)))
    return _from_vector(vector * (1 + 3 * trace * rng.random() ** 2 * np.sin(rng.uniform(0.02, 0.4) * angle)))


def disturbed(rng: np.random.Generator, channels: Array, per_period: float, is_current: bool) -> Array:
    """Give three healthy channels a slight unbalance, and at times a step or ramp in size and phase."""
    vector = CLARKE @ channels
    unbalance = (0.09 if is_current else 0.025) * rng.random() ** 1.5
    vector = vector + unbalance * np.exp(1j * rng.uniform(0, 7)) * vector.conj()
    if rng.random() < 0.3:
        times = np.arange(len(vector)) / per_period
        progress = ((times - rng.uniform(-0.5, times[-1])) / np.exp(rng.uniform(-4, 1))).clip(0, 1)
        change = rng.uniform(-1.3, 1.3) + 1j * rng.normal(0, 0.3 if is_current else 0.1)
        vector = vector * np.exp(change * progress)
    return _from_vector(vector)


def spoiled(rng: np.random.Generator, channels: Array, per_period: float, is_current: bool) -> Array:
    """Change three healthy channels by something other than an open switch: a sag, a bad probe, or a foreign signal."""
    kind = rng.random()
    vector = CLARKE @ channels
    if kind < 0.62:
        # Line voltages lead the phase voltages by 30 degrees. A sag scales one axis of the space vector.
        axis = np.exp(1j * (np.pi / 6 * (not is_current) + 2 * np.pi / 3 * rng.integers(3)))
        if rng.random() < 0.7:
            depth = 1 / 3 if rng.random() < 0.15 else rng.uniform(0.3, 0.93 - 0.15 * is_current)
        else:
            axis, depth = axis * 1j, rng.uniform(0, 0.9 - 0.15 * is_current) * (rng.random() < 0.85)
        local = vector / axis
        jump = rng.normal(0, 0.25 if is_current else 0.01)
        return _from_vector((depth * (local * np.exp(1j * jump)).real + 1j * local.imag) * axis)
    if kind < 0.72:  # one of two probes has an offset, or clips on one side
        first, second = channels[:2] * rng.choice([-1, 1])
        top = first.max()
        first = first + top * rng.uniform(0.2, 1) if rng.random() < 0.5 else first.clip(max=top * rng.uniform(0.3, 0.7))
        return np.roll([first, second, -first - second], rng.integers(3), axis=0)
    angle = 2 * np.pi * np.arange(len(vector)) / per_period
    if kind < 0.82:
        orders = rng.choice([-4, -3, -2, -1, 0, 2, 3, 4], rng.integers(1, 5), replace=False)
        extra = sum(rng.uniform(0.2, 0.7) * np.exp(1j * (order * angle + rng.uniform(0, 7))) for order in orders)
        return _from_vector(vector + np.abs(vector).mean() * extra)
    # Noise, from hiss with a trace of hum in it to slow drift, whose few swings can pass for periods.
    spectrum = np.fft.rfft(rng.standard_normal((3, 2 * len(vector))))
    noise = np.fft.irfft(spectrum / (np.arange(spectrum.shape[1]) + rng.uniform(1, 8)) ** rng.uniform(0, 1.5))
    return _from_vector(CLARKE @ noise[:, : len(vector)] / noise.std() + rng.uniform(0, 0.3) * np.exp(1j * angle))
