"""Which windows of a capture decide its diagnosis. `chances` has a row for each window, all zero where it is dead."""

import numpy as np

from app.arrays import Array
from app.inverter.conditions import HEALTHY, OTHER
from app.inverter.features import SUSTAINED

_FAULTS = slice(1, OTHER)
_SURE = 0.9


def _lasting(values: Array, length: int) -> Array:
    """For each run of `length` windows, the least value in it."""
    count = len(values) - length + 1
    kept: Array = np.minimum.reduce([values[k : k + count] for k in range(length)])
    return kept


def _last_run(holds: Array, length: int) -> Array | None:
    ends = np.flatnonzero(_lasting(holds, length))
    if not len(ends):
        return None
    breaks = np.flatnonzero(~holds[: ends[-1]])
    return np.arange(breaks[-1] + 1 if len(breaks) else 0, ends[-1] + length)


def deciding_windows(chances: Array) -> tuple[Array, bool]:
    """The windows that the diagnosis rests on, and whether they show a fault too brief to be sure of.

    In order: the last fault that lasts, the last lasting pattern of another kind, a lasting doubt, a glimpse of
    a fault, and else the normal windows, without those across a load step.
    """
    is_live = chances.any(axis=1)
    if not is_live.any():
        return np.arange(len(chances)), False
    abnormal = chances * (chances[:, HEALTHY : HEALTHY + 1] < 0.02)
    for length, classes, least in (
        (SUSTAINED, _FAULTS, 0.5),
        (SUSTAINED - 1, _FAULTS, _SURE),
        (SUSTAINED, slice(OTHER, None), 0.5),
    ):
        lasting = _lasting(abnormal, length)
        runs = np.flatnonzero(lasting[:, classes].sum(axis=1) > least)
        if len(runs):
            last = runs[-1]
            differing = np.flatnonzero(np.minimum(abnormal[:last], lasting[last]).sum(axis=1) < 0.3)
            return np.arange(differing[-1] + 1 if len(differing) else 0, last + length), False
    normal = chances[:, HEALTHY] > 0.5
    steady = _last_run(normal, SUSTAINED - 2)
    if steady is None:
        return np.flatnonzero(is_live), False
    doubts = np.flatnonzero(_lasting(chances[:, _FAULTS] * ~normal[:, None], SUSTAINED).sum(axis=1) > 0.3)
    if len(doubts):
        return doubts[-1] + np.arange(SUSTAINED), False
    faulty = abnormal[:, _FAULTS].sum(axis=1) > _SURE
    # At the very end one window is enough to withhold "healthy", unless the trip itself cuts into it.
    at_end = faulty & (np.arange(len(faulty)) > steady[-1]) & _lasting(np.append(is_live, [True] * 3), 4)
    for glimpse in (_last_run(faulty, 2), _last_run(at_end, 1)):
        if glimpse is not None:
            return glimpse, True
    return np.flatnonzero(normal), False
