"""The windows of captures, as the service would compute them, with their classes."""

from collections.abc import Iterable

import numpy as np

from app.arrays import Array
from app.errors import Invalid
from app.inverter import trend_features
from app.inverter.capture import LINE_VOLTAGES, Signal, signals
from app.inverter.fundamental import CELLS, phase_grid
from app.inverter.topologies import HEALTHY, TOPOLOGIES, BridgeName, Topology
from training.inverter.examples import BATCH, Example, batch_examples

_MIN_OVERLAP = 0.3  # of a window with a fault, for it to count as showing it


def window_table(topology: Topology, examples: Iterable[Example], per_capture: int = 5) -> tuple[Array, Array]:
    """Compute the features, shape (rows, FEATURE_COUNT), and the class of windows drawn from the examples.

    Each signal gives up to `per_capture` windows that show its label, one row of such windows pooled, and one healthy
    window from before the onset if it has any.
    """
    rng = np.random.default_rng(0)
    tables = [
        table
        for example in examples
        for signal in signals(example.capture)
        if (table := _rows(rng, topology, example, signal, per_capture))
    ]
    rows, classes = map(np.concatenate, zip(*tables, strict=True))
    return rows, classes


def _rows(
    rng: np.random.Generator, topology: Topology, example: Example, signal: Signal, most: int
) -> tuple[Array, Array] | None:
    capture = example.capture
    try:
        edges = phase_grid(signal.vector, capture.sample_rate_hz, capture.fundamental_hz)
    except Invalid:
        return None
    if edges is None:
        return None
    windows, seen = trend_features.windows(signal, edges), topology.classes.index(example.label)
    starts, stops = (edges[windows.starts + offset] / capture.sample_rate_hz for offset in (0, CELLS))
    overlap = (np.minimum(stops, example.end_s) - np.maximum(starts, example.onset_s)) / (stops - starts)
    shown = np.flatnonzero(windows.live & (overlap > (0.1 if example.label == "other" else _MIN_OVERLAP)))
    before = np.flatnonzero(windows.live & (stops < example.onset_s))
    if not len(shown):
        return None
    if signal.view == "lone":
        seen = topology.shifted_back(LINE_VOLTAGES.index(signal.names[0]))[seen]
        seen = topology.lone_twin[seen] if capture.rotation == "reverse" else seen
    kept = rng.permutation(shown)[: min(most, 1 + len(shown) // 4)]
    healthy = rng.permutation(before)[: min(most, 1)]
    pooled, pooled_reverse = windows.pooled(shown[overlap[shown] >= min(0.8, overlap[shown].max())])
    classes = np.where(np.append(windows.reverse[kept], pooled_reverse), topology.swap_b_c[seen], seen)
    rows = windows.features()
    return np.concatenate((rows[kept], pooled, rows[healthy])), np.append(classes, np.full(len(healthy), HEALTHY))


def simulated_table(bridge: BridgeName, seed: int, batch: int, runs: int = BATCH) -> tuple[Array, Array]:
    """Simulate one batch of examples, and return their `window_table`."""
    topology = TOPOLOGIES[bridge]
    return window_table(topology, batch_examples(topology, seed, batch, runs))
