"""Tell a three-level bridge by the steps in its voltages, where the recording is fast enough to show them."""

import numpy as np

from app.arrays import Array
from app.inverter.capture import PHASE_VOLTAGES, Signal
from app.inverter.features import Windows
from app.inverter.fundamental import CELLS

# As shares of the DC link's voltage.
_FLAT = 0.12
_ON_A_LEVEL = 0.1
_MIN_RIPPLE = 0.01  # as a share of the power; with less, a filter has taken the steps away
_MIN_STEPS = 16  # in a period; a sine passes from level to level 8 times


def has_three_level_steps(signal: Signal, edges: Array, windows: Windows, window: int) -> bool:
    """Whether a line voltage rests at five levels, and steps from each to the next, for two periods from this window.

    An open switch can give a two-level bridge the half levels too, but its sound legs still jump past them.
    """
    if signal.quantity != "voltages" or windows.ripple[window].sum() < _MIN_RIPPLE:
        return False
    edges = edges[windows.starts[window] :][: 2 * CELLS + 1]
    lines, periods = signal.samples[:, int(edges[0]) : int(edges[-1])], (len(edges) - 1) / CELLS
    if signal.names == PHASE_VOLTAGES:
        lines = lines - np.roll(lines, 1, axis=0)
    is_flat = np.abs(lines[:, 1:] - lines[:, :-1]) < _FLAT * np.abs(lines).max()
    enough = is_flat.sum(axis=1) > max(0.25 * is_flat.shape[1], 2 * _MIN_STEPS * periods)
    return any(_steps_through_five_levels(lines[k, 1:][is_flat[k]], periods) for k in np.flatnonzero(enough))


def _steps_through_five_levels(flat: Array, periods: float) -> bool:
    """`flat` holds the samples of a line voltage that are no part of an edge."""
    sizes = np.sort(np.abs(flat))
    at_top = sizes[np.searchsorted(sizes, 0.8 * sizes[-len(sizes) // 100]) :]
    halves = flat * (2 / (at_top[len(at_top) // 2] + 1e-20))
    nearest = np.rint(halves).clip(-2, 2)
    levels = nearest[np.abs(halves - nearest) < 2 * _ON_A_LEVEL].astype(int) + 2
    if len(levels) < 0.7 * len(flat) or np.bincount(levels, minlength=5).min() < 0.015 * len(levels):
        return False
    _, single, *longer = np.bincount(np.abs(np.diff(levels)), minlength=2)
    return bool(single > _MIN_STEPS * periods and sum(longer) < 0.15 * single)
