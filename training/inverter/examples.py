"""Simulated captures with their truth: of bridges at a fixed frequency, of drives in closed loop, and of the grid."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from app.inverter.capture import CURRENTS, LINE_VOLTAGES, PHASE_VOLTAGES, Capture
from app.inverter.topologies import TWO_LEVEL
from app.inverter.trend_features import MAINS_HZ
from training.inverter import recorder
from training.inverter.bridge import SLICES, Runs
from training.inverter.drives import Kind, simulate_drives
from training.inverter.grid import grid_event
from training.inverter.simulator import random_drives, simulate_runs

BATCH = 1000
_KINDS: tuple[Kind, ...] = get_args(Kind)
# Batches take their turn in this order.
SOURCES = (
    *(_KINDS[0], "fixed", _KINDS[1], "grid", _KINDS[2], "filtered", _KINDS[0], _KINDS[1], "fixed"),
    *(_KINDS[0], "grid", _KINDS[2], _KINDS[1], "fixed", _KINDS[3], "filtered"),
)
_THREE_OPEN = [f"{leg}T{n}" for leg in ("T1T2", "T3T4", "T5T6") for n in range(1, 7) if str(n) not in leg]
_SHORTED = [f"S{n}" for n in range(1, 7)]


@dataclass(frozen=True)
class Example:
    """A capture with its true class. Times are seconds from the capture's start."""

    capture: Capture
    label: str  # one of CLASSES
    onset_s: float = -np.inf  # it is healthy until then
    end_s: float = np.inf  # the label holds until then


def batch_examples(seed: int, batch: int, runs: int = BATCH) -> Iterator[Example]:
    """Simulate batch number `batch`, whose source follows from SOURCES. One run gives several examples."""
    rng, source = np.random.default_rng([seed, batch]), SOURCES[batch % len(SOURCES)]
    if source == "grid":
        return (_grid_example(rng) for _ in range(3 * runs))
    if source in _KINDS:
        return drive_examples(rng, _KINDS[_KINDS.index(source)], runs)
    return _at_a_fixed_frequency(rng, runs, source == "filtered")


def _draw_labels(rng: np.random.Generator, runs: int, healthy: int, spoiled: int = 0) -> list[str]:
    """Draw each run's fault. `healthy` and `spoiled` are weights, against 4 for each of the 21 faults."""
    pool = [*TWO_LEVEL.labels[1:] * 4, *["healthy"] * healthy, *["spoiled"] * spoiled, "three", *["shorted"] * 7]
    choices = {"three": _THREE_OPEN, "shorted": _SHORTED}
    return [str(rng.choice(choices.get(kind, [kind]))) for kind in rng.choice(pool, runs).tolist()]


def _hertz(rng: np.random.Generator, mains_share: float) -> float:
    if rng.random() < mains_share:
        return float(rng.choice(MAINS_HZ) * rng.normal(1, 0.002))
    return float(np.exp(rng.uniform(np.log(2), np.log(380))))


def drive_examples(rng: np.random.Generator, kind: Kind, runs: int) -> Iterator[Example]:
    """Simulate drives in closed loop, and yield each one's voltages, its currents, and at times a lone channel."""
    labels, periods = _draw_labels(rng, runs, healthy=26), 12
    starting = rng.random(runs) < np.where(np.array(labels) == "healthy", 0.4, 0.02)
    fault_at = np.where(rng.random(runs) < 0.35, rng.uniform(-3.5, 0, runs), rng.uniform(1, 8, runs))
    simulated = simulate_drives(rng, kind, labels, fault_at, periods, starting)
    for run, label in enumerate(labels):
        if np.isfinite(simulated.channels[run]).all():
            yield from _record(rng, label, simulated, run, _hertz(rng, 0.1), is_steady=False)


