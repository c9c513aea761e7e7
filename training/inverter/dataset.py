"""Simulated field captures, and their windows as the service would compute them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from app.arrays import Array
from app.errors import Invalid
from app.inverter.capture import CURRENTS, LINE_VOLTAGES, Capture, signals
from app.inverter.conditions import CLASSES, LABELS, LONE_TWIN, SWAP_B_C, shifted_back
from app.inverter.features import AXES, DISTORTION_ORDERS, VIEWS, windows
from app.inverter.fundamental import HIGHEST_HZ, LOWEST_HZ, phase_grid
from training.inverter import recorder
from training.inverter.simulator import random_drives, simulate

BATCH = 1000
_THREE_OPEN = [f"{leg}T{n}" for leg in ("T1T2", "T3T4", "T5T6") for n in range(1, 7) if str(n) not in leg]


@dataclass(frozen=True)
class Example:
    capture: Capture
    label: str  # one of CLASSES


def field_examples(seed: int, batch: int, runs: int = BATCH) -> Iterator[Example]:
    """Voltage, current and lone-channel captures of `runs` random drives. Every third batch has output filters."""
    rng = np.random.default_rng([seed, batch])
    pool = [*LABELS * 4, *["healthy"] * 12, *["spoiled"] * 14, *["three open"] * 2]
    kinds = [str(kind) for kind in rng.choice(pool, runs)]
    labels = [str(rng.choice(_THREE_OPEN)) if kind == "three open" else kind for kind in kinds]
    drives = random_drives(rng, runs, output_filter=batch % 3 == 2)
    stepped = (np.array(kinds) == "healthy") & (rng.random(runs) < 0.2)
    gain = np.where((drives.back_emf != 0) & (drives.current_bandwidth == 0), 0.1, 0.9) * rng.uniform(-1, 1, runs)
    drives = replace(drives, step_at=np.where(stepped, rng.uniform(0, 3.5, runs), np.inf), step_gain=np.exp(gain))
    simulated = simulate(drives, labels, periods=4, settle=float(rng.uniform(0.5, 3)))
    for kind, run, has_step in zip(kinds, simulated, stepped, strict=True):
        yield from _record(rng, kind, run, bool(has_step))


def _record(rng: np.random.Generator, kind: str, run: Array, has_step: bool) -> Iterator[Example]:
    samples, per_period = recorder.sample(rng, run)
    rate = per_period * float(np.exp(rng.uniform(np.log(LOWEST_HZ), np.log(HIGHEST_HZ))))
    for names, channels in ((LINE_VOLTAGES, samples[:3]), (CURRENTS, samples[3:])):
        is_current = names is CURRENTS
        if kind in ("healthy", "spoiled") and not has_step:
            if rng.random() < 0.3:
                channels = recorder.as_supply(rng, channels.shape[1], per_period, 0.4 if is_current else 0.1)
            change = recorder.disturbed if kind == "healthy" else recorder.spoiled
            channels = change(rng, channels, per_period, is_current)
        measured = dict(zip(names, recorder.with_sensor_errors(rng, channels), strict=True))
        if rng.random() < 0.5:
            del measured[names[rng.integers(3)]]
        yield Example(Capture(rate, measured), kind if kind in LABELS else "other")
    # Healthy runs are four times as common above; a lone channel's look-alikes must start from equal odds.
    if kind in LABELS and (kind != "healthy" or rng.random() < 0.35):
        for name, row in zip(LINE_VOLTAGES, samples, strict=False):
            lone = recorder.with_sensor_errors(rng, row[None])[0]
            yield Example(Capture(rate, {name: lone}, rotation="forward"), kind)
    elif kind == "spoiled" and rng.random() < 0.3:
        angle = 2 * np.pi * np.arange(samples.shape[1]) / per_period
        lone = np.sin(angle) + sum(rng.uniform(0, 0.8) * np.sin(k * angle + rng.uniform(0, 7)) for k in range(2, 7))
        yield Example(Capture(rate, {"u_ab": lone + rng.normal(0, 0.7)}, rotation="forward"), "other")


def window_table(examples: Iterable[Example], per_capture: int = 2) -> tuple[Array, Array]:
    """Features and classes of up to `per_capture` windows of each signal, and of all its windows pooled."""
    features, classes = [], []
    for example in examples:
        capture = example.capture
        for signal in signals(capture):
            try:
                edges = phase_grid(signal.vector, capture.sample_rate_hz, capture.fundamental_hz)
            except Invalid:
                continue
            if edges is None:
                continue
            periods = windows(signal, edges)
            live = np.flatnonzero(periods.live)
            if not len(live):
                continue
            kept = live[np.linspace(0, len(live) - 1, min(per_capture, len(live))).astype(int)]
            seen = CLASSES.index(example.label)
            if signal.view == "lone":
                seen = shifted_back(LINE_VOLTAGES.index(signal.names[0]))[seen]
                if capture.rotation == "reverse":
                    seen = LONE_TWIN[seen]
            pooled, pooled_reverse = periods.pooled(live)
            features += [periods.features()[kept], pooled]
            classes.append(np.where(np.append(periods.reverse[kept], pooled_reverse), SWAP_B_C[seen], seen))
    return np.concatenate(features), np.concatenate(classes)


def simulated_table(seed: int, batch: int, runs: int = BATCH) -> tuple[Array, Array]:
    return window_table(field_examples(seed, batch, runs))


def turned(features: Array, classes: Array, sixths: Array) -> tuple[Array, Array]:
    """Apply one of the bridge's six symmetries to each row: its space vector turns by `sixths` of a circle.

    A lone channel has only the half turn, which swaps the upper and lower switches.
    """
    sixths = np.where(features[:, VIEWS.index("lone") - len(VIEWS)] > 0, sixths // 3 * 3, sixths)
    factors = np.exp(1j * np.pi / 3 * np.outer(np.arange(6), [*(1 - DISTORTION_ORDERS), *[2] * AXES])).astype(
        np.complex64
    )
    width = 2 * factors.shape[1]
    result = features.copy()
    result[:, :width] = (features[:, :width].copy().view(np.complex64) * factors[sixths]).view(np.float32)
    # 120 degrees moves each phase on by one, and 180 swaps sides; a sixth is 240 + 180.
    maps = np.array([shifted_back(k, swap_sides=k % 2 == 1) for k in range(6)])
    return result, maps[sixths, classes]
