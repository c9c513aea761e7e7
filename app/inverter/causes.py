"""What physics says of a pattern, whatever the classifier makes of it: causes that are not an open switch."""

import numpy as np

from app.arrays import Array
from app.findings import Finding, finding
from app.inverter.capture import PHASE_VOLTAGES, Signal
from app.inverter.conditions import HEALTHY, LABELS, OTHER
from app.inverter.course import is_mains
from app.inverter.features import BACKWARD, DC, FORWARD, SUSTAINED, Windows

_OPEN_LEGS = [LABELS.index(label) for label in ("T1T2", "T3T4", "T5T6")]


def _rise(periods: Windows, chosen: Array) -> float:
    """Over the quietest of the two periods before; 1 if the capture does not show them."""
    before = periods.size[max(chosen[0] - 9, 0) : max(chosen[0] - 1, 0)]
    return float(periods.size[chosen[:8]].max() / before.min()) if len(before) else 1.0


def _has_zero_sequence(signal: Signal, residual: Array) -> bool:
    """At the fundamental alone. A bridge's legs would add their own common harmonics."""
    if signal.names != PHASE_VOLTAGES:
        return False
    power = (np.abs(residual) ** 2).mean(axis=0)
    fundamental = power[FORWARD] + power[BACKWARD]
    return bool(fundamental > max(0.2**2, 0.93 * (power.sum() - power[DC])))


def objection(
    signal: Signal, periods: Windows, chances: Array, chosen: Array, mean: Array, residual: Array, hertz: float
) -> Finding | None:
    """Why the windows `chosen`, which look like an open switch, are not to be called one."""
    if _has_zero_sequence(signal, residual):
        return finding("earth_fault")
    after = np.arange(chosen[-1] + 1, len(chances))
    is_leg, is_cut_off = mean[_OPEN_LEGS].sum() > 0.5, len(after) > 3 and not periods.live[-1]
    if signal.view == "current" and is_mains(hertz) and (rise := _rise(periods, chosen)) > (3 if is_leg else 5):
        return finding("short_circuit", rise=round(min(rise, 99), 1)) if is_leg or is_cut_off else None
    sound = after[periods.live[after]][-(SUSTAINED - 1) :]
    if len(sound) < SUSTAINED - 1 or chances[sound, HEALTHY].min() < 0.5:
        return None
    # After a trip a motor's own voltage looks healthy too, but is lower than before, and falls.
    normal = np.flatnonzero(chances[: chosen[0], HEALTHY] > 0.5)
    is_back = not len(normal) or periods.size[sound[-1]] > 0.93 * periods.size[normal[0]]
    if signal.view == "current" or is_back or is_leg:
        return finding("pattern_ends", label=LABELS[1 + int(mean[1:OTHER].argmax())])
    return None


def likely_cause(signal: Signal, periods: Windows, chosen: Array, residual: Array) -> Finding:
    """Of a pattern that is none of the conditions."""
    if _has_zero_sequence(signal, residual):
        return finding("earth_fault")
    if signal.view == "current" and (rise := _rise(periods, chosen)) > 2.5:
        return finding("short_circuit", rise=round(min(rise, 99), 1))
    harmonics, distortion = periods.harmonics[chosen], periods.distortion(chosen)
    backward, direct = (float(np.abs(harmonics[:, order]).mean()) / (distortion + 1e-9) for order in (BACKWARD, DC))
    if signal.view != "lone" and backward > 0.7:
        if signal.view == "current":
            return finding("unbalanced_currents")
        # The backward phasor lies at twice the angle of the path's long axis, which a short puts along a phase.
        along_a_phase = (harmonics[:, BACKWARD] ** 3).real.mean() > 0
        return finding("short_between_phases" if along_a_phase else "unbalanced")
    if direct > 0.7 and distortion > 0.15:
        return finding("offset_or_short" if direct > 0.95 else "shorted_switch")
    return finding("fits_nothing")
