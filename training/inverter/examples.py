"""Simulated captures with their truth: of bridges at a fixed frequency, of drives in closed loop, and of the grid."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, combinations
from typing import NamedTuple, get_args

import numpy as np

from app.inverter.capture import CURRENTS, LINE_VOLTAGES, PHASE_VOLTAGES, Capture
from app.inverter.topologies import FAULTS, Topology
from app.inverter.trend_features import MAINS_HZ
from training.inverter import recorder, supplies
from training.inverter.bridge import SLICES, Fault, Runs
from training.inverter.drives import Kind, simulate_drives
from training.inverter.grid import grid_event
from training.inverter.simulator import grid_converters, random_drives, simulate_runs

BATCH = 1000
_KINDS: tuple[Kind, ...] = get_args(Kind)
# Batches take their turn in this order.
SOURCES = (
    *(_KINDS[0], "fixed", _KINDS[1], "grid", _KINDS[2], "filtered", "supply", "grid-tied", _KINDS[0], _KINDS[1]),
    *("fixed", _KINDS[0], "grid", _KINDS[2], _KINDS[1], "fixed", _KINDS[3], "filtered", "grid"),
)
_FAULT_WEIGHT = 84  # of all of a topology's faults together
_LEAST_EFFECT = 0.02  # on the voltage, for a fault to count as showing


@dataclass(frozen=True)
class Example:
    """A capture with its true class. Times are seconds from the capture's start."""

    capture: Capture
    label: str  # one of its topology's classes
    onset_s: float = -np.inf  # it is healthy until then
    end_s: float = np.inf  # the label holds until then


class _Case(NamedTuple):
    """What is simulated in one run. `kind` is a class, or `spoiled` for a sound bridge whose record is then spoiled."""

    kind: str
    fault: Fault = frozenset()


def batch_examples(topology: Topology, seed: int, batch: int, runs: int = BATCH) -> Iterator[Example]:
    """Simulate batch number `batch`, whose source follows from SOURCES. One run gives several examples."""
    rng, source = np.random.default_rng([seed, batch]), SOURCES[batch % len(SOURCES)]
    if source in ("grid", "supply"):
        return (_mains_example(rng, is_sound=source == "supply") for _ in range(3 * runs))
    if source in _KINDS:
        return drive_examples(rng, topology, _KINDS[_KINDS.index(source)], runs)
    return _at_a_fixed_frequency(rng, topology, runs, source)


def _draw_cases(rng: np.random.Generator, topology: Topology, runs: int, healthy: int, spoiled: int = 0) -> list[_Case]:
    """Draw each run's case. `healthy` and `spoiled` are weights, against _FAULT_WEIGHT."""
    known = [_Case(*each) for each in zip(topology.classes[FAULTS], topology.open_parts[1:], strict=True)]
    if topology.open_legs:
        legs = [topology.open_parts[k] for k in topology.open_legs]
        several, rarely = [leg | {part} for leg in legs for other in legs if other != leg for part in sorted(other)], 1
    else:  # two parts on one side of a leg act as one
        pairs = combinations(chain(*topology.legs), 2)
        several, rarely = [frozenset(pair) for pair in pairs if len(set(map(topology.place, pair))) == 2], 6
    groups = [
        (_FAULT_WEIGHT, known),
        (healthy, [_Case("healthy")]),
        (spoiled, [_Case("spoiled")]),
        (rarely, [_Case("other", parts) for parts in several]),
        (7, [_Case("other", {f"{leg[end]} shorted"}) for leg in topology.legs for end in (0, -1)]),
    ]
    cases = [case for _, group in groups for case in group]
    odds = np.array([weight / len(group) for weight, group in groups for _ in group])
    return [cases[k] for k in rng.choice(len(cases), runs, p=odds / odds.sum())]


def _hertz(rng: np.random.Generator, mains_share: float) -> float:
    if rng.random() < mains_share:
        return float(rng.choice(MAINS_HZ) * rng.normal(1, 0.002))
    return float(np.exp(rng.uniform(np.log(2), np.log(380))))


def drive_examples(rng: np.random.Generator, topology: Topology, kind: Kind, runs: int) -> Iterator[Example]:
    """Simulate drives in closed loop, and yield each one's voltages, its currents, and at times a lone channel."""
    kinds, faults = zip(*_draw_cases(rng, topology, runs, healthy=26), strict=True)
    starting = rng.random(runs) < np.where(np.array(kinds) == "healthy", 0.4, 0.02)
    fault_at = np.where(rng.random(runs) < 0.35, rng.uniform(-3.5, 0, runs), rng.uniform(1, 8, runs))
    simulated = simulate_drives(rng, topology, kind, list(faults), fault_at, 12, starting)
    for run, each in enumerate(kinds):
        if np.isfinite(simulated.channels[run]).all():
            yield from _record(rng, topology, each, simulated, run, _hertz(rng, 0.1), is_steady=False)


def _at_a_fixed_frequency(rng: np.random.Generator, topology: Topology, runs: int, source: str) -> Iterator[Example]:
    on_grid = source == "grid-tied"
    cases = _draw_cases(rng, topology, runs, healthy=50 if on_grid else 24, spoiled=0 if on_grid else 12)
    kinds, faults = zip(*cases, strict=True)
    drives = grid_converters(rng, runs) if on_grid else random_drives(rng, runs, source == "filtered")
    stepped = (np.array(kinds) == "healthy") & (rng.random(runs) < 0.2)
    gain = np.where((drives.back_emf != 0) & (drives.bandwidth == 0), 0.1, 0.9) * rng.uniform(-1, 1, runs)
    drives = replace(drives, step_at=np.where(stepped, rng.uniform(0, 4.5, runs), np.inf), step_gain=np.exp(gain))
    fault_at = np.where(rng.random(runs) < 0.7, -np.inf, rng.uniform(1, 3, runs))
    simulated = simulate_runs(drives, topology, list(faults), 5, float(rng.uniform(0.5, 2.5)), fault_at)
    for run, each in enumerate(kinds):
        hertz, is_steady = _hertz(rng, 0.97 if on_grid else 0.35), not (stepped[run] or on_grid)
        yield from _record(rng, topology, each, simulated, run, hertz, is_steady, with_lone=not on_grid)


