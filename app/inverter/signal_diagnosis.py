"""Diagnose one signal: classify each window, combine those that decide, and check the result by physics."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from app.arrays import Array
from app.findings import Finding, finding
from app.inverter import causes, features, probes
from app.inverter.capture import LINE_VOLTAGES, Capture, Rotation, Signal
from app.inverter.features import SUSTAINED, Windows
from app.inverter.fundamental import CELLS, HIGHEST_HZ, LOWEST_HZ, phase_grid
from app.inverter.half_waves import all_conduct, all_whole, half_wave_shares
from app.inverter.indicators import indicators_of
from app.inverter.levels import has_three_level_steps
from app.inverter.topologies import HEALTHY, OTHER, TWO_LEVEL, Topology
from app.inverter.trend_features import is_mains
from app.inverter.verdict import CONFIDENT, Diagnosis, candidates_of, verdict
from app.inverter.window_selection import deciding_windows, onset_cell

_TRANSIENT = 0.2  # the chance that what shows only briefly is nothing


@dataclass(frozen=True)
class Classifier:
    """A trained classifier. `predict` maps rows of features to chances, shape (rows, classes)."""

    topology: Topology
    windows: Callable[[Signal, Array], Windows]  # with the features of the version that it was trained on
    predict: Callable[[Array], Array]


def measure_signal(signal: Signal, capture: Capture) -> Diagnosis:
    """Compute the indicators of the signal's live part, and classify nothing."""
    edges = phase_grid(signal.vector, capture.sample_rate_hz, capture.fundamental_hz)
    windows = None if edges is None else features.windows(signal, edges)
    if edges is None or windows is None or windows.live.sum() < SUSTAINED - 1:
        return Diagnosis("no_signal", (finding("no_signal", channels=signal.names),))
    running = windows.starts[windows.live & (windows.amplitude > 0.8 * windows.amplitude[windows.live].max())]
    measured = indicators_of(signal, edges[running[0] : running[-1] + CELLS + 1])
    notes = (finding("no_classifier"), *_frequency_notes(measured["fundamental_hz"], capture.fundamental_hz))
    return Diagnosis(
        "unclassified", notes, fundamental_hz=measured["fundamental_hz"], indicators={signal.quantity: measured}
    )


def diagnose_signal(signal: Signal, capture: Capture, classifier: Classifier) -> Diagnosis:
    """Diagnose a capture's voltages or its currents. Raises Invalid if they are too short or too coarse."""
    edges = phase_grid(signal.vector, capture.sample_rate_hz, capture.fundamental_hz)
    signal, offset = probes.without_common_offset(signal)
    if offset and edges is not None and len(signal.names) < 3:
        return Diagnosis("unrecognised", (offset,))
    windows = None if edges is None else classifier.windows(signal, edges)
    if edges is None or windows is None or windows.live.sum() < SUSTAINED - 1:
        return Diagnosis("no_signal", (finding("no_signal", channels=signal.names),))
    mismatch = probes.mismatch(signal, edges, windows)
    impossible = probes.impossible_windows(signal, mismatch)
    topology = classifier.topology
    chances = _classify(classifier, windows.features(), windows.reverse, signal, capture.rotation)
    chances[impossible] = 0
    chances[impossible, OTHER] = 1
    # Ignore dead windows, and those after a trip, which are small and like no known condition.
    chances[~windows.live | ((windows.amplitude < 0.2) & (chances[:, OTHER] > 0.5))] = 0

    chosen, doubt = deciding_windows(topology, chances, windows.size)
    first, last = windows.starts[chosen[0]], windows.starts[chosen[-1]]
    turns = (last - first) // CELLS + 1
    start, stop = edges[first], edges[first + turns * CELLS]
    span, hertz = slice(round(start), round(stop)), float(turns / (stop - start) * capture.sample_rate_hz)
    mean = chances[chosen].mean(axis=0)
    if not doubt and not impossible[chosen].any():
        mean = _combined(chances[chosen], _classify(classifier, *windows.pooled(chosen), signal, capture.rotation)[0])
    distortion = windows.distortion(chosen)
    shares = None if signal.view == "lone" else half_wave_shares(windows.cells[first : first + turns * CELLS])
    if signal.view == "current" and mean[HEALTHY] > 0.5 and all_whole(shares):
        # What is left for other causes is then mere distortion, which the indicators report.
        mean[HEALTHY], mean[OTHER] = mean[HEALTHY] + mean[OTHER], 0
    if topology is TWO_LEVEL and has_three_level_steps(signal, edges, windows, chosen[0]):
        found = Diagnosis("unrecognised", (finding("three_level_steps"),))
    elif probe_error := probes.probe_error(signal, span, mismatch[chosen], distortion, mean[HEALTHY] >= CONFIDENT):
        found = Diagnosis("unrecognised", (causes.short_circuit_or(probe_error, signal, windows, chosen),))
    elif mean[OTHER] > 0.5:
        found = Diagnosis(
            "unrecognised", (causes.likely_cause(signal, windows, chosen, mismatch[chosen]),), chances=mean
        )
    elif doubt:
        mean[OTHER] += 1 - mean.sum()  # the share of dead windows
        mean *= 1 - _TRANSIENT
        mean[HEALTHY] += _TRANSIENT
        found = Diagnosis("ambiguous", (finding(doubt),), candidates=candidates_of(topology, mean), chances=mean)
    else:
        found = verdict(topology, mean, signal, capture.rotation)
    if found.shows_an_open_leg and signal.view == "current" and all_conduct(shares):
        found = Diagnosis("unrecognised", (causes.likely_cause(signal, windows, chosen, mismatch[chosen]),))
    elif found.points_to_a_part:
        if overruling_cause := causes.overruling_cause(
            topology, signal, windows, chances, chosen, mean, mismatch[chosen], _is_at_mains(signal, edges, hertz)
        ):
            found = Diagnosis("unrecognised", (overruling_cause,))
        elif (cell := onset_cell(chances, chosen, windows)) is not None:
            found = replace(found, onset_s=round(float(edges[cell] / capture.sample_rate_hz), 5))
    notes = (*filter(None, [offset]), *_frequency_notes(hertz, capture.fundamental_hz))
    deciding_s = (
        round(float(start / capture.sample_rate_hz), 6),
        round(float(edges[last + CELLS] / capture.sample_rate_hz), 6),
    )
    return replace(
        found,
        findings=(*found.findings, *notes),
        fundamental_hz=float(f"{hertz:.3g}") if hertz < 1 else round(hertz, 2),
        deciding_s=deciding_s,
        half_waves=shares,
        indicators={signal.quantity: indicators_of(signal, edges[first : last + CELLS + 1])},
    )


