"""What physics says of a pattern, whatever the classifier makes of it: causes that are not an open switch."""

import numpy as np

from app.arrays import Array
from app.findings import Finding, finding
from app.inverter.capture import PHASE_VOLTAGES, Signal
from app.inverter.conditions import HEALTHY, LABELS, OTHER
from app.inverter.features import BACKWARD, DC, FORWARD, SUSTAINED, Windows
from app.inverter.trend_features import is_mains

_RECLOSING = 40  # windows within which a breaker's pole opens after a short circuit
_OPEN_LEGS = [LABELS.index(label) for label in ("T1T2", "T3T4", "T5T6")]


def current_rise(signal: Signal, windows: Windows, chosen: Array, least: float) -> Finding | None:
    """Over the quietest of the two periods before, if the capture shows them."""
    before = windows.size[max(chosen[0] - 9, 0) : max(chosen[0] - 1, 0)]
    if signal.view != "current" or not len(before) or (rise := windows.size[chosen[:8]].max() / before.min()) <= least:
        return None
    return finding("short_circuit", rise=round(min(float(rise), 99), 1))


def _ran_before(windows: Windows, chosen: Array) -> bool:
    return bool(windows.live[: max(chosen[0] - 4, 0)].any())


def short_circuit_or(probe_error: Finding, signal: Signal, windows: Windows, chosen: Array) -> Finding:
    """Currents that stop cancelling just as they rise go to earth: no probe does that."""
    rise = current_rise(signal, windows, chosen, 2.5)
    return rise if rise and _ran_before(windows, chosen) else probe_error


def _has_zero_sequence(signal: Signal, residual: Array) -> bool:
    """At the fundamental alone. A bridge's legs would add their own common harmonics."""
    if signal.names != PHASE_VOLTAGES:
        return False
    power = (np.abs(residual) ** 2).mean(axis=0)
    fundamental = power[FORWARD] + power[BACKWARD]
    return bool(fundamental > max(0.2**2, 0.93 * (power.sum() - power[DC])))


def overruling_cause(
    signal: Signal, windows: Windows, chances: Array, chosen: Array, mean: Array, residual: Array, hertz: float
) -> Finding | None:
    """Why the windows `chosen`, which look like an open switch, are not to be called one."""
    if _has_zero_sequence(signal, residual):
        return finding("earth_fault")
    after = np.arange(chosen[-1] + 1, len(chances))
    is_leg, is_cut_off = mean[_OPEN_LEGS].sum() > 0.5, len(after) > 3 and not windows.live[-1]
    if is_mains(hertz):
        # An inverter that is switched on rises too, so only an open leg's pattern is suspect without a load before.
        may_be_short = is_leg or (is_cut_off and _ran_before(windows, chosen))
        if may_be_short and (rise := current_rise(signal, windows, chosen, 3 if is_leg else 5)):
            return rise
        if is_leg and (chances[max(chosen[0] - _RECLOSING, 0) : chosen[0], OTHER] > 0.5).sum() >= SUSTAINED:
            return finding("open_pole")
    sound = after[windows.live[after]][-(SUSTAINED - 1) :]
    if len(sound) < SUSTAINED - 1 or chances[sound, HEALTHY].min() < 0.5:
        return None
    # After a trip a motor's own voltage looks healthy too, but is lower than before, and falls.
    normal = np.flatnonzero(chances[: chosen[0], HEALTHY] > 0.5)
    is_back = not len(normal) or windows.size[sound[-1]] > 0.93 * windows.size[normal[0]]
    if signal.view == "current" or is_back or is_leg:
        return finding("pattern_ends", label=LABELS[1 + int(mean[1:OTHER].argmax())])
    return None


def likely_cause(signal: Signal, windows: Windows, chosen: Array, residual: Array) -> Finding:
    """Of a pattern that is none of the conditions."""
    if _has_zero_sequence(signal, residual):
        return finding("earth_fault")
    if rise := current_rise(signal, windows, chosen, 2.5):
        return rise
    harmonics, distortion = windows.harmonics[chosen], windows.distortion(chosen)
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
