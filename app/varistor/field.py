"""The field model, which forecasts life in days: its input, its curves, and its forecasts over past lives."""

import sys
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from app.arrays import Array
from app.times import DAY
from app.varistor.calibration import Calibration, Spell
from app.varistor.curves import chance_by, cumulative
from app.varistor.field_features import YEAR, Evidence, Snapshot, evidence_of, snapshot
from app.varistor.outcomes import Groups, Life, ModuleRecord, last_sound_at, summaries_at
from app.varistor.reading import Limits
from app.varistor.summary import Summary
from app.varistor.wear import WEARING

# Older modules are shown to the model as this old. In the widely varied simulation only the toughest parts get older,
# so the risk falls with age there, which it does not within one fleet.
OLDEST_YEARS = 15


class Case(NamedTuple):
    """One module as it is known at the time `at`: all that a forecast needs."""

    summary: Summary
    limits: Limits
    at: int
    installed_at: int | None = None
    groups: Groups = Groups()

    @property
    def _unusable(self) -> tuple[Evidence, ...]:
        """The evidence to hide because the readings came within 30 days and without times, as from a file.

        Such surges say nothing of how often surges come.
        """
        summary = self.summary
        came_at_once = (
            summary.readings > 1 and not summary.last_timed and summary.newest_at - summary.first_at < 30 * DAY
        )
        return ("surge_count", "dose") if came_at_once else ()

    @property
    def quiet_days(self) -> float:
        """Calendar days since the newest reading; 0 without readings."""
        return max(self.at // DAY - self.summary.newest_at // DAY, 0) if self.summary.readings else 0

    @property
    def is_measured(self) -> bool:
        """Whether any indicator of wear has been measured."""
        return any(name in self.summary.indicators for name in WEARING)

    @property
    def basis(self) -> list[Evidence]:
        """The kinds of evidence that its forecast rests on. With alpha, the life model can use any surges."""
        unusable = () if "alpha" in self.summary.indicators else self._unusable
        return [name for name in evidence_of(self.summary) if name not in unusable]

    def seen(self, hidden: Collection[Evidence] = ()) -> Snapshot:
        """Build the field model's snapshot without the `hidden` evidence, with the age capped at OLDEST_YEARS."""
        installed_at = (
            None if self.installed_at is None else max(self.installed_at, self.at - OLDEST_YEARS * YEAR * DAY)
        )
        return snapshot(self.summary, self.limits, installed_at, self.at, (*hidden, *self._unusable))


@dataclass(frozen=True)
class FieldModel:
    """A trained field model. `predict` maps features to hazards, shape (modules, INTERVALS)."""

    features: Callable[[Sequence[Snapshot]], Array]  # of the version that it was trained on
    predict: Callable[[Array], Array]
    reference: dict[str, str]

    def curves(self, snapshots: Sequence[Snapshot], groups: Sequence[Groups], calibration: Calibration) -> Array:
        """Predict each module's cumulative hazard (see `curves`), scaled by the fleet's calibration."""
        hazards = self.predict(self.features(snapshots)).astype(float)
        return cumulative(calibration.scale(hazards, groups, [bool(each.tracks) for each in snapshots]))


def drivers(case: Case, model: FieldModel, calibration: Calibration) -> list[tuple[Evidence, float]]:
    """Compute how many times each kind of evidence raises the chance of failure within a year.

    Each factor is the chance with all evidence over the chance with that kind hidden; below 1 it lowers the risk. The
    factors furthest from 1 come first.
    """
    names = [name for name in case.basis if name != "age" or case.installed_at]
    snapshots = [case.seen(), *(case.seen([name]) for name in names)]
    whole, *without = chance_by(model.curves(snapshots, [case.groups] * len(snapshots), calibration), YEAR).clip(1e-3)
    effects = zip(names, (float(whole / each) for each in without), strict=True)
    return sorted(effects, key=lambda each: -abs(np.log(each[1])))


def spell_starts(record: ModuleRecord, life: Life, since: int) -> range:
    """Return the times, a year apart, at which a life is cut into spells.

    The first is `since`, or when the module came under observation if that is later. So the starts do not depend on
    when the life ended, which would bias the calibration.
    """
    first = max(life.entered_at, since)
    return range(first, max(last_sound_at(record, life), first + life.failed), YEAR * DAY)


def replay_with_snapshots(record: ModuleRecord, times: Sequence[int]) -> tuple[Summary, dict[int, Snapshot]]:
    """Replay a record's readings once. Return their summary, and the model's input at each of these ascending times."""
    summaries = summaries_at(record, [*times, sys.maxsize])
    snapshots = {time: Case(next(summaries), record.limits, time, record.installed_at).seen() for time in times}
    return next(summaries), snapshots


def spells_of(lives: Iterable[tuple[ModuleRecord, Life, dict[int, Snapshot]]], model: FieldModel) -> list[Spell]:
    """Make each life's spells, with the model's forecasts, from its snapshots at its `spell_starts`."""
    snapshots, outcomes = [], []
    for record, life, by_start in lives:
        sound_at = last_sound_at(record, life)
        for start, seen in by_start.items():
            snapshots.append(seen)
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
