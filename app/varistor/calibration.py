"""A fleet's calibration of the field model: factors on its hazards, which keep the order of better and worse.

A hazard is cut into layers by its yearly rate, and each layer has a factor: a fleet may have fewer failures than
expected among sound modules, and more among worn ones. Those factors differ with the indicator that shows the wear, and
with how far ahead the hazard lies. All layers but the top one also get factors for the fleet, the part, the batch and
the site, and factors that grow with age, surges and dose. The top layer stands for evident danger, which a good record
of other modules does not lessen. `calibrating` fits the factors.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from app.arrays import Array
from app.varistor.case import Case, Evidence
from app.varistor.curves import DAYS, YEAR
from app.varistor.outcomes import Groups
from app.varistor.reading import Technology

CALIBRATION_VERSION = 2
LAYERS = np.array([0, 0.01, 0.03, 0.1, 0.3])  # where each begins, in failures a year
# The points between which each growing factor is interpolated: years, surges, and impulses of In.
GROWTH = {"age": (0, 2, 4, 6, 9, 13, 20, 30), "surges": (0, 10, 25, 60, 150, 400), "dose": (0, 0.1, 0.5, 2, 8, 30)}
# The first day of each period that has its own factors for the layers. In the first year a high rate means present
# wear, and later mostly age.
PERIODS = (0, YEAR, 2 * YEAR)
# A failure unseen is put into layers as if it had had a year to come.
_YEARS = np.append(1, np.diff(DAYS) / YEAR)
_STARTS = np.append(0, DAYS[:-1])
# The bounds on the product of all factors. Some years without a failure do not show that a module lasts for decades.
_RANGE = (np.interp(_STARTS, (5 * YEAR, 25 * YEAR), (0.05, 1)), 30.0)
_PERIOD_OF = np.searchsorted(PERIODS, _STARTS, side="right") - 1


class Traits(NamedTuple):
    """What chooses a module's factors. The last three are the axes of GROWTH."""

    groups: Groups = Groups()
    technology: Technology = "mov"
    indicator: str = ""  # the measured one that says most about wear, if any
    age: float = 0
    surges: float = 0
    dose: float = 0


def traits_of(case: Case, hidden: Collection[Evidence] = ()) -> Traits:
    """Return a module's traits, as if the `hidden` evidence were absent."""
    return Traits(
        case.groups,
        case.limits.technology,
        next((name for name in case.measured if name not in hidden), ""),
        (case._replace(installed_at=None) if "age" in hidden else case).age_days / YEAR,
        case.surges_ever * ("surge_count" not in hidden),
        case.impulses * ("dose" not in hidden),
    )


def group_keys(groups: Groups) -> dict[str, str]:
    """Name the module's group at each level. Makers name their own batches, so a batch's key includes its part."""
    batch = f"{groups.part_number or ''}\n{groups.batch}" if groups.batch else ""
    return {"fleet": "all", "part": groups.part_number or "", "batch": batch, "site": groups.site or ""}


def in_layers(hazards: Array) -> Array:
    """Cut hazards, shape (modules, columns), into LAYERS along a new first axis."""
    floors, depths = (each[:, None, None] * _YEARS for each in (LAYERS, np.diff(LAYERS, append=np.inf)))
    layers: Array = np.clip(hazards - floors, 0, depths)
    return layers


