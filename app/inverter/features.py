"""Features of each window that do not depend on start time, size, frequency or direction of rotation (version 1).

They are harmonics -9..9 of the space vector, turned to the phase of the fundamental, and the size and direction of the
ripple beyond them. The ripple tells an open leg, which does not switch, from a sagging one, which does.
"""

import math
from dataclasses import dataclass

import numpy as np

from app.arrays import Array
from app.inverter.capture import Signal, View
from app.inverter.fundamental import CELLS, HOP, cell_means, running_sum

ORDERS = np.arange(-9, 10)
VIEWS: tuple[View, ...] = ("voltage", "current", "lone")
SUSTAINED = 5  # windows in a row that make a pattern last; the first and the fifth share no sample
FORWARD, BACKWARD, DC = 10, 8, 9  # indices in ORDERS of the orders 1, -1 and 0
DISTORTION_ORDERS = np.delete(ORDERS, FORWARD)
# The axis of a complex signal z is mean(z^2) / mean(|z|^2). It is 0 if z has no preferred direction, and otherwise
# points at twice that direction's angle. There are three: of the slow ripple that the cells resolve, of the fast ripple
# from sample to sample, and of the sensors' noise.
AXES = 3
_COMPLEX_WIDTH = 2 * (len(DISTORTION_ORDERS) + AXES)
FEATURE_COUNT = _COMPLEX_WIDTH + 5 + len(VIEWS)
_DFT = (np.exp(-2j * np.pi * np.outer(np.arange(CELLS), ORDERS) / CELLS) / CELLS).astype(np.complex64)
_PERIOD = np.arange(CELLS)
_NOT_FORWARD = ORDERS != 1


@dataclass(frozen=True)
class Windows:
    """One-period windows over a signal; each array but `cells` has a row per window."""

    view: View
    cells: Array
    # The first cell of each window.
    starts: Array
    harmonics: Array  # complex, of DISTORTION_ORDERS, relative to `size`
    axes: Array
    ripple: Array  # the power of the slow and of the fast ripple, relative to that of the harmonics
    reverse: Array  # it turns backwards, so `harmonics` and `axes` are of its mirror image, with b and c swapped
    live: Array
    amplitude: Array  # of the fundamental, relative to its highest
    size: Array  # the RMS of all harmonics

    def features(self) -> Array:
        """Return the classifier's input, with a row for each window."""
        return _encode(self.view, self.harmonics, self.axes, self.ripple, 1.0, 0.0)

    def pooled(self, chosen: Array) -> tuple[Array, Array]:
        """Average the chosen windows into one row of features with less noise. Also return whether it is mirrored."""
        mirrored = self.reverse[chosen]
        reverse = np.array([2 * np.count_nonzero(mirrored) > len(chosen)])
        return self._averaged(chosen[mirrored == reverse]), reverse

    def _averaged(self, alike: Array) -> Array:
        """Compute the row of features for the mean of these windows, which all turn the same way."""
        mean, axes, ripple = (mean_row(each[alike]) for each in (self.harmonics, self.axes, self.ripple))
        scatter = _root_mean_square(self.harmonics[alike] - mean)
        return _encode(self.view, mean, axes, ripple, (len(alike) + 3) / 4, scatter)

    def distortion(self, chosen: Array) -> float:
        """Compute the RMS of all harmonics but the forward fundamental, as a share of `size`, over `chosen`."""
        return _root_mean_square(self.harmonics[chosen])


def mean_row(rows: Array) -> Array:
    """Average rows into shape (1, columns), with less overhead than `mean` has on a few short ones."""
    mean: Array = np.add.reduce(rows, keepdims=True) / len(rows)
    return mean


def _root_mean_square(rows: Array) -> float:
    return math.sqrt(np.vdot(rows, rows).real / len(rows))