def _is_at_mains(signal: Signal, edges: Array, hertz: float) -> bool:
    """Whether the deciding windows, at `hertz`, or the capture's last period is at 50 or 60 Hz.

    A breaker makes the phase jump, which spoils the estimate around it.
    """
    return bool(is_mains(hertz) or is_mains(signal.sample_rate_hz / (edges[-1] - edges[-1 - CELLS])))


def _combined(per_window: Array, pooled: Array) -> Array:
    """Combine the chances of several windows with those of their pooled features into one row.

    The windows overlap and share their errors, so many are hardly surer than one: they enter as a geometric mean, not a
    product. The pooled row's exponent was fitted on unseen drives.
    """
    scores = np.log(per_window + 1e-4).mean(axis=0) + 0.28 * np.log(pooled + 1e-4)
    weights: Array = np.exp(scores - scores.max())
    weights /= weights.sum()
    return weights


def _classify(classifier: Classifier, rows: Array, reverse: Array, signal: Signal, rotation: Rotation | None) -> Array:
    """Run the classifier, which assumes forward rotation, and reorder its chances to the capture's own phases."""
    topology, chances = classifier.topology, classifier.predict(rows)
    if signal.view != "lone":
        return np.where(reverse[:, None], chances[:, topology.swap_b_c], chances)
    # The classifier knows u_ab in forward rotation; the rest follows from the bridge's symmetry.
    forward = {"forward": 1.0, "reverse": 0.0, None: 0.5}[rotation]
    chances = forward * chances + (1 - forward) * chances[:, topology.lone_twin]
    return chances[:, topology.shifted_back(LINE_VOLTAGES.index(signal.names[0]))]


def _frequency_notes(hertz: float, stated_hz: float | None) -> tuple[Finding, ...]:
    """Note a fundamental that is over 15 % off the stated one, or outside the tested range."""
    if stated_hz and abs(hertz / stated_hz - 1) > 0.15:
        return (finding("other_fundamental", found_hz=hertz, stated_hz=stated_hz),)
    if not 0.9 * LOWEST_HZ <= hertz <= 1.1 * HIGHEST_HZ:
        return (finding("untested_fundamental", found_hz=hertz, low=LOWEST_HZ, high=HIGHEST_HZ),)
    return ()
