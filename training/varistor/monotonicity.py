"""The check that a life model never gives a worse history more surges, on random pairs of histories."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from app.arrays import Array
from app.errors import Invalid
from app.varistor.alpha_history import MIN_POINTS
from app.varistor.life import P05, P50, P95, LifeModel
from app.varistor.outliers import is_spike
from app.varistor.reading import Limits, Reading
from app.varistor.summary import Summary, summarise

PAIRS = 2000
_ROUNDING = 1e-4  # of float32, in ln(surges)

History = dict[str, Array]  # a column for each field of Reading that is sent


class Pair(NamedTuple):
    """Two histories that differ in one field alone."""

    field: str
    better: Summary
    worse: Summary
    limits: Limits


def require_monotone(model: LifeModel, alpha_end_of_life: float, seed: int) -> None:
    """Raise Invalid if the model gives the worse history of any of PAIRS random pairs a higher p05, p50 or p95."""
    if found := violations(model, random_pairs(PAIRS, alpha_end_of_life, seed)):
        fields = ", ".join(f"{field} in {count}" for field, count in Counter(pair.field for pair in found).items())
        raise Invalid(
            f"the model gives a worse history more surges in {len(found)} of {PAIRS} pairs ({fields}), "
            "so no bundle was written"
        )


def violations(model: LifeModel, pairs: Sequence[Pair]) -> list[Pair]:
    """Return the pairs whose worse history gets a higher p05, p50 or p95, before these are rounded to whole surges."""
    better = model.predict(model.features([(pair.better, pair.limits) for pair in pairs]).matrix)
    worse = model.predict(model.features([(pair.worse, pair.limits) for pair in pairs]).matrix)
    rises = (worse - better)[:, [P05, P50, P95]].max(axis=1)
    return [pair for pair, rise in zip(pairs, rises, strict=True) if rise > _ROUNDING]


def random_pairs(count: int, alpha_end_of_life: float, seed: int) -> list[Pair]:
    """Draw pairs of histories, the second with larger surges or with more wear in alpha, U_1mA or leakage.

    Histories with a wild reading are left out. The summary passes over such a reading, so the model never sees it.
    """
    rng = np.random.default_rng(seed)
    pairs: list[Pair] = []
    while len(pairs) < count:
        field = ("alpha", "alpha", "peak_current_ka", "u_1ma_v", "leakage_ua")[len(pairs) % 5]
        history, limits = _random_history(rng, field, alpha_end_of_life)
        both = history, history | {field: _WORSEN[field](rng, history[field], limits)}
        better, worse = (summarise(_readings(each)) for each in both)
        if not any(map(_has_wild_reading, both, (better, worse))):
            pairs.append(Pair(field, better, worse, limits))
    return pairs


def _random_history(rng: np.random.Generator, field: str, limit: float) -> tuple[History, Limits]:
    """Draw a noisy history of a module that still works. It has alpha, `field`, and each other field by chance."""
    points = int(np.exp(rng.uniform(np.log(MIN_POINTS), np.log(300))))
    steps = rng.geometric(rng.choice([1, 1, 0.7, 0.2]), points)
    used = (np.cumsum(steps) - steps[0]) / steps[1:].sum()
    new = limit * rng.uniform(1.4, 5)

    def noise(most: float) -> Array:
        return 1 + rng.uniform(0, most) * rng.standard_normal(points)

    def course() -> Array:
        worn: Array = rng.random() * used ** np.exp(rng.uniform(-1, 2))
        return worn

    history = {
        "surge_count": np.cumsum(steps) + rng.choice([-steps[0], rng.integers(500)], p=[0.8, 0.2]),
        "alpha": np.maximum((new - (new - limit) * course()) * noise(0.03), 1.01 * limit),
    }
    others = {
        "peak_current_ka": rng.lognormal(rng.uniform(0, 3), rng.uniform(0, 0.9), points),
        "u_1ma_v": 620 * (1 + rng.choice([-0.08, 0.08]) * course()) * noise(0.004),
        "leakage_ua": rng.uniform(0.2, 5) * np.exp(2 * course()) * noise(0.1),
    }
    history |= {name: values for name, values in others.items() if name == field or rng.random() < 0.4}
    return history, Limits(limit, alpha_new=new if rng.random() < 0.3 else None)


def _extra_wear(rng: np.random.Generator, points: int) -> Array:
    """Draw wear of up to 1 that never shrinks: a worse last reading, a step, or a steeper decline."""
    since = np.arange(points) - rng.integers(points)
    shapes = (since == since[-1], since >= 0, (since + 1).clip(0) / (since[-1] + 1))
    wear: Array = shapes[rng.integers(len(shapes))] * rng.random() ** 2
    return wear


def _lower_alpha(rng: np.random.Generator, alphas: Array, limits: Limits) -> Array:
    lower: Array = alphas - (alphas.min() - limits.alpha_end_of_life) * _extra_wear(rng, len(alphas))
    return lower


def _larger_surges(rng: np.random.Generator, peaks: Array, limits: Limits) -> Array:
    chosen = (rng.random(len(peaks)) < rng.random() ** 3) | (np.arange(len(peaks)) == rng.integers(len(peaks)))
    return np.where(chosen, peaks * rng.uniform(1, 5), peaks)


def _u_1ma_further_off(rng: np.random.Generator, volts: Array, limits: Limits) -> Array:
    further: Array = volts * (1 + np.copysign(0.05, volts[-1] - volts[0]) * _extra_wear(rng, len(volts)))
    return further


def _higher_leakage(rng: np.random.Generator, leakages: Array, limits: Limits) -> Array:
    higher: Array = leakages + limits.leakage_limit_ua * _extra_wear(rng, len(leakages))
    return higher


_WORSEN: dict[str, Callable[[np.random.Generator, Array, Limits], Array]] = {
    "alpha": _lower_alpha,
    "peak_current_ka": _larger_surges,
    "u_1ma_v": _u_1ma_further_off,
    "leakage_ua": _higher_leakage,
}


def _readings(history: History) -> list[Reading]:
    rows = zip(*(values.tolist() for values in history.values()), strict=True)
    return [Reading(**dict(zip(history, row, strict=True))) for row in rows]


def _has_wild_reading(history: History, summary: Summary) -> bool:
    alphas = history["alpha"].tolist()
    has_spike = any(map(is_spike, alphas, alphas[1:], alphas[2:]))
    return has_spike or any(indicator.passed_over for indicator in summary.indicators.values())
