"""Which windows of a capture decide its diagnosis. `chances` has a row for each window, all zero where it is dead."""

from typing import Literal

import numpy as np

from app.arrays import Array
from app.inverter.features import SUSTAINED, Windows
from app.inverter.fundamental import CELLS
from app.inverter.topologies import FAULTS, HEALTHY, OTHER, Topology

_SURE = 0.9
# The last window counts as unhealthy only below this chance of healthy, since one window of voltages is often in doubt.
_UNHEALTHY = 0.15
_STOPPED = 0.15  # a drive has stopped below this share of its size while it ran
Doubt = Literal["too_brief", "end_unknown"]


def _rolling_min(values: Array, length: int) -> Array:
    """Compute the least value in each run of `length` windows. For booleans: whether all of them hold."""
    count = len(values) - length + 1
    kept: Array = np.minimum.reduce([values[k : k + count] for k in range(length)])
    return kept


def _last_run(holds: Array, length: int) -> Array | None:
    """Return the indices of the last run of at least `length` windows for which `holds` is true, or None."""
    ends = np.flatnonzero(_rolling_min(holds, length))
    if not len(ends):
        return None
    breaks = np.flatnonzero(~holds[: ends[-1]])
    return np.arange(breaks[-1] + 1 if len(breaks) else 0, ends[-1] + length)


def deciding_windows(topology: Topology, chances: Array, sizes: Array) -> tuple[Array, Doubt | None]:
    """Choose the windows that the diagnosis rests on. Also return why they cannot settle it, if so.

    `sizes` is each window's RMS. The first of these that the capture has is chosen:

    - a fault that lasts;
    - the last lasting pattern that is none of the conditions;
    - all live windows, if no three in a row are healthy;
    - a lasting doubt between healthy and a fault;
    - a brief fault;
    - an end that is not known to be healthy;
    - the healthy windows, which leaves out those across a load step.
    """
    is_live: Array = chances.sum(axis=1) > 0
    if not is_live.any():
        return np.arange(len(chances)), "end_unknown"
    abnormal = chances * (chances[:, HEALTHY : HEALTHY + 1] < 0.3)
    faulty = abnormal[:, FAULTS].sum(axis=1)
    if _rolling_min(faulty > 0.5, SUSTAINED).any() or _rolling_min(faulty > _SURE, SUSTAINED - 1).any():
        shown = _fault_windows(topology, abnormal)
        # After an onset the first windows hold only a part of it.
        return shown, "too_brief" if shown[0] > 1 and len(shown) <= SUSTAINED else None
    if (foreign := _last_run(abnormal[:, OTHER] > 0.5, SUSTAINED)) is not None:
        return foreign, None
    normal = chances[:, HEALTHY] > 0.5
    steady = _last_run(normal, SUSTAINED - 2)
    if steady is None:
        return np.flatnonzero(is_live), None if is_live[-1] else "end_unknown"
    if (doubts := _last_run(~normal & (chances[:, FAULTS].sum(axis=1) > 0.3), SUSTAINED)) is not None:
        return doubts, None
    if (glimpse := _last_run(faulty > _SURE, 2)) is not None:
        return glimpse, "too_brief"
    # A stop is no fault, and neither are the three windows that it cuts into.
    running = np.flatnonzero(is_live | (sizes > _STOPPED * sizes[steady].mean()))
    end = running[-1] if running[-1] == len(chances) - 1 else max(running[-1] - 3, steady[-1])
    if chances[end, HEALTHY] < _UNHEALTHY:
        tail = np.arange(np.flatnonzero(normal[:end])[-1] + 1, end + 1)
        return tail, "too_brief" if faulty[end] > 0.5 else "end_unknown"
    return np.flatnonzero(normal), None


def _fault_windows(topology: Topology, abnormal: Array) -> Array:
    """Return all windows from the first to the last that show the fault, since a drive may soon lose control.

    If a second switch opens after the first, as when T1 becomes T1T4, return only the later windows where there are
    enough.
    """
    is_faulty = abnormal[:, FAULTS].sum(axis=1) > 0.5
    span = np.arange(np.flatnonzero(_rolling_min(is_faulty, SUSTAINED - 1))[0], np.flatnonzero(is_faulty)[-1] + 1)
    shown: Array = span[abnormal[span].any(axis=1)]
    lasting = _rolling_min(abnormal[:, FAULTS], SUSTAINED)
    if len(sure := np.flatnonzero(lasting.max(axis=1) > _SURE)):
        first, last = (1 + lasting[sure[end]].argmax() for end in (0, -1))
        if topology.open_parts[first] < topology.open_parts[last]:
            late: Array = shown[shown > np.flatnonzero(abnormal[:, first] > 0.5)[-1]]
            return late if len(late) >= SUSTAINED else shown
    return shown


def onset_cell(chances: Array, chosen: Array, windows: Windows) -> int | None:
    """Find the cell at which the signal first departs from the period before, near the last healthy window's end.

    None if no window before the chosen ones is healthy.
    """
    before = np.flatnonzero(chances[: chosen[0], HEALTHY] > 0.5)
    if not len(before):
        return None
    start = max(CELLS, windows.starts[before[-1]] + CELLS // 2)
    stop = min(len(windows.cells), start + 3 * CELLS // 2)
    change = np.abs(windows.cells[start:stop] - windows.cells[start - CELLS : stop - CELLS])
    change = np.convolve(change, np.ones(3), "same")
    quiet = np.flatnonzero(change[: np.argmax(change > 0.5 * change.max())] < 0.25 * change.max())
    return int(start + (quiet[-1] + 1 if len(quiet) else 0))