def _at_a_fixed_frequency(rng: np.random.Generator, runs: int, output_filter: bool) -> Iterator[Example]:
    labels = _draw_labels(rng, runs, healthy=24, spoiled=12)
    drives = random_drives(rng, runs, output_filter)
    stepped = (np.array(labels) == "healthy") & (rng.random(runs) < 0.2)
    gain = np.where((drives.back_emf != 0) & (drives.bandwidth == 0), 0.1, 0.9) * rng.uniform(-1, 1, runs)
    drives = replace(drives, step_at=np.where(stepped, rng.uniform(0, 4.5, runs), np.inf), step_gain=np.exp(gain))
    fault_at = np.where(rng.random(runs) < 0.7, -np.inf, rng.uniform(1, 3, runs))
    simulated = simulate_runs(drives, labels, 5, float(rng.uniform(0.5, 2.5)), fault_at)
    for run, label in enumerate(labels):
        yield from _record(rng, label, simulated, run, _hertz(rng, 0.35), is_steady=not stepped[run], with_lone=True)


def _record(
    rng: np.random.Generator, kind: str, runs: Runs, run: int, hertz: float, is_steady: bool, with_lone: bool = False
) -> Iterator[Example]:
    """Yield the captures that a recorder makes of one run. `kind` is the run's label from `_draw_labels`."""
    samples, per_period, times = recorder.sample(rng, runs.channels[run], runs.steps)
    rate, label = per_period * hertz, kind if kind in TWO_LEVEL.labels else "other"
    onset_s = -np.inf
    if kind not in ("healthy", "spoiled"):
        effect = runs.effect[run]
        onset = np.argmax(effect > min(0.02, 0.2 * effect.max())) / SLICES
        onset_s = np.interp(onset, times, np.arange(len(times)) / rate, -np.inf, np.inf)
    if onset_s == np.inf:
        label, onset_s = "healthy", -np.inf
    end = len(times)
    if rng.random() < 0.08 and end > 4 * per_period:  # it trips, or is stopped
        end = int(rng.uniform(max(2.5 * per_period, min(onset_s * rate + per_period, end)), end))
    for names, channels in ((LINE_VOLTAGES, samples[:3]), (CURRENTS, samples[3:])):
        is_current = names is CURRENTS
        if kind in ("healthy", "spoiled") and is_steady:
            if rng.random() < 0.3:
                channels = recorder.as_supply(rng, channels.shape[1], per_period, 0.4 if is_current else 0.1)
            change = recorder.disturbed if kind == "healthy" else recorder.spoiled
            channels = change(rng, channels, per_period, is_current)
        measured = dict(
            zip(names, recorder.with_sensor_errors(rng, channels * (np.arange(len(times)) < end)), strict=True)
        )
        if rng.random() < 0.4:
            del measured[names[rng.integers(3)]]
        yield Example(Capture(rate, measured), label, onset_s, end / rate)
    # Healthy runs are six times as common above; a lone channel's look-alikes must start from equal odds.
    if (with_lone or rng.random() < 0.3) and kind in TWO_LEVEL.labels and (kind != "healthy" or rng.random() < 0.24):
        for place in rng.permutation(3)[: 1 + with_lone]:
            lone = {LINE_VOLTAGES[place]: recorder.with_sensor_errors(rng, samples[place, None])[0]}
            if onset_s == -np.inf:
                yield Example(Capture(rate, lone, rotation="forward"), label)
    elif kind == "spoiled" and rng.random() < 0.3:
        angle = 2 * np.pi * np.arange(samples.shape[1]) / per_period
        wave = np.sin(angle) + sum(rng.uniform(0, 0.8) * np.sin(k * angle + rng.uniform(0, 7)) for k in range(2, 7))
        yield Example(Capture(rate, {"u_ab": wave + rng.normal(0, 0.7)}, rotation="forward"), "other")


def _grid_example(rng: np.random.Generator) -> Example:
    per_period, hertz = float(np.exp(rng.uniform(np.log(14), np.log(200)))), _hertz(rng, 0.93)
    is_current = rng.random() < 0.5
    phases, start, end = grid_event(rng, np.arange(0, rng.uniform(3, 14), 1 / per_period), is_current)
    names = CURRENTS if is_current else PHASE_VOLTAGES if rng.random() < 0.5 else LINE_VOLTAGES
    phases = phases - np.roll(phases, -1, axis=0) if names is LINE_VOLTAGES else phases
    measured = dict(zip(names, recorder.with_sensor_errors(rng, phases, least_snr_db=32), strict=True))
    if names is not PHASE_VOLTAGES and rng.random() < 0.2:
        del measured[names[rng.integers(3)]]
    return Example(Capture(per_period * hertz, measured), "other", start / hertz, (end + 0.5) / hertz)