def _encode(view: View, harmonics: Array, axes: Array, ripple: Array, periods: float, scatter: float) -> Array:
    """Lay out rows of features. `periods` and `scatter` say how much was pooled, and how much it varied."""
    # The distortion's shape and size are separate features, since behind a motor's back EMF a fault changes the
    # voltages by only a few per cent.
    size = np.sqrt((np.abs(harmonics) ** 2).sum(axis=1))
    features = np.zeros((len(size), FEATURE_COUNT), np.float32)
    shape, sizes = features[:, :_COMPLEX_WIDTH].view(np.complex64), features[:, _COMPLEX_WIDTH:]
    shape[:, :-AXES], shape[:, -AXES:] = harmonics * (4 / (size + 0.02))[:, None], 2 * axes
    sizes[:, 0] = np.log(size + 0.005) + 2
    sizes[:, 1:3] = 0.5 * np.log(ripple + 1e-5) + 3
    sizes[:, 3] = math.log(min(periods, 3))
    sizes[:, 4] = math.log1p(scatter / 0.003) / 2
    sizes[:, 5 + VIEWS.index(view)] = 1
    return features


def window_starts(cell_count: int) -> Array:
    """Spread windows evenly over the cells, about HOP apart and at least SUSTAINED. Return their first cells."""
    count = max(SUSTAINED, (cell_count - CELLS) // HOP + 1)
    return np.arange(count) * (cell_count - CELLS) // (count - 1)


def frames(cells: Array, starts: Array) -> Array:
    """Cut out each window's cells, shape (windows, CELLS)."""
    framed: Array = cells.astype(np.complex64).take(starts[:, None] + _PERIOD)
    return framed


def harmonics_of(framed: Array) -> Array:
    """Compute each frame's complex Fourier coefficients of ORDERS, shape (windows, len(ORDERS))."""
    harmonics: Array = framed @ _DFT
    return harmonics


def _fast_ripple(vector: Array, first: Array, last: Array) -> tuple[Array, Array]:
    """Compute the power and the mean square of the fast ripple between the samples `first` and `last`.

    The third difference leaves only what changes from sample to sample. Divided by sqrt(20), it keeps white noise at
    its power.
    """
    fast = (vector[3:] - vector[:-3] - 3 * (vector[2:-1] - vector[1:-2])) * (1 / math.sqrt(20))
    first, last = (np.minimum(places.astype(int), len(fast)) for places in (first, last))
    lengths, totals = np.maximum(last - first, 1), map(running_sum, (fast.real**2 + fast.imag**2, fast * fast))
    power, square = ((total[last] - total[first]) / lengths for total in totals)
    return power, square


def windows(signal: Signal, edges: Array) -> Windows:
    """Cut a signal into windows along the `edges` from `phase_grid`, and compute their harmonics and ripple."""
    cells = cell_means(running_sum(signal.vector), edges)
    starts = window_starts(len(cells))
    framed = frames(cells, starts)
    harmonics = harmonics_of(framed)
    power = np.abs(harmonics) ** 2
    total = power.sum(axis=1) + 1e-20

    slow_power = np.maximum(np.einsum("wc,wc->w", framed.view(np.float32), framed.view(np.float32)) / CELLS - total, 0)
    slow_square = np.einsum("wc,wc->w", framed, framed) / CELLS - (harmonics * harmonics[:, ::-1]).sum(axis=1)
    fast_power, fast_square = _fast_ripple(signal.vector, edges[starts], edges[starts + CELLS])
    ripple = np.column_stack((slow_power, fast_power)) / total[:, None]
    axes = np.full((len(starts), AXES), signal.noise_axis)
    axes[:, :2] = np.column_stack((slow_square, fast_square)) / total[:, None] / (ripple + 2e-5)

    reverse = (power[:, BACKWARD] > power[:, FORWARD]) & (signal.view != "lone")
    harmonics[reverse], axes[reverse] = harmonics[reverse, ::-1].conj(), axes[reverse].conj()
    turn = np.exp(-1j * np.angle(harmonics[:, FORWARD : FORWARD + 1]) * DISTORTION_ORDERS.astype(np.float32))
    rest = harmonics[:, _NOT_FORWARD] * turn / np.sqrt(total)[:, None]
    if signal.view == "lone":
        rest[:, :DC] = axes[:] = 0  # a real signal's negative orders only repeat the positive ones

    fundamental = power[:, FORWARD] + power[:, BACKWARD]
    amplitude = np.sqrt(fundamental / (fundamental.max() + 1e-20))
    live = (amplitude > 0.04) & (fundamental > 0.15 * (total - 0.9 * power[:, DC] + slow_power))
    return Windows(signal.view, cells, starts, rest, axes, ripple, reverse, live, amplitude, np.sqrt(total))
