"""How simulated health is lost as damage grows. The shapes are assumptions, not measurements.

Each function draws one random curve, and returns the health lost at each damage: 0 at a damage of 0, and 1 at 1.
"""

from collections.abc import Callable

import numpy as np

from app.arrays import Array

Shape = Callable[[np.random.Generator, Array], Array]


def gradual(rng: np.random.Generator, damage: Array) -> Array:
    """A smooth decline, as a power or an exponential of the damage."""
    bend = rng.uniform(-1.5, 3)
    lost: Array = (
        damage ** np.exp(rng.uniform(-0.5, 0.8)) if rng.random() < 0.6 else np.expm1(bend * damage) / np.expm1(bend)
    )
    return lost


def knee(rng: np.random.Generator, damage: Array) -> Array:
    """A slow straight decline, and a steep fall late in life."""
    slow = rng.uniform(0, 0.45)
    if rng.random() < 0.5:
        fast = damage ** rng.uniform(2.5, 9)
    else:
        start = rng.uniform(0.4, 0.88)
        fast = ((damage - start) / (1 - start)).clip(0) ** rng.uniform(1, 2.2)
    lost: Array = slow * damage + (1 - slow) * fast
    return lost


def early_drop(rng: np.random.Generator, damage: Array) -> Array:
    """A quick loss of 12 to 55 % that settles, and then a further decline."""
    drop, settle = rng.uniform(0.12, 0.55), np.exp(rng.uniform(np.log(0.02), np.log(0.2)))
    later = knee(rng, damage) if rng.random() < 0.4 else damage ** rng.uniform(1, 2.5)
    lost: Array = drop * np.expm1(-damage / settle) / np.expm1(-1 / settle) + (1 - drop) * later
    return lost


def stepwise(rng: np.random.Generator, damage: Array) -> Array:
    """Up to 13 sudden steps, on top of a straight decline."""
    count = int(rng.integers(3, 14))
    places = (
        np.sort(rng.uniform(0, 1, count))
        if rng.random() < 0.5
        else (np.arange(count) + rng.uniform(0.6, 1.3, count)) / count
    )
    heights = rng.gamma(4, size=count) * (places < 1)
    creep = rng.uniform(0.05, 0.6)
    lost: Array = creep * damage + (1 - creep) * ((damage[:, None] >= places) @ heights) / heights.sum()
    return lost


def early_rise(rng: np.random.Generator, damage: Array) -> Array:
    """Health rises early in life, and then declines."""
    peak = rng.uniform(0.04, 0.25)
    rise = damage / peak * np.exp(1 - damage / peak) if rng.random() < 0.5 else -np.expm1(-3 * damage / peak)
    later = knee(rng, damage) if rng.random() < 0.4 else damage ** rng.uniform(1, 2.5)
    lost: Array = later - rng.uniform(0.04, 0.3) * rise * (1 - later)
    return lost


def wandering(rng: np.random.Generator, damage: Array) -> Array:
    """A rate that drifts at random, so that the model does not take the named shapes for all there are."""
    grid = np.linspace(0, 2, 201)
    knots = np.linspace(0, 2, int(rng.integers(5, 16)))
    rate = np.exp(np.interp(grid, knots, rng.normal(0, rng.uniform(0.3, 1.3), len(knots))))
    lost = np.cumsum(rate) - rate[0]
    return np.asarray(np.interp(damage, grid, lost / lost[100]))


def sigmoid(rng: np.random.Generator, damage: Array) -> Array:
    """A slow start, a steep middle, and a slow end."""
    middle, steepness = rng.uniform(0.45, 0.8), rng.uniform(5, 10)
    start, end = np.tanh(steepness / 2 * (np.array([0, 1]) - middle))
    lost: Array = 0.85 * (np.tanh(steepness / 2 * (damage - middle)) - start) / (end - start) + 0.15 * damage
    return lost


def two_knees(rng: np.random.Generator, damage: Array) -> Array:
    """A first fall, a shelf, and a second fall."""
    first, second, shelf = rng.uniform(0.2, 0.4), rng.uniform(0.7, 0.85), rng.uniform(0.3, 0.5)
    places = [0, first, first + 0.12, second, 1, 2]
    return np.asarray(np.interp(damage, places, [0, 0.05, shelf, shelf + 0.08, 1, 3]))


def recovering(rng: np.random.Generator, damage: Array) -> Array:
    """Part of the loss heals between spells of surges."""
    spells = rng.integers(3, 8)
    lost: Array = damage**1.3 + rng.uniform(0.04, 0.1) * (damage * spells % 1) * (1 - damage).clip(0)
    return lost


def logarithmic(rng: np.random.Generator, damage: Array) -> Array:
    """A decline that is steepest at the start, and ever slower."""
    bend = rng.uniform(3, 15)
    lost: Array = np.log1p(bend * damage) / np.log1p(bend)
    return lost


TRAINING_SHAPES: dict[str, Shape] = {
    shape.__name__: shape for shape in (gradual, knee, early_drop, stepwise, early_rise, wandering)
}
# For the benchmark alone: no model is trained or calibrated on these.
LEFT_OUT_SHAPES: dict[str, Shape] = {shape.__name__: shape for shape in (sigmoid, two_knees, recovering, logarithmic)}
