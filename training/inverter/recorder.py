"""What lies between a simulated bridge and a capture: filter, sampling, sensor errors, and faults of other kinds."""

import numpy as np

from app.arrays import Array
from app.inverter.capture import CLARKE

_AXES = np.exp(-2j * np.pi / 3 * np.arange(3))[:, None]
_MARGIN = 0.3  # periods at each end, where the filter wraps around


def sample(rng: np.random.Generator, run: Array, steps: int) -> tuple[Array, float, Array]:
    """Record a run, shape (channels, time steps) with `steps` to a period, from a random instant at a random rate.

    Most records pass a Butterworth low-pass filter first. Returns the samples, how many there are to a period, and
    their times in periods.
    """
    raw = rng.random() < (0.2 if steps > 1000 else 0.06)
    fewest, most = (100, min(900, steps)) if raw else (12, 32) if rng.random() < 0.08 else (28, 500)
    per_period = float(np.exp(rng.uniform(np.log(fewest), np.log(most))))
    if not raw:
        orders = np.fft.rfftfreq(run.shape[1], 1 / steps)
        cutoff = max(6.0, per_period * rng.uniform(0.12, 0.48))
        poles = int(rng.choice([1, 2, 2, 4, 4, 8]))
        places = np.exp(1j * np.pi * (2 * np.arange(poles) + poles + 1) / (2 * poles))
        response = 1 / np.prod(1j * orders[:, None] / cutoff - places, axis=1)
        response = (response if rng.random() < 0.5 else np.abs(response)).astype(np.complex64)
        run = np.fft.irfft(np.fft.rfft(run) * response, run.shape[1])
    available = run.shape[1] / steps - 2 * _MARGIN
    length = rng.uniform(2.15, available)
    times = np.arange(0, length, 1 / per_period)
    if rng.random() < 0.15:  # a speed ramp
        times += rng.uniform(-0.015, 0.015) * min(1, 4 / length) * times * (times - length)
    times = (times + _MARGIN + rng.uniform(0, available - length)).clip(0, available + _MARGIN)
    if raw:
        return run[:, (times * steps).astype(int)], per_period, times
    return np.array([np.interp(times * steps, np.arange(run.shape[1]), row) for row in run]), per_period, times


def with_sensor_errors(rng: np.random.Generator, channels: Array, least_snr_db: float = 20) -> Array:
    """Add random gain errors, offsets and white noise to channels of shape (channels, samples)."""
    count = len(channels)
    sizes = np.sqrt((channels**2).mean(axis=1, keepdims=True))
    common = np.sqrt((sizes**2).mean())
    gain = 1 + rng.normal(0, rng.uniform(0, 0.02), (count, 1))
    offset = common * rng.normal(0, 0.03 * rng.random() ** 2, (count, 1))
    snr_db = rng.uniform(least_snr_db, 55) if rng.random() < 0.9 else 90
    noise = (sizes if rng.random() < 0.4 else common) * 10 ** (-snr_db / 20) * rng.standard_normal(channels.shape)
    measured: Array = gain * channels + offset + noise
    return measured


def _from_vector(vector: Array) -> Array:
    phases: Array = (vector * _AXES).real
    return phases


def as_supply(rng: np.random.Generator, count: int, per_period: float, distortion: float) -> Array:
    """Draw `count` samples of three balanced phases, with the harmonics that rectifiers draw.

    They are as on the mains, or after a good filter.
    """
    angle = 2 * np.pi * (np.arange(count) / per_period + rng.random())
    vector = np.exp(1j * angle)
    level = distortion * rng.random() ** 3
    for order in (-5, 7, -11, 13):
        if abs(order) < per_period / 2:
            vector += 5 * level / abs(order) * rng.random() * np.exp(1j * (order * angle + rng.uniform(0, 7)))
    return _from_vector(vector)


def disturbed(rng: np.random.Generator, channels: Array, per_period: float, is_current: bool) -> Array:
    """Give three healthy channels a slight unbalance, and at times a step or ramp in size and phase."""
    vector = CLARKE @ channels
    unbalance = (0.08 if is_current else 0.025) * rng.random() ** 2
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
