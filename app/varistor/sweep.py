"""Alpha, U_1mA and C from a V-I measurement. Above its threshold a varistor follows I = (U/C)^alpha."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from app.arrays import Array
from app.varistor.reading import MAX_ALPHA, SweepState

_OHMIC_ALPHA = 2.0
_CONDUCTS_A = 2e-5
_MAX_POINTS = 200


@dataclass(frozen=True)
class SweepFit:
    """What a sweep shows. A value that it does not determine is None."""

    state: SweepState
    alpha: float | None = None
    u_1ma_v: float | None = None
    constant_c: float | None = None  # the voltage at 1 A, by the power law


def two_point_alpha(u_1ma_v: float, u_0_1ma_v: float) -> float:
    """Compute alpha from the voltages at 1 mA and 0.1 mA: 1 / lg(U_1mA / U_0.1mA)."""
    return 1 / math.log10(u_1ma_v / u_0_1ma_v)


def fit_sweep(voltage_v: Sequence[float], current_a: Sequence[float]) -> SweepFit:
    """Fit the power law around 0.1-1 mA, where testers define alpha. Polarity and order do not matter.

    Leakage below that region and the grains' resistance above it both flatten the curve, so the fit keeps to the
    steepest straight stretch.
    """
    voltage, current = np.abs(voltage_v), np.abs(current_a)
    flowing = current >= _CONDUCTS_A
    if flowing.any() and (voltage[flowing] < 1).all():
        return SweepFit("shorted", alpha=1.0)
    usable = (voltage > 1e-6) & (current > 1e-12)
    order = np.lexsort((voltage[usable], current[usable]))
    log_u, log_i = np.log10(voltage[usable][order]), np.log10(current[usable][order])
    if not flowing.any():
        return SweepFit("not_conducting")
    lines = [_power_law(log_i[side], log_u[side]) for side in _polarities(np.array(voltage_v)[usable][order])]
    found = [line for line in lines if line is not None]
    if not found:
        return SweepFit("out_of_range")
    slope, at_1ma = np.mean(found, axis=0).tolist()
    if slope > 1 / _OHMIC_ALPHA:
        # Ohmic up to a milliamp is a short; ohmic at microamps may be leakage below the knee.
        return SweepFit("shorted", 1 / slope) if current.max() >= 1e-4 else SweepFit("not_conducting")
    if slope < 1 / MAX_ALPHA:
        return SweepFit("out_of_range")
    reaches_1ma = log_i[0] < -1.5 and log_i[-1] > -4.5  # from further off, U_1mA would be a guess
    return SweepFit("varistor", 1 / slope, 10**at_1ma if reaches_1ma else None, 10 ** (at_1ma + 3 * slope))


def _polarities(signed_voltage: Array) -> list[Array]:
    """An aged varistor is asymmetric, so each polarity is fitted on its own if both have enough points."""
    sides = [signed_voltage > 0, signed_voltage < 0]
    return sides if min(side.sum() for side in sides) >= 3 else [sides[0] | sides[1]]


def _power_law(log_i: Array, log_u: Array) -> tuple[float, float] | None:
    """Slope of lg U over lg I, and lg U at 1 mA. Points come sorted by current."""
    free = ~(_at_source_limit(log_i, log_u, 0.005, 0.002) | _at_source_limit(log_u, log_i, 0.0002, 0.2))
    log_i, log_u = log_i[free], log_u[free]
    distance = np.abs(log_i + 3.5)
    for reach in (0.51, 1.01, 1.51, 2.51, 12):
        near = np.flatnonzero(distance <= reach)
        if len(near) >= 2 and np.ptp(log_i[near]) >= (0.5 if reach < 12 else 0.05):
            break
    else:
        return None
    near = near[:: -(-len(near) // _MAX_POINTS)]
    x, y = log_i[near] + 3, log_u[near]
    if reach > 1.1 or len(near) < 3:
        x, y = _without_bent_ends(x, y)
    slope, level = _robust_line(x, y)
    # Further points steady the fit for as long as they stay on the line.
    scatter = max(1.5 * float(np.median(np.abs(y - level - slope * x))), 1e-9)
    wider = (distance <= 1.51) & (np.abs(log_u - level - slope * (log_i + 3)) <= 2.5 * scatter + 0.03 * slope)
    if wider.sum() > len(x) and np.ptp(log_i[wider]) > np.ptp(x):
        slope, level = np.polyfit(log_i[wider] + 3, log_u[wider], 1).tolist()
    return slope, level


def _at_source_limit(held: Array, moving: Array, within: float, min_travel: float) -> Array:
    """Points at which one quantity stays at its highest while the other moves on: the instrument's limit."""
    top: Array = held >= held.max(initial=-np.inf) - within
    return top if top.sum() > 1 and np.ptp(moving[top]) > min_travel else np.zeros_like(top)


def _without_bent_ends(x: Array, y: Array) -> tuple[Array, Array]:
    """In a sparse sweep, keep the stretch between neighbours whose slopes are close to the flattest."""
    slopes = np.diff(y) / np.maximum(np.diff(x), 1e-9)
    valid = (np.diff(x) > 0.2) & (slopes > 0)
    if not valid.any():
        return x, y
    straight = np.flatnonzero(valid & (slopes <= 1.3 * slopes[valid].min()))
    return x[straight[0] : straight[-1] + 2], y[straight[0] : straight[-1] + 2]


def _robust_line(x: Array, y: Array) -> tuple[float, float]:
    """Least squares over the points that agree with the median of pairwise slopes."""
    run = x[:, None] - x
    far_apart = run > 0.25 * np.ptp(x)
    if not far_apart.any():
        return 0.0, float(y.mean())
    slope = np.median((y[:, None] - y)[far_apart] / run[far_apart])
    residual = y - slope * x - np.median(y - slope * x)
    kept = np.abs(residual) <= 5 * np.median(np.abs(residual)) + 1e-9
    if np.ptp(x[kept]) < 0.25 * np.ptp(x):
        kept[:] = True
    slope, level = np.polyfit(x[kept], y[kept], 1).tolist()
    return slope, level
