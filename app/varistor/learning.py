"""What a fleet's own outcomes say of the model: factors on its hazards, from actual over expected failures."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress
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
_ITERATIONS = 30
# What holds for the coming year need not hold for those after it. From each of these days on they have a factor of
# their own, whose prior is greater where one failure is seen from several starts.
_LATER = {"second year": (YEAR, 2 * YEAR, 4.0), "later years": (2 * YEAR, DAYS[-1], 10.0)}
_MAX_SURVIVED = 2.0  # one module that outlives all odds must not speak for the fleet


def _keys(groups: Groups) -> dict[str, str]:
    """Batches are named by their makers, so one counts within its part."""
    batch = f"{groups.part_number or ''}\n{groups.batch}" if groups.batch else ""
    return {"fleet": "all", "part": groups.part_number or "", "batch": batch, "site": groups.site or ""}


def _state_shares(rates: Array) -> Array:
    """A last axis with each state's share, which moves smoothly with the rate."""
    place = np.interp(np.log(np.maximum(rates, 1e-9)), _STATE_RATES, range(len(_STATES)))
    shares: Array = np.maximum(1 - np.abs(place[..., None] - np.arange(len(_STATES))), 0)
    return shares


Factors = dict[str, dict[str, float]]  # by level, and by name within it


def _factor(factors: Factors, groups: Groups) -> float:
    return math.prod(factors.get(level, {}).get(key, 1.0) for level, key in _keys(groups).items())


def _scaled(factors: Factors, hazards: Array, groups: Sequence[Groups], is_measured: Array) -> Array:
    """Each interval goes by the state that its own rate stands for: a sound module will be a worn one."""
    states = np.log([factors.get("state", {}).get(name, 1.0) for name in _STATES])
    scale = np.exp(_state_shares(hazards / np.diff(DAYS) * YEAR) @ states * is_measured[:, None])
    scale *= np.array([_factor(factors, each) for each in groups])[:, None]
    for name, (start, end, _) in _LATER.items():
        scale[:, (start <= DAYS[:-1]) & (DAYS[:-1] < end)] *= factors.get("years", {}).get(name, 1.0)
    scaled: Array = hazards * scale.clip(*_RANGE)
    return scaled


@dataclass(frozen=True)
class Calibration:
    """Measured wear may explain all of a weak batch's failures. Its modules without measurements need the rest."""

    failures: int = 0
    measured: Factors = field(default_factory=dict)
    unmeasured: Factors = field(default_factory=dict)  # from every module, as if none were measured

    def factor(self, groups: Groups, is_measured: bool = False) -> float:
        return _factor(self.measured if is_measured else self.unmeasured, groups)

    def batch_factor(self, groups: Groups) -> float:
        return self.unmeasured.get("batch", {}).get(_keys(groups)["batch"], 1.0)

    def scale(self, hazards: Array, groups: Sequence[Groups], is_measured: Sequence[bool]) -> Array:
        scaled, measured = hazards.copy(), np.array(is_measured)
        for factors, rows in ((self.measured, measured), (self.unmeasured, ~measured)):
            if factors and rows.any():
                scaled[rows] = _scaled(factors, hazards[rows], list(compress(groups, rows)), measured[rows])
        return scaled


class Spell(NamedTuple):
    """What the model said of a module on some day, and what followed, in days from then."""

    groups: Groups
    is_measured: bool
    hazards: Array
    unmeasured_hazards: Array  # had its wear not been measured
    sound_for: float  # until it was last known to be sound
    found_after: float  # until it was found failed; the same if it was not


class _Exposure(NamedTuple):
    """Of each spell, between two days."""

    failed: Array
    survived: Array  # the hazard until it was last known to be sound
    in_doubt: Array  # and from then until it was found failed

    def expected(self, scale: Array | float) -> Array:
        """Of the hazard in doubt, as much counts as passes on average before a failure that falls within it."""
        doubt = (scale * self.in_doubt).clip(1e-9, 50)
        total: Array = scale * self.survived + 1 - doubt / np.expm1(doubt)
        return total


def _exposure(spells: Sequence[Spell], curves: Array, start: float, end: float) -> _Exposure:
    sound, found = np.array([(each.sound_for, each.found_after) for each in spells]).T
    failed = (found > sound) & (sound <= end) & ((sound > start) | (start == 0))
    survived = np.minimum(hazard_by(curves, sound.clip(start, end)) - hazard_by(curves, start), _MAX_SURVIVED)
    return _Exposure(failed.astype(float), survived, (hazard_by(curves, found) - hazard_by(curves, sound)) * failed)


def learn(spells: Sequence[Spell]) -> Calibration:
    failures = sum(each.found_after > each.sound_for and each.sound_for <= YEAR for each in spells)
    if not failures:
        return Calibration()
    unmeasured = [each._replace(is_measured=False, hazards=each.unmeasured_hazards) for each in spells]
    return Calibration(failures, _fit_factors(spells), _fit_factors(unmeasured))


def _fit_factors(spells: Sequence[Spell]) -> Factors:
    """First from the year after each start, and then what is left to explain of the years beyond."""
    hazards = np.array([each.hazards for each in spells], dtype=float)
    is_measured = np.array([each.is_measured for each in spells])
    factors = _first_year_factors(spells, cumulative(hazards))
    curves, years = cumulative(_scaled(factors, hazards, [each.groups for each in spells], is_measured)), {}
    alike = is_measured if is_measured.any() else ~is_measured
    for name, (start, end, prior) in _LATER.items():
        exposure, factor = _Exposure(*(each[alike] for each in _exposure(spells, curves, start, end))), 1.0
        for _ in range(_ITERATIONS):
            factor = (exposure.failed.sum() + prior) / (exposure.expected(factor).sum() / factor + prior)
        years[name] = round(float(factor), 3)
    return factors | {"years": years}


def _first_year_factors(spells: Sequence[Spell], curves: Array) -> Factors:
    """Each factor in turn is (failures + prior) / (expected + prior), with the others held, until they settle."""
    exposure = _exposure(spells, curves, 0, YEAR)
    keys, scale, failed = [_keys(each.groups) for each in spells], np.ones(len(spells)), exposure.failed
    members = {level: np.unique([each[level] for each in keys], return_inverse=True) for level in keys[0]}
    shares = _state_shares(hazard_by(curves, YEAR))
    shares *= np.array([each.is_measured for each in spells])[:, None]
    factors = {level: np.ones(len(names)) for level, (names, _) in members.items()}
    states = np.ones(len(_STATES))
    for _ in range(_ITERATIONS):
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
    return {level: dict(pairs) for level, pairs in named.items()}
