"""Tell the hum on a dead line from the output of a bridge.

Size alone cannot, since voltages may come in kV or per unit. Hum is small and also unlike three phases.
"""

from typing import Literal

import numpy as np

from app.arrays import Array
from app.inverter.capture import CLARKE, Signal
from app.inverter.trend_features import MAINS_HZ

_MAX_RMS = {"voltages": 3.0, "currents": 0.1}  # in volts and amperes
_MAX_SAMPLES = 1 << 16
_NOISY = 0.02  # as a share of the power; the classifier is trained up to half of this
HumSign = Literal["in_phase", "noisy"]


def is_small(signal: Signal) -> bool:
    """Whether the signal is no larger than hum, if its unit is the volt or the ampere."""
    most = _MAX_RMS[signal.quantity]
    return 0 < signal.peak < 10 * most and bool(signal.samples.std(axis=1).max() * signal.peak < most)


def sign_of_hum(signal: Signal) -> HumSign | None:
    """Return how the signal is like hum: its channels swing together at 50 or 60 Hz, or it is much noise."""
    if not signal.peak:
        return None
    step = -(-signal.samples.shape[1] // _MAX_SAMPLES)
    samples = signal.samples[:, ::step] - signal.samples.mean(axis=1, keepdims=True)
    count, rate = samples.shape[1], signal.sample_rate_hz / step
    spectra, hertz = np.fft.rfft(samples), np.fft.rfftfreq(count, 1 / rate)
    power = (np.abs(spectra) ** 2).sum(axis=0)
    total = power.sum() + 1e-30
    noise = np.median(power) * len(power) / total
    near = np.abs(hertz[:, None] - MAINS_HZ).min(axis=1) < 0.5 + 0.6 * rate / count
    if power[near].sum() < 0.05 * total:
        return "noisy" if noise > 0.3 else None
    # Channels that swing together are all multiples of one waveform, which leaves a single large eigenvalue.
    strongest = np.linalg.eigvalsh((spectra[:, near] @ spectra[:, near].conj().T).real)[-1]
    if len(samples) > 1 and strongest > 0.92 * power[near].sum() and not _is_a_fault(signal, samples):
        return "in_phase"
    return "noisy" if noise > _NOISY else None


def _is_a_fault(signal: Signal, samples: Array) -> bool:
    """Whether channels that swing together do so as in an open leg or a short between phases.

    Then they cancel, and a phase or a line has next to no voltage, noise included.
    """
    if len(samples) == 3 and samples.sum(axis=0).std() > 0.2 * samples.std(axis=1).max():
        return False
    phases = np.outer(CLARKE.conj(), signal.weights).real @ samples
    # With two channels, a line without voltage is as likely a channel that picks up no hum.
    sets = (phases, phases - np.roll(phases, 1, axis=0)) if len(samples) == 3 else (phases,)
    return any(each.var(axis=1).min() < _NOISY * each.var(axis=1).max() for each in sets)
