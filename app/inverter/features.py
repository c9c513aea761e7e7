"""Features of each period that do not depend on start time, size, frequency or direction of rotation.

They are harmonics -9..9 of the space vector, turned to the phase of the fundamental, and the direction in which
the remaining ripple lies: an open leg does not switch, a sagging one does.
"""

import math
from dataclasses import dataclass

import numpy as np

from app.arrays import Array
from app.inverter.capture import Signal, View
from app.inverter.fundamental import CELLS, HOP, cell_means, running_sum

FEATURE_VERSION = 1
ORDERS = np.arange(-9, 10)
VIEWS: tuple[View, ...] = ("voltage", "current", "lone")
SUSTAINED = 5  # windows a quarter period apart: the first and the last share no sample
FORWARD, BACKWARD, DC = 10, 8, 9  # places of orders 1, -1 and 0
DISTORTION_ORDERS = np.delete(ORDERS, FORWARD)
FEATURE_COUNT = 2 * (len(DISTORTION_ORDERS) + 1) + 4 + len(VIEWS)
_DFT = (np.exp(-2j * np.pi * np.outer(np.arange(CELLS), ORDERS) / CELLS) / CELLS).astype(np.complex64)
_NOT_FORWARD = ORDERS != 1


@dataclass(frozen=True)
class Windows:
    """One-period windows over a signal; each array but `cells` has a row per window."""

    view: View
    cells: Array
    starts: Array
    harmonics: Array  # of DISTORTION_ORDERS, relative to the whole
    ripple_axis: Array
    ripple_share: Array
    reverse: Array  # the above are of the mirror image, with b and c swapped
    live: Array
    amplitude: Array

    def features(self) -> Array:
        return _encode(self.view, self.harmonics, self.ripple_axis, self.ripple_share, 1.0, 0.0)

    def pooled(self, chosen: Array) -> tuple[Array, Array]:
        """One row of features for several windows, with less noise than each has, and whether it is mirrored."""
        reverse = self.reverse[chosen].mean(keepdims=True) > 0.5
        chosen = chosen[self.reverse[chosen] == reverse]
        harmonics = self.harmonics[chosen]
        mean = harmonics.mean(axis=0, keepdims=True)
        scatter = float(np.linalg.norm(harmonics - mean)) / len(chosen) ** 0.5
        axis, share = self.ripple_axis[chosen].mean(keepdims=True), self.ripple_share[chosen].mean(keepdims=True)
        return _encode(self.view, mean, axis, share, (len(chosen) + 3) / 4, scatter), reverse

    def distortion(self, chosen: Array) -> float:
        return float(np.linalg.norm(self.harmonics[chosen])) / len(chosen) ** 0.5


def _encode(view: View, harmonics: Array, axis: Array, share: Array, periods: float, scatter: float) -> Array:
    # Shape and size apart: behind a motor's back EMF a fault changes the voltages by a few per cent only.
    size = np.sqrt((np.abs(harmonics) ** 2).sum(axis=1))
    features = np.zeros((len(size), FEATURE_COUNT), np.float32)
    width = 2 * len(DISTORTION_ORDERS) + 2
    shape = features[:, :width].view(np.complex64)
    shape[:, :-1], shape[:, -1] = harmonics * (4 / (size + 0.02))[:, None], axis
    features[:, width] = np.log(size + 0.005) + 2
    features[:, width + 1] = 0.5 * np.log(share + 1e-5) + 3
    features[:, width + 2] = math.log(min(periods, 3))
    features[:, width + 3] = math.log1p(scatter / 0.003) / 2
    features[:, width + 4 + VIEWS.index(view)] = 1
    return features


def window_starts(cell_count: int) -> Array:
    count = max(SUSTAINED, (cell_count - CELLS) // HOP + 1)
    return np.arange(count) * (cell_count - CELLS) // (count - 1)


def frames(cells: Array, starts: Array) -> Array:
    framed: Array = np.lib.stride_tricks.sliding_window_view(cells.astype(np.complex64), CELLS)[starts]
    return framed


def harmonics_of(framed: Array) -> Array:
    harmonics: Array = framed @ _DFT
    return harmonics


def windows(signal: Signal, edges: Array) -> Windows:
    cells = cell_means(running_sum(signal.vector), edges)
    starts = window_starts(len(cells))
    framed = frames(cells, starts)
    harmonics = harmonics_of(framed)
    power = np.abs(harmonics) ** 2
    total = power.sum(axis=1) + 1e-20
    ripple_power = np.maximum(
        np.einsum("wc,wc->w", framed.view(np.float32), framed.view(np.float32)) / CELLS - total, 0
    )
    ripple_axis = np.einsum("wc,wc->w", framed, framed) / CELLS - (harmonics * harmonics[:, ::-1]).sum(axis=1)
    ripple_axis /= ripple_power + 1e-4 * total
    reverse = (power[:, BACKWARD] > power[:, FORWARD]) & (signal.view != "lone")
    harmonics[reverse] = harmonics[reverse, ::-1].conj()
    ripple_axis[reverse] = ripple_axis[reverse].conj()

    turn = np.exp(-1j * np.angle(harmonics[:, FORWARD : FORWARD + 1]) * DISTORTION_ORDERS.astype(np.float32))
    rest = harmonics[:, _NOT_FORWARD] * turn / np.sqrt(total)[:, None]
    if signal.view == "lone":
        rest[:, :DC] = 0  # a real signal's negative orders only repeat the positive ones
        ripple_axis[:] = 0
    fundamental = power[:, FORWARD] + power[:, BACKWARD]
    amplitude = np.sqrt(fundamental / (fundamental.max() + 1e-20))
    live = (amplitude > 0.04) & (fundamental > 0.15 * (total - power[:, DC] + ripple_power))
    return Windows(signal.view, cells, starts, rest, ripple_axis, ripple_power / total, reverse, live, amplitude)
