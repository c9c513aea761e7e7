"""Indicators of a set of channels, which show wear and supply problems between faults."""

import numpy as np
from typing_extensions import TypedDict

from app.arrays import Array
from app.inverter.capture import Signal
from app.inverter.fundamental import CELLS

MAX_PERIODS = 10
HIGHEST_ORDER = 40
_STEPS = 192  # to a period; enough that what folds back on the first 40 harmonics is about a thousandth
_ORDERS = np.arange(HIGHEST_ORDER + 1)
_STEP_WEAKENING = np.sinc(_ORDERS / _STEPS)
_PLACES = np.arange(MAX_PERIODS * _STEPS + 1) * (CELLS / _STEPS)


class Indicators(TypedDict):
    """`rms` is in the channels' unit. The other three are shares, so 0.05 is 5 %."""

    fundamental_hz: float
    rms: float  # over all channels of the set
    unbalance: float | None  # negative over positive sequence; None without three phases
    thd: float  # harmonics 2 to 40, or up to half the sample rate, over the fundamental
    dc_offset: float  # the largest mean of a channel, over `rms`


def indicators_of(signal: Signal, edges: Array) -> Indicators:
    """Compute the indicators over the last whole periods, up to ten, of the cells with these `edges`.

    The periods are averaged along the tracked phase, so noise, switching ripple and a changing speed hardly count as
    distortion.
    """
    periods = min((len(edges) - 1) // CELLS, MAX_PERIODS)
    edges = edges[-periods * CELLS - 1 :]
    first = int(edges[0])
    samples = signal.samples[:, first : int(edges[-1]) + 1]
    steps = np.interp(_PLACES[: periods * _STEPS + 1], np.arange(len(edges)), edges) - first
    whole = np.minimum(steps.astype(int), samples.shape[1] - 1)
    areas = samples.cumsum(axis=1).take(whole, axis=1) + samples.take(whole, axis=1) * (steps - whole - 1)
    period = ((areas[:, 1:] - areas[:, :-1]) / (steps[1:] - steps[:-1])).reshape(-1, periods, _STEPS).sum(axis=1)

    per_period = (steps[-1] - steps[0]) / periods
    count = min(HIGHEST_ORDER, int(per_period / 2 - 0.01)) + 1
    # Holding each sample, and averaging over a step, each weaken a harmonic by a known factor.
    weakening = np.sinc(_ORDERS[:count] / per_period) * _STEP_WEAKENING[:count] * (periods * _STEPS)
    harmonics = np.fft.rfft(period)[:, :count] / weakening
    power = (np.abs(harmonics) ** 2).sum(axis=0)
    used = samples[:, round(steps[0]) : round(steps[-1])]
    rms = float(np.sqrt(np.einsum("cs,cs->", used, used) / used.size))
    sequences = abs(signal.weights @ harmonics[:, 1]), abs(signal.weights.conj() @ harmonics[:, 1])
    return {
        "fundamental_hz": float(f"{signal.sample_rate_hz / per_period:.4g}"),
        "rms": float(f"{rms * signal.peak:.4g}"),
        "unbalance": None if signal.view == "lone" else _share(min(sequences), max(sequences)),
        "thd": _share(power[2:].sum() ** 0.5, power[1] ** 0.5),
        "dc_offset": _share(np.abs(harmonics[:, 0]).max(), rms),
    }


def _share(part: float, whole: float) -> float:
    return round(float(part) / max(float(whole), 1e-12), 4)
