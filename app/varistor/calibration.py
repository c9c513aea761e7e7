"""Calibrate the field model to a fleet: factors on its hazards, from actual over expected failures.

A module's hazard is multiplied by a factor for the fleet, its part, its batch and its site. Where its wear is measured
there is also one for its state (sound, wearing or worn). The second and the later years of a forecast each have one
more. Each factor is (failures + prior) / (expected failures + prior).
"""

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
# The bounds on the product of all factors.
_RANGE = (0.05, 30.0)
# Where wear is measured, the model may be wrong about sound modules in another way than about worn ones.
_STATES, _STATE_RATES = ("sound", "wearing", "worn"), np.log([0.01, 0.1, 1.0])  # failures a year
_ITERATIONS = 30
# A factor that suits a forecast's first year need not suit the later ones, which get their own: (first day, last day,
# prior). The prior is greater where one failure is seen from several yearly starts.
_LATER = {"second year": (YEAR, 2 * YEAR, 4.0), "later years": (2 * YEAR, DAYS[-1], 10.0)}
# The most hazard that one spell can count as survived, so that one module which outlives all odds cannot decide a
# factor.
_MAX_SURVIVED = 2.0


def _keys(groups: Groups) -> dict[str, str]:
    """Name the module's group at each level. Makers name their own batches, so a batch's key includes its part."""
    batch = f"{groups.part_number or ''}\n{groups.batch}" if groups.batch else ""
    return {"fleet": "all", "part": groups.part_number or "", "batch": batch, "site": groups.site or ""}


def _state_shares(rates: Array) -> Array:
    """Split each yearly failure rate between the two nearest states, along a new last axis that sums to 1.

    The split is linear in ln(rate): 0.01 is wholly sound, and 0.03 about half sound and half wearing.
    """
    place = np.interp(np.log(np.maximum(rates, 1e-9)), _STATE_RATES, range(len(_STATES)))
    shares: Array = np.maximum(1 - np.abs(place[..., None] - np.arange(len(_STATES))), 0)
    return shares


Factors = dict[str, dict[str, float]]  # by level, and by name within it


def _factor(factors: Factors, groups: Groups) -> float:
    return math.prod(factors.get(level, {}).get(key, 1.0) for level, key in _keys(groups).items())


def _scaled(factors: Factors, hazards: Array, groups: Sequence[Groups], is_measured: Array) -> Array:
    """Multiply hazards, shape (modules, INTERVALS), by their factors.

    Each interval takes the state that its own rate stands for, since a module that is sound now will be worn later.
    """
    states = np.log([factors.get("state", {}).get(name, 1.0) for name in _STATES])
    scale = np.exp(_state_shares(hazards / np.diff(DAYS) * YEAR) @ states * is_measured[:, None])
    scale *= np.array([_factor(factors, each) for each in groups])[:, None]
    for name, (start, end, _) in _LATER.items():
        scale[:, (start <= DAYS[:-1]) & (DAYS[:-1] < end)] *= factors.get("years", {}).get(name, 1.0)
    scaled: Array = hazards * scale.clip(*_RANGE)
    return scaled


@dataclass(frozen=True)
class Calibration:
    """A fleet's factors: one set for modules whose wear is measured, and one for the others.

    Measured wear may explain all of a weak batch's failures, which leaves its `measured` factor at 1. The batch's
    modules without measurements still need a higher hazard, and get it from `unmeasured`.
    """

    failures: int = 0
    measured: Factors = field(default_factory=dict)
    unmeasured: Factors = field(default_factory=dict)  # fitted to every module, as if none were measured
    module_years: float = 0.0  # the time at risk that it was learnt from
    expected_failures: float = 0.0  # in that time, by the model without any factor

    def factor(self, groups: Groups, is_measured: bool = False) -> float:
        """Return the product of the factors for the fleet and for this part, batch and site, within its bounds."""
        return float(np.clip(_factor(self.measured if is_measured else self.unmeasured, groups), *_RANGE))

    def batch_factor(self, groups: Groups) -> float:
        """Return how many times the batch raises the hazard, leaving measured wear aside."""
        return self.unmeasured.get("batch", {}).get(_keys(groups)["batch"], 1.0)

    def scale(self, hazards: Array, groups: Sequence[Groups], is_measured: Sequence[bool]) -> Array:
        """Return the hazards, shape (modules, INTERVALS), multiplied by each module's factors."""
        scaled, measured = hazards.copy(), np.array(is_measured)
        for factors, rows in ((self.measured, measured), (self.unmeasured, ~measured)):
            if factors and rows.any():
                scaled[rows] = _scaled(factors, hazards[rows], list(compress(groups, rows)), measured[rows])
        return scaled


class Spell(NamedTuple):
    """A module's time at risk from one start: the hazards forecast then, and what followed, in days from then.

    A failure is interval-censored: it came between `sound_for` and `found_after`.
    """

    groups: Groups
    is_measured: bool
    hazards: Array
    unmeasured_hazards: Array  # the forecast with its measured wear hidden
    sound_for: float  # until it was last known to be sound
    found_after: float  # until it was found failed; the same if it was not


class _Exposure(NamedTuple):
    """For each spell, whether it failed within a range of days, and the cumulative hazard that it met."""

    failed: Array
    survived: Array  # the hazard until it was last known to be sound
    in_doubt: Array  # and from then until it was found failed

    def expected(self, scale: Array | float) -> Array:
        """Compute each spell's expected failures, with its hazards multiplied by `scale`.

        The survived hazard counts in full. Of the hazard in doubt, d, only the mean part that passes before a failure
        within it counts: 1 - d / (exp(d) - 1).
        """
        doubt = (scale * self.in_doubt).clip(1e-9, 50)
        total: Array = scale * self.survived + 1 - doubt / np.expm1(doubt)
        return total


def _exposure(spells: Sequence[Spell], curves: Array, start: float, end: float) -> _Exposure:
    sound, found = np.array([(each.sound_for, each.found_after) for each in spells]).T
    failed = (found > sound) & (sound <= end) & ((sound > start) | (start == 0))
    survived = np.minimum(hazard_by(curves, sound.clip(start, end)) - hazard_by(curves, start), _MAX_SURVIVED)
    return _Exposure(failed.astype(float), survived, (hazard_by(curves, found) - hazard_by(curves, sound)) * failed)


def fit_calibration(spells: Sequence[Spell]) -> Calibration:
    """Fit the calibration to these spells. Time without failures lowers the factors."""
    if not spells:
        return Calibration()
    failures = sum(each.found_after > each.sound_for and each.sound_for <= YEAR for each in spells)
    module_years = round(sum(min(each.sound_for, YEAR) for each in spells) / YEAR, 1)
    curves = cumulative(np.array([each.hazards for each in spells], dtype=float))
    expected = round(float(_exposure(spells, curves, 0, YEAR).expected(1).sum()), 1)
    unmeasured = [each._replace(is_measured=False, hazards=each.unmeasured_hazards) for each in spells]
    return Calibration(failures, _fit_factors(spells), _fit_factors(unmeasured), module_years, expected)


def _fit_factors(spells: Sequence[Spell]) -> Factors:
    """Fit the factors to each spell's first year, then those of the later years to what is left unexplained."""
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
    """Set each factor in turn to (failures + prior) / (expected + prior), with the others held, and repeat."""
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