def _record(
    rng: np.random.Generator,
    topology: Topology,
    kind: str,
    runs: Runs,
    run: int,
    hertz: float,
    is_steady: bool,
    with_lone: bool = False,
) -> Iterator[Example]:
    """Yield the captures that a recorder makes of one run. `kind` is that of the run's `_Case`."""
    samples, per_period, times = recorder.sample(rng, runs.channels[run], runs.steps)
    rate, label = per_period * hertz, "other" if kind == "spoiled" else kind
    onset_s = -np.inf
    if kind not in ("healthy", "spoiled"):
        effect = runs.effect[run]
        onset = np.argmax(effect > min(_LEAST_EFFECT, 0.2 * effect.max())) / SLICES
        onset_s = np.interp(onset, times, np.arange(len(times)) / rate, -np.inf, np.inf)
        if effect.max() < _LEAST_EFFECT:  # the part has nothing to carry, as an outer switch of a rectifier
            onset_s = np.inf
    if onset_s == np.inf:
        label, onset_s = "healthy", -np.inf
    end = len(times)
    if rng.random() < 0.08 and end > 4 * per_period:  # it trips, or is stopped
        end = int(rng.uniform(max(2.5 * per_period, min(onset_s * rate + per_period, end)), end))
    before = after = 0  # idle samples
    if is_steady and onset_s == -np.inf and rng.random() < 0.1:  # it is switched on within the record, and may trip
        before, after = int(rng.uniform(0.5, 5) * per_period), max(int(rng.uniform(-4, 4) * per_period), 0)
    for names, channels in ((LINE_VOLTAGES, samples[:3]), (CURRENTS, samples[3:])):
        is_current = names is CURRENTS
        if kind in ("healthy", "spoiled") and is_steady:
            if rng.random() < 0.3:
                channels = supplies.distorted(rng, np.arange(channels.shape[1]) / per_period, is_current)
            change = supplies.disturbed if kind == "healthy" else supplies.spoiled
            channels = change(rng, channels, per_period, is_current)
        channels = np.pad(channels * (np.arange(len(times)) < end), ((0, 0), (before, after)))
        if rng.random() < (0.2 if is_current else 0.06):
            channels = recorder.with_offsets(rng, channels)
        measured = dict(zip(names, recorder.with_sensor_errors(rng, channels), strict=True))
        if rng.random() < 0.4:
            del measured[names[rng.integers(3)]]
        yield Example(Capture(rate, measured), label, before / rate if before else onset_s, (before + end) / rate)
    # Healthy runs are several times as common as each fault; a lone channel's look-alikes must start from equal odds.
    if (
        (with_lone or rng.random() < 0.3)
        and kind not in ("other", "spoiled")
        and (kind != "healthy" or rng.random() < 5 / len(topology.classes[FAULTS]))
    ):
        for place in rng.permutation(3)[: 1 + with_lone]:
            lone = {LINE_VOLTAGES[place]: recorder.with_sensor_errors(rng, samples[place, None])[0]}
            if onset_s == -np.inf:
                yield Example(Capture(rate, lone, rotation="forward"), label)
    elif kind == "spoiled" and rng.random() < 0.3:
        angle = 2 * np.pi * np.arange(samples.shape[1]) / per_period
        wave = np.sin(angle) + sum(rng.uniform(0, 0.8) * np.sin(k * angle + rng.uniform(0, 7)) for k in range(2, 7))
        yield Example(Capture(rate, {"u_ab": wave + rng.normal(0, 0.7)}, rotation="forward"), "other")


def _mains_example(rng: np.random.Generator, is_sound: bool) -> Example:
    """Simulate what is measured at the mains without a fault of a bridge: in sound service, or during a disturbance."""
    per_period, hertz = float(np.exp(rng.uniform(np.log(14), np.log(200)))), _hertz(rng, 0.8 if is_sound else 0.93)
    is_current, times = rng.random() < (0.65 if is_sound else 0.5), np.arange(0, rng.uniform(3, 16), 1 / per_period)
    if is_sound:
        phases = supplies.disturbed(rng, supplies.distorted(rng, times, is_current), per_period, is_current)
        label, start, end = "healthy", -np.inf, np.inf
    else:
        label, (phases, start, end) = "other", grid_event(rng, times, is_current)
    names = CURRENTS if is_current else PHASE_VOLTAGES if rng.random() < 0.5 else LINE_VOLTAGES
    phases = phases - np.roll(phases, -1, axis=0) if names is LINE_VOLTAGES else phases
    if rng.random() < (0.6 if is_sound else 0.2):
        phases = recorder.with_offsets(rng, phases)
    measured = dict(zip(names, recorder.with_sensor_errors(rng, phases, 24 if is_sound else 30), strict=True))
    if names is not PHASE_VOLTAGES and rng.random() < 0.2:
        del measured[names[rng.integers(3)]]
    return Example(Capture(per_period * hertz, measured), label, start / hertz, (end + 0.5) / hertz)
