"""Three classical ways to find open switches from the phase currents, as a baseline for the classifier.

Each looks at the last two periods in which current flows, and is given the product's tracking of the fundamental.
It returns the (leg, side) of each switch that it finds open.
"""

from collections.abc import Callable

import numpy as np

from app.arrays import Array
from app.errors import Invalid
from app.inverter import features
from app.inverter.capture import CLARKE, Capture, signals
from app.inverter.fundamental import CELLS, phase_grid
from app.inverter.half_waves import HALF_WAVES
from app.inverter.topologies import CONDITION_OF, Side, Topology

Places = frozenset[tuple[str, Side]]


def last_periods(capture: Capture) -> Array | None:
    """Return the space vector of the currents over their last two periods, or None if none are found."""
    (signal,) = signals(capture)
    try:
        edges = phase_grid(signal.vector, capture.sample_rate_hz)
    except Invalid:
        return None
    if edges is None or not (windows := features.windows(signal, edges)).live.any():
        return None
    end = windows.starts[windows.live][-1] + CELLS
    return windows.cells[end - CELLS * min(2, end // CELLS) : end]


def _phases(vector: Array) -> Array:
    phases: Array = 1.5 * np.outer(CLARKE.conj(), vector).real
    return phases


def _against(direct: Array) -> Places:
    """Return the switch that the largest of three direct currents points away from."""
    leg = int(np.abs(direct).argmax())
    return frozenset([HALF_WAVES[2 * leg + int(direct[leg] > 0)]])


def normalised_dc_current(vector: Array) -> Places:
    """A switch is open if its phase's mean exceeds 0.45 of that phase's fundamental. The largest ratio decides."""
    phases = _phases(vector)
    fundamentals = 2 * np.abs(np.fft.rfft(phases)[:, len(vector) // CELLS]) / len(vector)
    ratios = phases.mean(axis=1) / (fundamentals + 1e-12)
    return _against(ratios) if np.abs(ratios).max() > 0.45 else frozenset()


def mean_park_vector(vector: Array) -> Places:
    """A switch is open if the vector's mean exceeds 0.2 of its mean length. The mean's sector names it."""
    is_off_centre = abs(vector.mean()) > 0.2 * np.abs(vector).mean()
    return _against(_phases(vector).mean(axis=1)) if is_off_centre else frozenset()


def normalised_half_wave_means(vector: Array) -> Places:
    """A half-wave is missing if its mean, with the vector scaled to unit length, is under a third of a sine's.

    Two open switches on one side also take the third leg's other half-wave, which is then not blamed.
    """
    length = np.abs(vector)
    phases = _phases(vector / np.maximum(length, 0.1 * length.max()))
    means = np.stack((phases.clip(0), (-phases).clip(0)), axis=1).mean(axis=2).ravel()
    missing = frozenset(place for place, mean in zip(HALF_WAVES, means, strict=True) if mean < 1 / np.pi / 3)
    for side in ("upper", "lower"):
        pair = frozenset(place for place in missing if place[1] == side)
        if len(pair) == 2 and len(missing) == len({leg for leg, _ in missing}) == 3:
            return pair
    return missing


def places_of(label: str, topology: Topology) -> Places:
    """Return the (leg, side) of each switch that a label names; none for `healthy` or `other`."""
    return frozenset(map(topology.place, CONDITION_OF[label].open_switches)) if label in CONDITION_OF else frozenset()


METHODS: dict[str, Callable[[Array], Places]] = {
    "Normalised DC current": normalised_dc_current,
    "Mean Park vector": mean_park_vector,
    "Normalised half-wave means": normalised_half_wave_means,
}
