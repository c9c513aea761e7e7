"""What lies between a simulated bridge and a capture: filter, sampling and sensor errors."""

import numpy as np

from app.arrays import Array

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


def with_offsets(rng: np.random.Generator, channels: Array) -> Array:
    """Add the offsets of probes that nobody has zeroed: mostly a few per cent of the channels' RMS, and up to ten."""
    offsets = rng.uniform(-1, 1, (len(channels), 1)) * rng.uniform(0.02, 0.1)
    shifted: Array = channels + offsets * np.sqrt((channels**2).mean())
    return shifted
