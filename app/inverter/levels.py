"""Tell a three-level bridge by the steps in its voltages, where the recording is fast enough to show them."""

import numpy as np

from app.arrays import Array
from app.inverter.capture import PHASE_VOLTAGES, Signal
from app.inverter.fundamental import CELLS

# As shares of the DC link's voltage.
_FLAT = 0.12
_ON_A_LEVEL = 0.1
_MIN_STEPS = 16  # in a period; a sine passes from level to level 8 times


def has_three_level_steps(signal: Signal, edges: Array) -> bool:
    """Whether a line voltage rests at five levels within the cells with these `edges`, and steps from each to the next.

    An open switch can give a two-level bridge the half levels too, but its sound legs still jump past them.
    """
    lines, periods = signal.samples[:, int(edges[0]) : int(edges[-1])], (len(edges) - 1) / CELLS
    if signal.names == PHASE_VOLTAGES:
        lines = lines - np.roll(lines, 1, axis=0)
    return any(_steps_through_five_levels(line, periods) for line in lines)


def _steps_through_five_levels(line: Array, periods: float) -> bool:
    flat = line[1:][np.abs(line[1:] - line[:-1]) < _FLAT * np.abs(line).max()]
    if len(flat) < max(0.25 * len(line), 2 * _MIN_STEPS * periods):
        return False
    sizes = np.sort(np.abs(flat))
    at_top = sizes[np.searchsorted(sizes, 0.8 * sizes[-len(sizes) // 100]) :]
    halves = flat * (2 / (at_top[len(at_top) // 2] + 1e-20))
    nearest = np.rint(halves).clip(-2, 2)
    levels = nearest[np.abs(halves - nearest) < 2 * _ON_A_LEVEL].astype(int) + 2
    if len(levels) < 0.7 * len(flat) or np.bincount(levels, minlength=5).min() < 0.015 * len(levels):
        return False
    _, single, *longer = np.bincount(np.abs(np.diff(levels)), minlength=2)
    return bool(single > _MIN_STEPS * periods and sum(longer) < 0.15 * single)
