"""Alpha, U_1mA and C from a V-I measurement. Above its threshold a varistor follows I = (U/C)^alpha."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from app.arrays import Array
from app.varistor.reading import MAX_ALPHA, SweepState

_OHMIC_ALPHA = 2.0
_CONDUCTS_A = 2e-5
_TEST_CURRENT_A = 9e-5  # the 0.1 mA at which alpha's region begins, less an instrument's error
_MAX_POINTS = 200
_ASYMMETRY = 1.1  # a smaller ratio between the alphas of the two polarities is noise
_LARGEST_DC_A = 0.2  # at hundreds of volts, more would burn a disc within seconds
_LEAST_REACTANCE_OHMS = 250e3  # of a large disc: 13 nF at 50 Hz


class Stretch(NamedTuple):
    """The part of one polarity's curve that the power law was fitted to, by the magnitudes at the line's two ends."""

    alpha: float
    current_a: tuple[float, float]
    voltage_v: tuple[float, float]


class _Line(NamedTuple):
    """lg U over lg I, with the current in mA."""

    slope: float
    at_1ma: float
    start: float  # lg I of the first point that it rests on
    end: float


@dataclass(frozen=True)
class SweepFit:
    """What a sweep shows. A value that it does not determine is None."""

    state: SweepState
    alpha: float | None = None
    u_1ma_v: float | None = None
    constant_c: float | None = None  # the voltage at 1 A, by the power law
    # With both polarities, `alpha` and `constant_c` are of the one with the lower alpha, and `u_1ma_v` is the positive.
    u_1ma_negative_v: float | None = None
    better_alpha: float | None = None  # if it is clearly higher
    stretches: tuple[Stretch, ...] = ()  # of each polarity that gave a varistor's alpha, the positive first


def two_point_alpha(u_1ma_v: float, u_0_1ma_v: float) -> float:
    """Compute alpha from the voltages at 1 mA and 0.1 mA: 1 / lg(U_1mA / U_0.1mA)."""
    return 1 / math.log10(u_1ma_v / u_0_1ma_v)


def fit_sweep(voltage_v: Sequence[float], current_a: Sequence[float]) -> SweepFit:
    """Fit the power law around 0.1-1 mA, where testers define alpha. The order of the points does not matter.

    Leakage below that region and the grains' resistance above it both flatten the curve, so the fit keeps to the
    steepest straight stretch. Surges in one direction make a varistor asymmetric, so each polarity is fitted on its
    own, and the worse decides. A curve that seems to be in the wrong unit, or taken with AC, gives no values.
    """
    voltage, current = np.array(voltage_v, dtype=float), np.abs(current_a)
    flowing = current >= _CONDUCTS_A
    if not flowing.any():
        return SweepFit("not_conducting")
    if (np.abs(voltage[flowing]) < 1).all():
        return SweepFit("shorted", alpha=1.0)
    usable = (np.abs(voltage) > 1e-6) & (current > 1e-12)
    voltage, current = voltage[usable], current[usable]
    fit = _fit_polarities(voltage, current)
    if _is_in_smaller_unit(voltage, current, fit):
        return SweepFit("wrong_unit")
    return SweepFit("capacitive") if _is_capacitive(np.abs(voltage), current) else fit


def _is_in_smaller_unit(voltage: Array, current: Array, as_amperes: SweepFit) -> bool:
    """Whether the currents are too large for a DC test, and make a better varistor's curve in mA or uA.

    A true curve that goes on to amperes, with pulses, is flatter there than at 1 mA. So a long curve is suspect
    only if it is much steeper there; one of few decades that has nothing below 0.1 mA, unless it is clearly flatter.
    """
    if current.max() <= _LARGEST_DC_A:
        return False
    rescaled = _fit_polarities(voltage, current / (1e3 if current.max() <= 1e3 * _LARGEST_DC_A else 1e6))
    if rescaled.state != "varistor":
        return False
    steepening = (rescaled.alpha or 0) / (as_amperes.alpha or 1)
    is_short = current.min() >= max(_TEST_CURRENT_A, 3e-6 * current.max())
    return steepening > (0.8 if is_short else 1.5)


def _is_capacitive(voltage: Array, current: Array) -> bool:
    """Whether the current below the knee is that of the disc's capacitance, which hides its alpha.

    Sampled over a cycle of AC, that current hardly depends on the voltage. As RMS values it is proportional to the
    voltage, like that of a short, but far smaller: 3 nF at 230 V and 50 Hz draws 0.2 mA.
    """
    order = np.argsort(voltage)
    below_knee = order[voltage[order] < 0.8 * voltage.max()]
    if len(below_knee) < 2:
        return False
    (low_v, low_a), (high_v, high_a) = (
        (float(np.median(voltage[half])), float(np.median(current[half]))) for half in np.array_split(below_knee, 2)
    )
    if high_v < 1.4 * low_v:
        return False
    growth, ohms = high_a / low_a, high_v / high_a
    is_cycle = 0.4 < growth < 1.15 and low_a > _TEST_CURRENT_A / 2
    is_proportional = 0.9 < growth * low_v / high_v < 1.1
    return is_cycle or (is_proportional and _LEAST_REACTANCE_OHMS < ohms < float(voltage.max()) / _TEST_CURRENT_A)


def _fit_polarities(voltage: Array, current: Array) -> SweepFit:
    """Fit each polarity that has enough points and reaches the test current, and join the fits."""
    sides = [side for side in (voltage > 0, voltage < 0) if side.sum() >= 3]
    if len(sides) < 2:
        return _fit_curve(np.abs(voltage), current)
    reaching = [side for side in sides if current[side].max() >= min(_TEST_CURRENT_A, current.max() / 2)]
    fits = [_fit_curve(np.abs(voltage[side]), current[side]) for side in reaching]
    worse = min(fits, key=lambda fit: fit.alpha or math.inf)
    if [fit.state for fit in fits] != ["varistor", "varistor"]:
        return worse
    positive, negative = fits
    better = max(positive.alpha or 0, negative.alpha or 0)
    return replace(
        worse,
        u_1ma_v=positive.u_1ma_v,
        u_1ma_negative_v=negative.u_1ma_v,
        better_alpha=better if better > _ASYMMETRY * (worse.alpha or 0) else None,
        stretches=positive.stretches + negative.stretches,
    )


def _fit_curve(voltage: Array, current: Array) -> SweepFit:
    """Fit one polarity, whose values are all positive."""
    order = np.lexsort((voltage, current))
    log_u, log_i = np.log10(voltage[order]), np.log10(current[order])
    if (line := _power_law(log_i, log_u)) is None:
        return SweepFit("out_of_range")
    slope, at_1ma, start, end = line
    if slope > 1 / _OHMIC_ALPHA:
        # Ohmic up to a milliamp is a short; ohmic at microamps may be leakage below the knee.
        return SweepFit("shorted", 1 / slope) if current.max() >= 1e-4 else SweepFit("not_conducting")
    if slope < 1 / MAX_ALPHA:
        return SweepFit("out_of_range")
    reaches_1ma = log_i[0] < -1.5 and log_i[-1] > -4.5  # from further off, U_1mA would be a guess
    volts = 10 ** (at_1ma + slope * start), 10 ** (at_1ma + slope * end)
    stretch = Stretch(1 / slope, (10 ** (start - 3), 10 ** (end - 3)), volts)
    u_1ma_v = 10**at_1ma if reaches_1ma else None
    return SweepFit("varistor", 1 / slope, u_1ma_v, 10 ** (at_1ma + 3 * slope), stretches=(stretch,))


def _power_law(log_i: Array, log_u: Array) -> _Line | None:
    """Fit the straight stretch around the test currents. Points come sorted by current."""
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
        x = log_i[wider] + 3
        slope, level = np.polyfit(x, log_u[wider], 1).tolist()
    return _Line(slope, level, float(x[0]), float(x[-1]))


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
