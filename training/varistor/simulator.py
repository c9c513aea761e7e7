"""Varistors ageing under surges, as a terminal would report them."""

from dataclasses import dataclass

import numpy as np

from app.arrays import Array
from app.varistor.reading import Limits, Reading
from training.varistor.runs import Run
from training.varistor.shapes import LEFT_OUT_SHAPES, TRAINING_SHAPES

_OVERRUN = 1.6  # surges simulated, in nominal lives; noise decides where the limit is crossed


@dataclass(frozen=True)
class Fleet:
    """What the simulated modules are like. Pairs are ranges, lives are in surges, and shares are of runs."""

    lives: tuple[float, float] = (20, 2500)
    shapes: tuple[str, ...] = (*TRAINING_SHAPES, "knee")  # twice, as the one that gives least warning
    alpha_new: tuple[float, float] = (28, 100)
    noise: tuple[float, float] = (0.002, 0.035)
    mixed_surges: float = 0.5
    short_lives: float = 0.01  # down to a third of the shortest, so that a steep fall is not taken for noise
    rare_below: float = 55  # lives below this grow rarer: even a bench's largest surges usually take over 40
    old_counter: float = 0.08  # the terminal has counted surges of earlier modules
    bursts: float = 0.05
    missed_readings: float = 0.3
    wild_reading: float = 0.2
    mid_life: float = 0.15
    alpha_end_of_life: float = Limits.alpha_end_of_life


def simulate_runs(fleet: Fleet, count: int, seed: int | list[int]) -> list[Run]:
    """Simulate runs to failure, taking the fleet's shapes in turn."""
    rng = np.random.default_rng(seed)
    return [simulate_run(rng, fleet, f"simulated-{k}", fleet.shapes[k % len(fleet.shapes)]) for k in range(count)]


def simulate_run(rng: np.random.Generator, fleet: Fleet, name: str, shape: str) -> Run:
    """Simulate one run to failure, with a nominal life that is uniform on a log scale. Its batch is `shape`."""
    shortest = fleet.lives[0]
    lives = (shortest / 3, shortest) if rng.random() < fleet.short_lives else fleet.lives
    while True:
        run = _draw_run(rng, fleet, name, shape, np.exp(rng.uniform(*np.log(lives))))
        # Noise, a step or a burst may have ended it before the shortest life.
        if run.life >= lives[0] and (lives != fleet.lives or rng.random() * fleet.rare_below**2.5 <= run.life**2.5):
            return run


def _draw_run(rng: np.random.Generator, fleet: Fleet, name: str, shape: str, life: float) -> Run:
    count = int(life * _OVERRUN) + 2
    currents, damage = _surges(rng, life, count, rng.random() < fleet.mixed_surges)
    lost = (TRAINING_SHAPES | LEFT_OUT_SHAPES)[shape](rng, damage)
    limit = fleet.alpha_end_of_life
    new = rng.uniform(*fleet.alpha_new) * limit / Limits.alpha_end_of_life
    temperature = 20 + rng.uniform(0, 15) * np.sin(rng.uniform(0, 7) + np.arange(count) * rng.uniform(0.05, 2))
    temperature += rng.normal(0, 3, count)
    alpha = np.maximum(new - (new - limit) * lost, 2)
    alpha *= 1 - (rng.random() < 0.5) * rng.uniform(0, 0.002) * (temperature - 25)
    scatter = rng.uniform(*fleet.noise) * rng.standard_normal(count)
    alpha = np.maximum(alpha + scatter * (alpha if rng.random() < 0.8 else (new + limit) / 2), 1)

    # U_1mA falls later than alpha, and in some modules reaches its own limit first. Leakage rises at the very end.
    drift = -rng.uniform(0.01, 0.115) * damage ** rng.uniform(1.5, 6) + rng.uniform(0, 0.02) * np.tanh(8 * damage)
    u_1ma = rng.choice([180, 205, 470, 620]) * (1 + drift + rng.uniform(0.0005, 0.004) * rng.standard_normal(count))
    u_1ma = u_1ma * (1 - rng.uniform(0, 0.0005) * (temperature - 25))
    leakage = rng.uniform(0.5, 5) * np.exp(rng.uniform(0, 3) * damage.clip(max=1.1) ** rng.uniform(1, 12))
    leakage *= np.exp(rng.uniform(0, 0.025) * (temperature - 25) + rng.normal(0, 0.1, count))
    has_u, has_leakage, has_current, has_temperature = rng.random(4) < (0.4, 0.35, 0.55, 0.4)

    burst = lost >= (1 - rng.uniform(0, 0.35) if rng.random() < fleet.bursts else np.inf)
    over = (alpha <= limit) | burst | (has_u & (drift < -0.1))
    over[-1] = burst[-1] = True
    end = max(1, int(over.argmax()))
    if rng.random() < fleet.wild_reading:
        place = rng.integers(end)
        alpha[place] *= rng.uniform(0.45, 0.85) if rng.random() < 0.5 else rng.uniform(1.15, 1.8)
    kept = _received(rng, fleet, end)
    offset = int(np.exp(rng.uniform(np.log(6), np.log(5000)))) * (rng.random() < fleet.old_counter)
    knows_new = kept[0] + offset > 0 and rng.random() < 0.4
    absent = np.full(count, None)
    columns = zip(
        (kept + offset).tolist(),
        alpha[kept].tolist(),
        (u_1ma if has_u else absent)[kept].tolist(),
        (leakage if has_leakage else absent)[kept].tolist(),
        (currents if has_current else absent)[kept].tolist(),
        (temperature if has_temperature else absent)[kept].tolist(),
        np.where(burst, True, absent)[kept].tolist(),
        strict=True,
    )
    readings = [Reading(surge, None, None, False, 0, *values) for surge, *values in columns]
    return Run(
        name, readings, True, Limits(limit, alpha_new=new if knows_new else None), shape, installed_at_count=offset
    )


def _surges(rng: np.random.Generator, life: float, count: int, mixed: bool) -> tuple[Array, Array]:
    """Draw peak currents in kA, and the damage after each, which reaches 1 at the nominal life."""
    # Smaller surges mean a longer life, but the part's rating is not known.
    typical = 12 * (life / 40) ** (-1 / 2.8) * np.exp(rng.normal(0, 0.8))
    sizes = np.exp(rng.normal(0, rng.uniform(0.15, 0.9) if mixed else 0.02, count).clip(max=1.5))
    wear = sizes ** rng.uniform(1, 3) * rng.gamma(np.exp(rng.uniform(0.5, 6)), size=count)
    wear[0] = 0
    damage = np.cumsum(wear)
    return typical * sizes, (damage / damage[round(life)]).clip(max=2)


def _received(rng: np.random.Generator, fleet: Fleet, end: int) -> Array:
    """Draw the surge counts, up to `end`, whose readings arrive. The last always does."""
    kept = np.ones(end + 1, bool)
    if rng.random() < fleet.missed_readings:
        kept[1:] = rng.random(end) > (rng.uniform(0, 0.35) if rng.random() < 0.8 else rng.uniform(0.35, 0.9))
        if rng.random() < 0.3:
            start = rng.integers(1, end + 1)
            kept[start : start + int(end * rng.uniform(0, 0.2))] = False
    if rng.random() < fleet.mid_life:
        kept[: int(end * rng.uniform(0.15, 0.7))] = False
    kept[end] = True
    return np.flatnonzero(kept)
