"""Fit a calibration to a fleet's spells. Each factor is about (failures + prior) / (expected failures + prior).

A failure is shared among the layers by how much hazard each had then, and the factors are fitted to those shares in
turn until they settle. This is the EM algorithm for hazards that add.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from app.arrays import Array
from app.varistor.calibration import (
    GROWTH,
    LAYERS,
    PERIODS,
    Calibration,
    Factors,
    FactorSets,
    Spell,
    Traits,
    group_keys,
    in_layers,
)
from app.varistor.curves import DAYS, YEAR, cumulative, hazard_by

# A factor starts at 1 with the weight of this many failures, so a few move it only part of the way.
_PRIOR = {"fleet": 2.0, "part": 4.0, "batch": 5.0, "site": 8.0, "layer": 4.0, "indicator": 4.0, "growth": 5.0}
_REPEATS = (1, 1, 2.5)  # how many yearly starts see one failure in each of PERIODS, which weakens its evidence
_ITERATIONS = 40
_FOUND_WITHIN_DAYS = 180  # within which a failure unseen is taken to come to light
# The most hazard that one spell can count as survived, so that one module which outlives all odds cannot decide a
# factor.
_MAX_SURVIVED = 2.0


class _Exposure(NamedTuple):
    """For each spell, whether it failed within a range of days; and for each layer, the hazard that the spell met."""

    failed: Array
    survived: Array  # until it was last known to be sound, shape (layers, spells)
    in_doubt: Array  # and from then until it was found failed

    def shares(self, scale: Array | float) -> tuple[Array, Array]:
        """Compute the actual and the expected failures of each layer and spell, with the hazards times `scale`.

        The survived hazard counts in full. Of the hazard in doubt, d, only the mean part that passes before a failure
        within it counts: 1 - d / (exp(d) - 1).
        """
        in_doubt = scale * self.in_doubt
        total = in_doubt.sum(axis=0).clip(1e-12)
        actual, doubt = in_doubt / total, total.clip(max=50)
        return actual, scale * self.survived + actual * (1 - doubt / np.expm1(doubt))


def _exposure(sound: Array, found: Array, layers: Sequence[Array] | Array, start: float, end: float) -> _Exposure:
    """Work out the exposure between two days, from each layer's hazards."""

    def passed(days: Array | float) -> Array:
        # A failure unseen takes time to come to light, so a few days without one say little of it.
        still_hidden = 1 - np.minimum(np.asarray(days) / _FOUND_WITHIN_DAYS, 1)
        return np.array([hazard_by(each, days) - still_hidden * each[:, 0] for each in curves])

    curves = [cumulative(each) for each in layers]
    failed = (found > sound) & (sound <= end) & ((sound > start) | (start == 0))
    survived = passed(sound.clip(start, end)) - passed(start)
    survived *= _MAX_SURVIVED / np.maximum(survived.sum(axis=0), _MAX_SURVIVED)
    return _Exposure(failed, survived, (passed(found) - passed(sound)) * failed)


def fit_calibration(spells: Sequence[Spell]) -> Calibration:
    """Fit each technology's factors to its own spells. Time without a failure lowers them."""
    if not spells:
        return Calibration()
    by_technology = defaultdict(list)
    for each in spells:
        by_technology[each.traits.technology].append(each)
    factors = {}
    for technology, own in by_technology.items():
        traits, days = [each.traits for each in own], np.array([(each.sound_for, each.found_after) for each in own]).T
        unmeasured = [each._replace(indicator="") for each in traits]
        measured = of_all = _fit_factors(unmeasured, np.array([each.unmeasured_hazards for each in own], float), days)
        if rows := [row for row, each in enumerate(traits) if each.indicator]:
            hazards = np.array([own[row].hazards for row in rows], float)
            measured = _fit_factors([traits[row] for row in rows], hazards, days[:, rows])
        factors[technology] = FactorSets(measured, of_all)
    sound, found = np.array([(each.sound_for, each.found_after) for each in spells]).T
    first_year = _exposure(sound, found, [np.array([each.hazards for each in spells])], 0, YEAR)
    years, expected = float(sound.clip(max=YEAR).sum() / YEAR), float(first_year.shares(1)[1].sum())
    return Calibration(int(first_year.failed.sum()), round(years, 1), factors, round(expected, 1))


