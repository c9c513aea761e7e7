"""Feature version 2: those of version 1, where the space vector dwells, and how a window compares with others.

The directions in which the vector dwells can be measured without a steady speed, which a drive soon loses after a
fault. The comparison with earlier windows tells an open switch, which takes current away, from a short circuit, which
adds some.
"""

from dataclasses import dataclass

import numpy as np

from app.arrays import Array
from app.inverter import features
from app.inverter.capture import Signal
from app.inverter.features import Windows, frames, mean_row
from app.inverter.fundamental import CELLS, running_sum

MAINS_HZ = (50, 60)
# Turning the space vector by an angle turns each complex feature by this many times that angle.
TURNS = np.array([1, 2, 3, 4, 5, 6, 1, 2, 3, 4, 1, 2, 3, 1, 2, 3])
_REAL_COUNT = 15
_CHUNK_WINDOWS = 4096  # windows, each of which takes 7 KB meanwhile
FEATURE_COUNT = features.FEATURE_COUNT + 2 * len(TURNS) + _REAL_COUNT
_CLEAN = 0.12  # the distortion of a window that may stand for the time before an event
_DIRECTIONS = np.exp(-1j * np.pi / 3 * np.arange(6)).astype(np.complex64)[:, None]  # of each switch's current
_AROUND = (_DIRECTIONS.conj() ** np.arange(4) / 6).astype(np.complex64)


@dataclass(frozen=True)
class TrendWindows(Windows):
    """Windows with the further features of version 2 in `trend`: the complex ones in pairs, then the real ones."""

    trend: Array

    def features(self) -> Array:
        return np.concatenate((super().features(), self.trend), axis=1)

    def _averaged(self, alike: Array) -> Array:
        return np.concatenate((super()._averaged(alike), mean_row(self.trend[alike])), axis=1)


def is_mains(hertz: Array | float) -> Array:
    """Whether a frequency is within 1.2 % of 50 or 60 Hz."""
    near: Array = (np.abs(hertz / MAINS_HZ[0] - 1) < 0.012) | (np.abs(hertz / MAINS_HZ[1] - 1) < 0.012)
    return near


def windows(signal: Signal, edges: Array) -> TrendWindows:
    """Cut a signal into windows as version 1 does, and add the features of version 2."""
    plain = features.windows(signal, edges)
    trend = np.zeros((len(plain.starts), 2 * len(TURNS) + _REAL_COUNT), np.float32)
    turning, real = trend[:, : 2 * len(TURNS)].view(np.complex64), trend[:, 2 * len(TURNS) :]
    for part in (slice(first, first + _CHUNK_WINDOWS) for first in range(0, len(trend), _CHUNK_WINDOWS)):
        starts = plain.starts[part]
        cells = plain.cells[starts[0] : starts[-1] + CELLS]
        _fill_dwell_features(cells, starts - starts[0], plain.size[part], turning[part], real[part])
    np.conjugate(turning, out=turning, where=plain.reverse[:, None])
    _fill_history_features(
        plain, signal.sample_rate_hz / (edges[plain.starts + CELLS] - edges[plain.starts]), real[:, 3:]
    )
    return TrendWindows(**vars(plain), trend=trend)


def _fill_dwell_features(cells: Array, starts: Array, size: Array, turning: Array, real: Array) -> None:
    """Write where the space vector dwells into `turning` (complex features) and `real`.

    These are the circular moments of its direction, and the mean and the peak of its reach in each switch's direction.
    The peak is the fourth root of the mean fourth power.
    """
    framed = frames(cells, starts) * (1 / size[:, None]).astype(np.float32)
    length = np.abs(framed)
    direction = framed * (1 / (length + 1e-6))
    weights = np.stack((length / (length + 0.15), length), axis=1).astype(np.complex64) * np.float32(2 / CELLS)
    powers = np.empty((*framed.shape, 6), np.complex64)
    powers[:, :, 0] = direction
    for order in range(1, 6):
        np.multiply(powers[:, :, order - 1], direction, out=powers[:, :, order])
    turning[:, :10] = (weights @ powers).reshape(-1, 12)[:, :10]
    reach = np.maximum((cells.astype(np.complex64) * _DIRECTIONS).real, 0).astype(float)
    totals = np.cumsum(np.concatenate((reach, (reach * reach) ** 2)), axis=1)
    means = ((totals[:, starts + CELLS - 1] - totals[:, starts]) / (CELLS - 1)).clip(0)
    means[6:] **= 0.25
    around = np.log(means / size + 0.02).T.reshape(-1, 2, 6).astype(np.float32) @ _AROUND
    turning[:, 10:] = 2 * around[:, :, 1:].reshape(-1, 6)
    real[:, :2], real[:, 2] = around[:, :, 0].real + 1, 4 * (weights[:, 0].real.sum(axis=1) - 1.6)


def _fill_history_features(plain: Windows, hertz: Array, real: Array) -> None:
    """Write into `real` how each window's size, distortion and frequency compare with other windows'.

    The others are the last clean window at least a period earlier (or else the first), and those a period before and
    after. The last column says whether the fundamental is that of the mains.
    """
    count = len(plain.starts)
    places, distortion = np.arange(count), np.sqrt((np.abs(plain.harmonics) ** 2).sum(axis=1))
    before, after = np.maximum(places - 4, 0), np.minimum(places + 4, count - 1)
    clean = np.maximum.accumulate(places * ((distortion < _CLEAN) & plain.live))[before]
    size, roughness = np.log(plain.size + 0.005 * plain.size.max()), np.log(distortion + 0.01) + 2
    for column, others in enumerate((clean, before, after)):
        real[:, 2 * column] = np.arcsinh(3 * (size - size[others]))
        real[:, 2 * column + 1] = roughness[others]
    change = running_sum(np.abs(plain.cells[CELLS:] - plain.cells[:-CELLS]) ** 2)
    first = np.minimum(plain.starts, max(len(change) - 1 - CELLS, 0))
    last = np.minimum(first + CELLS, len(change) - 1)
    real[:, 6] = np.log(np.sqrt((change[last] - change[first]).clip(0) / CELLS) / plain.size + 0.01).clip(max=2) + 2
    real[:, 7] = np.arcsinh(10 * np.log(hertz / hertz[clean]))
    real[:, 8], real[:, 9] = (places - before) / 4, (after - places) / 4
    real[:, 10] = np.log1p(np.minimum(places - clean, 40) / 4)
    real[:, 11] = is_mains(hertz[clean]) | is_mains(hertz) | is_mains(np.sort(hertz)[count // 2])
