"""The model of life in days: what it is asked, what it answers, and what a module's past shows it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from app.arrays import Array
from app.times import DAY
from app.varistor.curves import chance_by, cumulative
from app.varistor.field_features import YEAR, Evidence, Snapshot, evidence_of, snapshot
from app.varistor.learning import Calibration, Spell
from app.varistor.outcomes import Groups, Life, ModuleRecord, last_sound_at, summaries_at
from app.varistor.reading import Limits
from app.varistor.summary import Summary
from app.varistor.wear import WEARING

# In a widely varied simulation only the toughest parts get older, and the risk falls. In one fleet it does not.
OLDEST_YEARS = 15


class Case(NamedTuple):
    """A module at a moment."""

    summary: Summary
    limits: Limits
    at: int
    installed_at: int | None = None
    groups: Groups = Groups()

    @property
    def _unusable(self) -> tuple[Evidence, ...]:
        """Surges that came without times and all at once, as from a file, say nothing of how often surges come."""
        summary = self.summary
        came_at_once = (
            summary.readings > 1 and not summary.last_timed and summary.newest_at - summary.first_at < 30 * DAY
        )
        return ("surge_count", "dose") if came_at_once else ()

    @property
    def quiet_days(self) -> float:
        return max(self.at // DAY - self.summary.newest_at // DAY, 0) if self.summary.readings else 0

    @property
    def is_measured(self) -> bool:
        return any(name in self.summary.indicators for name in WEARING)

    @property
    def basis(self) -> list[Evidence]:
        unusable = () if "alpha" in self.summary.indicators else self._unusable
        return [name for name in evidence_of(self.summary) if name not in unusable]

    def seen(self, hidden: Collection[Evidence] = ()) -> Snapshot:
        installed_at = (
            None if self.installed_at is None else max(self.installed_at, self.at - OLDEST_YEARS * YEAR * DAY)
        )
        return snapshot(self.summary, self.limits, installed_at, self.at, (*hidden, *self._unusable))


@dataclass(frozen=True)
class FieldModel:
    features: Callable[[Sequence[Snapshot]], Array]  # of the version that it was trained on
    predict: Callable[[Array], Array]
    reference: dict[str, str]

    def curves(self, snapshots: Sequence[Snapshot], groups: Sequence[Groups], calibration: Calibration) -> Array:
        hazards = self.predict(self.features(snapshots)).astype(float)
        return cumulative(calibration.scale(hazards, groups, [bool(each.tracks) for each in snapshots]))


def drivers(case: Case, model: FieldModel, calibration: Calibration) -> list[tuple[Evidence, float]]:
    """For each kind of evidence, how many times higher it makes the chance within a year than it would be unknown."""
    names = [name for name in case.basis if name != "age" or case.installed_at]
    snapshots = [case.seen(), *(case.seen([name]) for name in names)]
    whole, *without = chance_by(model.curves(snapshots, [case.groups] * len(snapshots), calibration), YEAR).clip(1e-3)
    effects = zip(names, (float(whole / each) for each in without), strict=True)
    return sorted(effects, key=lambda each: -abs(np.log(each[1])))


def spells_of(lives: Sequence[tuple[ModuleRecord, Life]], model: FieldModel, since: int) -> list[Spell]:
    """Year after year from `since`, or from when the module came into sight. The starts owe nothing to its end."""
    snapshots, outcomes = [], []
    for record, life in lives:
        sound_at, first = last_sound_at(record, life), max(life.entered_at, since)
        starts = range(first, max(sound_at, first + life.failed), YEAR * DAY)
        for start, summary in zip(starts, summaries_at(record, starts), strict=True):
            snapshots.append(Case(summary, record.limits, start, record.installed_at).seen())
            sound_for = max(sound_at - start, 0) / DAY
            found_after = max((life.ended_at - start) / DAY, sound_for + 1) if life.failed else sound_for
            outcomes.append((record.groups, sound_for, found_after))
    if not snapshots:
        return []
    hazards, unmeasured = (
        model.predict(model.features(some)) for some in (snapshots, [each._replace(tracks=[]) for each in snapshots])
    )
    return [
        Spell(groups, bool(seen.tracks), row, unmeasured_row, sound_for, found_after)
        for seen, row, unmeasured_row, (groups, sound_for, found_after) in zip(
            snapshots, hazards, unmeasured, outcomes, strict=True
        )
    ]
