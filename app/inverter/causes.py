"""Physical checks for causes other than an open switch, such as faults in the grid. They can overrule the classifier.

`residual` is `probes.mismatch` of the chosen windows: the harmonics of the three channels' sum.
"""

import numpy as np

from app.arrays import Array
from app.findings import Finding, finding
from app.inverter.capture import PHASE_VOLTAGES, Signal
from app.inverter.features import BACKWARD, DC, FORWARD, SUSTAINED, Windows
from app.inverter.fundamental import CELLS
from app.inverter.half_waves import comes_back
from app.inverter.topologies import FAULTS, HEALTHY, OTHER, Topology

_SHORTED_DC = 0.35  # the least direct part, as a share of the signal, that is put down to a shorted switch
_RECLOSING = 40  # windows within which a breaker's pole opens after a short circuit


def current_rise(signal: Signal, windows: Windows, chosen: Array, least: float) -> Finding | None:
    """Return a `short_circuit` finding if the current rises over `least` times where `chosen` begins.

    The highest RMS of the first eight chosen windows is compared with the lowest of the two periods before. None for
    voltages, or if the capture shows nothing before.
    """
    before = windows.size[max(chosen[0] - 9, 0) : max(chosen[0] - 1, 0)]
    if signal.view != "current" or not len(before) or (rise := windows.size[chosen[:8]].max() / before.min()) <= least:
        return None
    return finding("short_circuit", rise=round(min(float(rise), 99), 1))


def _ran_before(windows: Windows, chosen: Array) -> bool:
    """Whether any window that starts over a period before the chosen ones is live."""
    return bool(windows.live[: max(chosen[0] - 4, 0)].any())


def short_circuit_or(probe_error: Finding, signal: Signal, windows: Windows, chosen: Array) -> Finding:
    """Return `short_circuit` if a running current rose just as the probe error began, and else that error.

    Currents that stop summing to zero as they rise are flowing to earth. No bad probe does that.
    """
    rise = current_rise(signal, windows, chosen, 2.5)
    return rise if rise and _ran_before(windows, chosen) else probe_error


def _has_zero_sequence(signal: Signal, residual: Array) -> bool:
    """Whether the sum of three phase voltages is large and at the fundamental alone, as in an earth fault.

    A bridge's legs would add common harmonics of their own.
    """
    if signal.names != PHASE_VOLTAGES:
        return False
    power = (np.abs(residual) ** 2).mean(axis=0)
    fundamental = power[FORWARD] + power[BACKWARD]
    return bool(fundamental > max(0.2**2, 0.93 * (power.sum() - power[DC])))


def overruling_cause(
    topology: Topology,
    signal: Signal,
    windows: Windows,
    chances: Array,
    chosen: Array,
    mean: Array,
    residual: Array,
    at_mains: bool,
) -> Finding | None:
    """Return why the chosen windows, which look like an open switch, are not one; or None.

    The causes are an earth fault, a short circuit, a breaker's open pole, and a pattern that ends while the bridge runs
    on. `chances` has a row for every window, `mean` is the chosen ones' combined chances, and `at_mains` says
    whether it runs at 50 or 60 Hz.
    """
    if _has_zero_sequence(signal, residual):
        return finding("earth_fault")
    after = np.arange(chosen[-1] + 1, len(chances))
    ends = finding("pattern_ends", label=topology.classes[1 + int(mean[FAULTS].argmax())])
    is_leg, is_cut_off = mean[topology.open_legs].sum() > 0.5, len(after) > 3 and not windows.live[-1]
    if at_mains:
        # The current also rises when an inverter is switched on. So without a load before, only an open leg's pattern
        # may be a short circuit.
        may_be_short = is_leg or (is_cut_off and _ran_before(windows, chosen))
        if may_be_short and (rise := current_rise(signal, windows, chosen, 3 if is_leg else 5)):
            return rise
        if is_leg and (chances[max(chosen[0] - _RECLOSING, 0) : chosen[0], OTHER] > 0.5).sum() >= SUSTAINED:
            return finding("open_pole")
        # After a breaker recloses, the currents have an offset for a while, and so do not yet look healthy.
        if signal.view == "current" and len(later := after[windows.live[after]]) > 2:
            during, at_end = (
                windows.cells[start : start + CELLS] for start in windows.starts[[chosen[len(chosen) // 2], later[-1]]]
            )
            if windows.amplitude[later[-1]] > 0.5 and comes_back(during, at_end):
                return ends
    sound = after[windows.live[after]][-(SUSTAINED - 1) :]
    if len(sound) < SUSTAINED - 1 or chances[sound, HEALTHY].min() < 0.5:
        return None
    # After a trip a motor's own voltage looks healthy too, but is lower than before, and falls.
    normal = np.flatnonzero(chances[: chosen[0], HEALTHY] > 0.5)
    is_back = not len(normal) or windows.size[sound[-1]] > 0.93 * windows.size[normal[0]]
    if signal.view == "current" or is_back or is_leg:
        return ends
    return None


def likely_cause(signal: Signal, windows: Windows, chosen: Array, residual: Array) -> Finding:
    """Name the likely cause of a pattern that is none of the known conditions.

    After an earth fault and a short circuit, it goes by what dominates the distortion: the backward fundamental
    (unbalance) or DC.
    """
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
    if direct > 0.7 and direct * distortion < _SHORTED_DC:
        return finding("probe_offset" if direct > 0.85 else "fits_nothing")
    if direct > 0.7:
        return finding("offset_or_short" if direct > 0.95 else "shorted_switch")
    return finding("fits_nothing")