class Factors(Struct):
    """One set of factors. What is absent is 1."""

    groups: dict[str, dict[str, float]] = {}  # by level, and by name within it
    layers: dict[str, list[list[float]]] = {}  # by indicator, period and layer; "" is for any other indicator
    growth: dict[str, list[float]] = {}  # at each point of GROWTH, never falling

    def of_groups(self, groups: Groups) -> float:
        """Return the product of the factors for the fleet and for this part, batch and site."""
        return math.prod(self.groups.get(level, {}).get(key, 1.0) for level, key in group_keys(groups).items())

    def named(self) -> dict[tuple[str, str], float]:
        """Return each factor by its kind and its name, for people to read."""
        found = {
            (level, key.replace("\n", " ").strip()): factor
            for level, factors in self.groups.items()
            for key, factor in factors.items()
            if key
        }
        for name, factors in self.growth.items():
            found |= {(name, f"{point:g}"): each for point, each in zip(GROWTH[name], factors, strict=True)}
        for indicator, (first_year, *_) in self.layers.items():
            kind = f"yearly risk by {indicator}" if indicator else "yearly risk"
            found |= {(kind, f"from {rate:.0%}"): each for rate, each in zip(LAYERS, first_year, strict=True)}
        return found

    def shared(self, traits: Sequence[Traits]) -> Array:
        """Compute the factor on all layers but the top one, for each module and column of its hazards.

        A later interval takes the age that the module has by then.
        """
        shared: Array = np.array([[self.of_groups(each.groups)] for each in traits]) * np.ones(len(_STARTS))
        for name, factors in self.growth.items():
            places = np.array([[getattr(each, name)] for each in traits]) + (name == "age") * _STARTS / YEAR
            shared *= np.exp(np.interp(places, GROWTH[name], np.log(factors)))
        return shared

    def scale(self, hazards: Array, traits: Sequence[Traits]) -> Array:
        """Multiply each module's hazards by its factors."""
        usual = self.layers.get("") or [[1.0] * len(LAYERS)] * len(PERIODS)
        tables = np.array([usual, *self.layers.values()])[:, _PERIOD_OF].transpose(2, 0, 1)
        places = {name: place for place, name in enumerate(self.layers, start=1)}
        factors = tables[:, [places.get(each.indicator, 0) for each in traits]]
        factors[:-1] *= self.shared(traits)
        scaled: Array = (in_layers(hazards) * factors.clip(*_RANGE)).sum(axis=0)
        return scaled


class FactorSets(Struct):
    """One technology's factors for modules whose wear is measured, and for the others.

    Measured wear may explain all of a weak batch's failures, which leaves its `measured` factor at 1. The batch's
    modules without measurements still need a higher hazard, and get it from `unmeasured`.
    """

    measured: Factors
    unmeasured: Factors  # fitted to every module, as if none were measured


class Calibration(Struct, frozen=True):
    """What a fleet has taught, from this many failures in this much time. Each technology learns from its own."""

    failures: int = 0
    module_years: float = 0
    factors: dict[Technology, FactorSets] = {}
    expected_failures: float = 0  # in that time, by the model alone

    def factors_for(self, technology: Technology, is_measured: bool) -> Factors:
        if (sets := self.factors.get(technology)) is None:
            return Factors()
        return sets.measured if is_measured else sets.unmeasured

    def batch_factor(self, case: Case) -> float:
        """Return how many times the module's batch raises the hazard, leaving measured wear aside."""
        batches = self.factors_for(case.limits.technology, False).groups.get("batch", {})
        return batches.get(group_keys(case.groups)["batch"], 1.0)

    def scale(self, hazards: Array, traits: Sequence[Traits]) -> Array:
        """Return the hazards, a row for each module, multiplied by its factors."""
        scaled, rows_of = hazards.copy(), defaultdict(list)
        for row, each in enumerate(traits):
            rows_of[each.technology, bool(each.indicator)].append(row)
        for kind, rows in rows_of.items():
            scaled[rows] = self.factors_for(*kind).scale(hazards[rows], [traits[row] for row in rows])
        return scaled


class Spell(NamedTuple):
    """A module's time at risk from one start: the hazards forecast then, and what followed, in days from then.

    A failure is interval-censored: it came between `sound_for` and `found_after`.
    """

    traits: Traits
    hazards: Array
    unmeasured_hazards: Array  # the forecast with its measured wear hidden
    sound_for: float  # until it was last known to be sound
    found_after: float  # until it was found failed; the same if it was not
