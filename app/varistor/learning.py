"""What a fleet's own outcomes say of the model: factors on its hazards, from actual over expected failures."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from app.arrays import Array
from app.varistor.curves import DAYS, cumulative, hazard_by
from app.varistor.field_features import YEAR
from app.varistor.outcomes import Groups

# A factor starts at 1 with the weight of this many failures, so a few move it only part of the way.
_PRIOR = {"fleet": 2.0, "state": 4.0, "part": 4.0, "batch": 5.0, "site": 8.0}
_RANGE = (0.1, 30.0)
# Where wear is measured, the model may be wrong about sound modules in another way than about worn ones.
_STATES, _STATE_RATES = ("sound", "wearing", "worn"), np.log([0.01, 0.1, 1.0])  # failures a year
_ROUNDS = 30
# What holds for the coming year need not hold for those after it. From each of these days on they have a factor of
# their own, whose prior is greater where one failure is seen from several starts.
_LATER = {"second year": (YEAR, 2 * YEAR, 4.0), "later years": (2 * YEAR, DAYS[-1], 10.0)}
_WATCHED = ("unmeasured", "measured")


def _keys(groups: Groups) -> dict[str, str]:
    """Batches are named by their makers, so one counts within its part."""
    batch = f"{groups.part_number or ''}\n{groups.batch}" if groups.batch else ""
    return {"fleet": "all", "part": groups.part_number or "", "batch": batch, "site": groups.site or ""}


def _state_shares(rates: Array) -> Array:
    """A last axis with each state's share, which moves smoothly with the rate."""
    place = np.interp(np.log(np.maximum(rates, 1e-9)), _STATE_RATES, range(len(_STATES)))
    shares: Array = np.maximum(1 - np.abs(place[..., None] - np.arange(len(_STATES))), 0)
    return shares


@dataclass(frozen=True)
class Lessons:
    failures: int = 0
    factors: dict[str, dict[str, float]] = field(default_factory=dict)

    def factor(self, groups: Groups) -> float:
        return math.prod(self.factors.get(level, {}).get(key, 1.0) for level, key in _keys(groups).items())

    def scale(self, hazards: Array, groups: Sequence[Groups], is_measured: Sequence[bool]) -> Array:
        """Each interval goes by the state that its own rate stands for: a sound module will be a worn one."""
        if not self.failures:
            return hazards
        states = np.log([self.factors["state"][name] for name in _STATES])
        by_state = np.exp(_state_shares(hazards / np.diff(DAYS) * YEAR) @ states * np.array(is_measured)[:, None])
        factors = by_state * np.array([self.factor(each) for each in groups])[:, None]
        for name, (start, end, _) in _LATER.items():
            later = np.array([self.factors.get(name, {}).get(watched, 1.0) for watched in _WATCHED])
            factors[:, (start <= DAYS[:-1]) & (DAYS[:-1] < end)] *= later[np.array(is_measured, int)][:, None]
        scaled: Array = hazards * factors.clip(*_RANGE)
        return scaled


class Spell(NamedTuple):
    """What the model said of a module on some day, and what followed, in days from then."""

    groups: Groups
    is_measured: bool
    hazards: Array
    sound_for: float  # until it was last known to be sound
    found_after: float  # until it was found failed; the same if it was not


class _Exposure(NamedTuple):
    """Of each spell, between two days."""

    failed: Array
    survived: Array  # the hazard until it was last known to be sound
    in_doubt: Array  # and from then until it was found failed

    def expected(self, scale: Array) -> Array:
        """Of the hazard in doubt, as much counts as passes on average before a failure that falls within it."""
        doubt = (scale * self.in_doubt).clip(1e-9, 50)
        total: Array = scale * self.survived + 1 - doubt / np.expm1(doubt)
        return total


def _exposure(spells: Sequence[Spell], curves: Array, start: float, end: float) -> _Exposure:
    sound, found = np.array([(each.sound_for, each.found_after) for each in spells]).T
    failed = (found > sound) & (sound <= end) & ((sound > start) | (start == 0))
    survived = hazard_by(curves, sound.clip(start, end)) - hazard_by(curves, start)
    return _Exposure(failed.astype(float), survived, (hazard_by(curves, found) - hazard_by(curves, sound)) * failed)


def learn(spells: Sequence[Spell]) -> Lessons:
    """First from the year after each start, and then what is left to explain of the years beyond."""
    if not any(each.found_after > each.sound_for for each in spells):
        return Lessons()
    hazards = np.array([each.hazards for each in spells], dtype=float)
    is_measured = [each.is_measured for each in spells]
    lessons = _of_the_first_year(spells, cumulative(hazards))
    curves = cumulative(lessons.scale(hazards, [each.groups for each in spells], is_measured))
    index, later = np.array(is_measured, int), {}
    for name, (start, end, prior) in _LATER.items():
        exposure, factors = _exposure(spells, curves, start, end), np.ones(len(_WATCHED))
        for _ in range(_ROUNDS):
            unscaled = np.bincount(index, exposure.expected(factors[index]), len(_WATCHED)) / factors
            factors = (np.bincount(index, exposure.failed, len(_WATCHED)) + prior) / (unscaled + prior)
        later[name] = dict(zip(_WATCHED, factors.round(3).tolist(), strict=True))
    return Lessons(lessons.failures, lessons.factors | later)


def _of_the_first_year(spells: Sequence[Spell], curves: Array) -> Lessons:
    """Each factor in turn is (failures + prior) / (expected + prior), with the others held, until they settle."""
    exposure = _exposure(spells, curves, 0, YEAR)
    keys, scale, failed = [_keys(each.groups) for each in spells], np.ones(len(spells)), exposure.failed
    members = {level: np.unique([each[level] for each in keys], return_inverse=True) for level in keys[0]}
    shares = _state_shares(hazard_by(curves, YEAR))
    shares *= np.array([each.is_measured for each in spells])[:, None]
    factors = {level: np.ones(len(names)) for level, (names, _) in members.items()}
    states = np.ones(len(_STATES))
    for _ in range(_ROUNDS):
        for level, (names, index) in members.items():
            unscaled = np.bincount(index, exposure.expected(scale)) / factors[level]
            ratio = np.where(names == "", 1, (np.bincount(index, failed) + _PRIOR[level]) / (unscaled + _PRIOR[level]))
            scale *= (ratio / factors[level])[index]
            factors[level] = ratio
        step = (failed @ shares + _PRIOR["state"]) / (exposure.expected(scale) @ shares + _PRIOR["state"] * states)
        states = states * step
        scale *= np.exp(shares @ np.log(step))
    named = {
        level: zip(members[level][0].tolist(), values.round(3).tolist(), strict=True)
        for level, values in factors.items()
    }
    named["state"] = zip(_STATES, states.round(3).tolist(), strict=True)
    return Lessons(int(failed.sum()), {level: dict(pairs) for level, pairs in named.items()})
