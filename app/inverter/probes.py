"""Checks for bad probes. Three line voltages sum to zero, and so do the currents of a three-wire load."""

from dataclasses import replace

import numpy as np

from app.arrays import Array
from app.findings import Finding, finding
from app.inverter.capture import LINE_VOLTAGES, PHASE_VOLTAGES, Signal
from app.inverter.features import ORDERS, Windows, frames, harmonics_of
from app.inverter.fundamental import CELLS, cell_means, running_sum

_MISMATCH = 0.25  # of a channel's RMS; noise at 20 dB and gain errors of a few per cent stay below it
_SHIFT = np.exp(-2j * np.pi * np.outer(np.arange(CELLS), ORDERS) / CELLS).astype(np.complex64)


def without_common_offset(signal: Signal) -> tuple[Signal, Finding | None]:
    """Remove the offset of currents or line voltages that all stay on one side of zero, and report it.

    Such samples are an A/D converter's raw counts. Three channels must sum to zero, which gives the offset. With fewer
    it cannot be told from the DC of a fault, so it is only reported.
    """
    if signal.names == PHASE_VOLTAGES:
        return signal, None
    low, high = signal.samples.min(axis=1), signal.samples.max(axis=1)
    margin = 0.01 * (high - low)
    if not ((low > margin).all() or (high < -margin).all()):
        return signal, None
    if len(signal.names) < 3:
        return signal, finding("offset", channels=signal.names)
    return replace(signal, samples=signal.samples - signal.samples.mean()), finding(
        "offset_removed", channels=signal.names
    )


def mismatch(signal: Signal, edges: Array, windows: Windows) -> Array:
    """Compute the harmonics of the three channels' sum, relative to a channel's RMS, shape (windows, orders).

    All windows share one phase reference, so their rows can be averaged. With fewer channels it is a column of zeros.
    """
    if len(signal.names) < 3:
        return np.zeros((len(windows.starts), 1))
    residual = harmonics_of(frames(cell_means(running_sum(signal.samples.sum(axis=0)), edges), windows.starts))
    energy = running_sum(np.abs(windows.cells) ** 2)
    vector_power = (energy[windows.starts + CELLS] - energy[windows.starts]) / CELLS
    channel_power = vector_power * (1.5 if signal.names == LINE_VOLTAGES else 0.5)
    relative: Array = residual * _SHIFT[windows.starts % CELLS] / np.sqrt(channel_power + 1e-20)[:, None]
    return relative


def impossible_windows(signal: Signal, residual: Array) -> Array:
    """Mark the windows whose channels are too far from summing to zero to come from a bridge.

    Phase voltages are exempt, since they may be measured against any point.
    """
    marked: Array = ((np.abs(residual) ** 2).sum(axis=1) > _MISMATCH**2) & (signal.names != PHASE_VOLTAGES)
    return marked


def probe_error(signal: Signal, span: slice, residual: Array, distortion: float, looks_healthy: bool) -> Finding | None:
    """Return a finding if a flat, inverted, clipped or otherwise wrong probe explains the samples in `span`.

    `residual` is the `mismatch` of their windows. An error in one channel shows in the channels' sum about twice as
    strongly as in the distortion, while an open switch does not show in the sum at all.
    """
    ratio = float(np.linalg.norm(residual.mean(axis=0)))
    if ratio < 0.05 or (ratio < _MISMATCH and ratio < distortion):
        return None
    raw = signal.samples[:, span]
    centred = raw - raw.mean(axis=1, keepdims=True)
    sizes, total = centred.std(axis=1), centred.sum(axis=0)
    flat = [name for name, size in zip(signal.names, sizes, strict=True) if size < 0.1 * sizes.max()]
    if flat and total.std() > _MISMATCH * sizes.max():
        return finding("probe_flat", **dict(zip(("channel", "also"), flat, strict=False)))
    for name, channel in zip(signal.names, centred, strict=True):
        if (total - 2 * channel).std() < 0.25 * total.std():
            return finding("probe_inverted", channel=name)
    ranked = np.sort(raw, axis=1)
    for name, values in zip(signal.names, ranked, strict=True):
        if _is_clipped(values, ranked[sizes.argmax()]):
            return finding("probe_clipped", channel=name)
    if signal.names == PHASE_VOLTAGES or (ratio < _MISMATCH and (looks_healthy or ratio < 1.5 * distortion)):
        return None
    return finding("sum_not_zero", channels=signal.names)


def _is_clipped(values: Array, neighbour: Array) -> bool:
    """Whether a channel takes the same values as its neighbour up to some level, and stops there. Both are sorted."""
    size = neighbour.std()
    low, high = np.quantile(values, [0.08, 0.92])
    missing, *unexplained = (
        np.sqrt(((values - neighbour.clip(*limits)) ** 2).mean()) / size
        for limits in ((-np.inf, np.inf), (low, np.inf), (-np.inf, high), (low, high))
    )
    return bool(values.std() > 0.3 * size and missing > 0.03 and min(unexplained) < min(0.7 * missing, 0.1))
