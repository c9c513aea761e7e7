"""The field model, which forecasts life in days: its curves, what drives them, and its forecasts over past lives."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from app.arrays import Array
from app.times import DAY
from app.varistor.calibration import Calibration, Spell, Traits, traits_of
from app.varistor.case import Case, Evidence
from app.varistor.curves import YEAR, chance_by, cumulative
from app.varistor.outcomes import Life, ModuleRecord, last_sound_at
from app.varistor.summary import Summary
from app.varistor.technologies import WEARING


@dataclass(frozen=True)
class FieldModel:
    """A trained field model. `predict` maps features to hazards, as `curves.cumulative` takes them."""

    features: Callable[[Sequence[Case], Collection[Evidence]], Array]  # of the version that it was trained on
    predict: Callable[[Array], Array]
    reference: dict[str, str]
    oldest_years: int  # an older module is forecast as if this old

    def hazards(self, cases: Sequence[Case], hidden: Collection[Evidence] = ()) -> Array:
        """Predict each module's hazards before calibration, as if the `hidden` evidence were absent."""
        return self.predict(self.features(cases, hidden))

    def curves(self, cases: Sequence[Case], calibration: Calibration, hidden: Collection[Evidence] = ()) -> Array:
        """Predict each module's cumulative hazard (see `curves`), scaled by the fleet's calibration."""
        hazards = self.hazards(cases, hidden).astype(float)
        if calibration.factors:
            hazards = calibration.scale(hazards, [traits_of(each, hidden) for each in cases])
        return cumulative(hazards)


def drivers(case: Case, model: FieldModel, calibration: Calibration) -> tuple[list[tuple[Evidence, float]], float]:
    """Compute how many times the year's chance of failure is raised by each kind of evidence, and by calibration.

    Each factor is the chance with all evidence over the chance with that kind hidden; below 1 it lowers the risk. The
    factors furthest from 1 come first.
    """

    def chance(learnt: Calibration, *hidden: Evidence) -> float:
        return max(float(chance_by(model.curves([case], learnt, hidden), YEAR)[0]), 1e-4)

    whole = chance(calibration)
    effects = [(name, whole / chance(calibration, name)) for name in case.basis]
    # An unknown age is taken as four years or more, and being younger than that drives nothing.
    effects = [(name, times) for name, times in effects if name != "age" or times > 1]
    return sorted(effects, key=lambda each: -abs(np.log(each[1]))), whole / chance(Calibration())


def spell_starts(record: ModuleRecord, life: Life, since: int) -> range:
    """Return the times, a year apart, at which a life is cut into spells.

    The first is `since`, or when the module came under observation if that is later. So the starts do not depend on
    when the life ended, which would bias the calibration.
    """
    first = max(life.entered_at, since)
    return range(first, max(last_sound_at(record, life), first + life.failed), YEAR * DAY)


def spells_of(lives: Iterable[tuple[ModuleRecord, Life, Mapping[int, Summary]]], model: FieldModel) -> list[Spell]:
    """Make each life's spells, with the model's forecasts, from its summaries at its `spell_starts`."""
    cases, outcomes = [], list[tuple[Traits, float, float]]()
    for record, life, by_start in lives:
        sound_at = last_sound_at(record, life)
        for start, summary in by_start.items():
            cases.append(case := Case(summary, record.limits, start, record.installed_at, record.groups))
            sound_for = max(sound_at - start, 0) / DAY
            found_after = max((life.ended_at - start) / DAY, sound_for + 1) if life.failed else sound_for
            outcomes.append((traits_of(case), sound_for, found_after))
    if not cases:
        return []
    return [
        Spell(traits, row, unmeasured_row, sound_for, found_after)
        for row, unmeasured_row, (traits, sound_for, found_after) in zip(
            model.hazards(cases), model.hazards(cases, WEARING), outcomes, strict=True
        )
    ]