class _LayerFit:
    """One period's factors for the layers while they are fitted: those of all indicators, times each one's own."""

    def __init__(self, traits: Sequence[Traits], repeats: float) -> None:
        self.names, self.index = np.unique([each.indicator for each in traits], return_inverse=True)
        self.common, self.own = np.ones((len(LAYERS), 1)), np.ones((len(LAYERS), len(self.names)))
        self.repeats = repeats

    def step(self, actual: Array, expected: Array) -> Array:
        """Refit to the actual and expected failures of each layer and spell. Return the change in each one's factor."""
        actual, expected = (np.array([np.bincount(self.index, layer) for layer in each]) for each in (actual, expected))
        before = self.common * self.own
        unscaled, prior = expected / before, self.repeats * _PRIOR["layer"]
        self.common = (actual.sum(axis=1) + prior)[:, None] / ((unscaled * self.own).sum(axis=1) + prior)[:, None]
        if len(self.names) > 1:
            prior = self.repeats * _PRIOR["indicator"]
            self.own = (actual + prior) / (unscaled * self.common + prior)
        change: Array = (self.common * self.own / before)[:, self.index]
        return change

    def by_indicator(self, times: float = 1) -> dict[str, list[float]]:
        tables = (times * self.common * np.column_stack((np.ones(len(LAYERS)), self.own))).T.round(3).tolist()
        return dict(zip(("", *self.names.tolist()), tables, strict=True))


def _fit_factors(traits: Sequence[Traits], hazards: Array, days: Array) -> Factors:
    """Fit all factors to each spell's first year, then those of the later periods' layers to what is left."""
    (sound, found), layers = days, in_layers(hazards)
    factors, first_year = _first_year_factors(traits, _exposure(sound, found, layers, 0, YEAR))
    layers[:-1] *= factors.shared(traits)
    periods = [first_year]
    for (start, end), repeats in zip(pairwise((*PERIODS[1:], DAYS[-1])), _REPEATS[1:], strict=True):
        periods.append(_later_layers(traits, _exposure(sound, found, layers, start, end), repeats))
    factors.layers = {name: [each[name] for each in periods] for name in first_year}
    return factors


def _later_layers(traits: Sequence[Traits], exposure: _Exposure, repeats: float) -> dict[str, list[float]]:
    """Fit a factor for the whole period, which also serves layers that no spell has reached, and each layer's own."""
    layers, whole, scale = _LayerFit(traits, repeats), 1.0, np.ones_like(exposure.survived)
    for _ in range(_ITERATIONS // 2):
        actual, expected = exposure.shares(scale)
        prior = repeats * _PRIOR["layer"]
        change = (actual.sum() + prior) / (expected.sum() + prior * whole)
        whole *= change
        scale *= change * layers.step(actual, expected * change)
    return layers.by_indicator(whole)


def _ramps(places: Array, points: Sequence[float]) -> Array:
    """Compute how far each place has passed each stretch between two points, from 0 to 1: shape (stretches, places)."""
    return np.array([np.interp(places, stretch, (0, 1)) for stretch in pairwise(points)])


def _first_year_factors(traits: Sequence[Traits], exposure: _Exposure) -> tuple[Factors, dict[str, list[float]]]:
    """Fit the factors of the groups and of growth; and those of the layers, which are returned apart."""
    keys = [group_keys(each.groups) for each in traits]
    members = {level: np.unique([each[level] for each in keys], return_inverse=True) for level in keys[0]}
    of_groups = {level: np.ones(len(names)) for level, (names, _) in members.items()}
    # Each growing factor is centred on the fleet's usual module, so that it need not move with the fleet's factor.
    weight = exposure.survived.sum(axis=0) + 1e-9
    ramps, centres = {}, {}
    for name, points in GROWTH.items():
        own = _ramps(np.array([getattr(each, name) for each in traits]) + 0.5 * (name == "age"), points)
        centres[name] = own @ weight / weight.sum()
        ramps[name] = own - centres[name][:, None]
    rises = {name: np.zeros(len(each)) for name, each in ramps.items()}
    layers, scale = _LayerFit(traits, _REPEATS[0]), np.ones_like(exposure.survived)
    for _ in range(_ITERATIONS):
        actual, expected = exposure.shares(scale)
        failed, before = actual[:-1].sum(axis=0), expected[:-1].sum(axis=0)
        change = np.ones(len(traits))  # in this round, of the factor that the lower layers share
        for level, (names, index) in members.items():
            unscaled = np.bincount(index, before * change) / of_groups[level]
            ratio = np.where(names == "", 1, (np.bincount(index, failed) + _PRIOR[level]) / (unscaled + _PRIOR[level]))
            change *= (ratio / of_groups[level])[index]
            of_groups[level] = ratio
        for name, own in ramps.items():
            for k, ramp in enumerate(own):
                # A Newton step on the logarithm of the rise, which may not fall below 0.
                now, prior = before * change, _PRIOR["growth"]
                step = ((failed - now) @ ramp - prior * rises[name][k]) / (now @ ramp**2 + prior)
                step = max(min(step, 0.5), -rises[name][k])
                rises[name][k] += step
                change *= np.exp(step * ramp)
        expected[:-1] *= change
        scale[:-1] *= change
        scale *= layers.step(actual, expected)
    groups = {
        level: dict(zip(members[level][0].tolist(), values.round(3).tolist(), strict=True))
        for level, values in of_groups.items()
    }
    growth = {
        name: np.exp(np.append(0, each.cumsum()) - each @ centres[name]).round(3).tolist()
        for name, each in rises.items()
    }
    return Factors(groups, growth=growth), layers.by_indicator()
