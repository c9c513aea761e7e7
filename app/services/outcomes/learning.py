"""Refit the factors on the field model to the fleet's outcomes."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import msgspec
import sqlalchemy as sa

from app.services.context import Context
from app.services.offload import LEARNING, offload_if_large
from app.services.outcomes.deriving import History
from app.services.outcomes.histories import as_of_time, histories, save, with_readings
from app.services.varistors.policy import Policy
from app.storage import devices, forecasts, imports
from app.storage.database import chunks
from app.storage.forecasts import StoredCalibration
from app.times import DAY
from app.varistor.calibrating import fit_calibration
from app.varistor.calibration import Calibration
from app.varistor.curves import YEAR
from app.varistor.exposure import counting_starts
from app.varistor.field import FieldModel, spell_starts, spells_of
from app.varistor.outcomes import Life, ModuleRecord, is_bench_run, life_of, replacement_log_starts

_EXPOSURE_STEP = 1.02  # the fleet's time at risk counts as changed when it has grown by about this factor


class ModuleLife(NamedTuple):
    history: History
    record: ModuleRecord
    life: Life

    @property
    def has_ended(self) -> bool:
        return bool(self.life.failed or self.record.removed_at)


def lives_at(fleet: Sequence[History], time: int) -> list[ModuleLife]:
    """List every module's life as it was known at a time, to which the histories have been rewound.

    Runs on a bench are left out.
    """
    known = [(history, record) for history in fleet for record in history.known_at(time) if not is_bench_run(record)]
    logs = replacement_log_starts(record for _, record in known)
    return [ModuleLife(history, record, life_of(record, time, logs)) for history, record in known]


def _counting_starts(lives: Sequence[ModuleLife]) -> list[int]:
    return counting_starts([(each.record, each.life) for each in lives])


def calibration_from(
    context: Context, lives: Sequence[ModuleLife], model_for: Callable[[str | None], FieldModel]
) -> Calibration:
    """Fit the calibration to these lives. Snapshots that their histories lack are added to them, by a replay."""
    by_part = defaultdict(list)
    lacking, times = {}, defaultdict[str, dict[int, range]](dict)
    for (history, record, life), since in zip(lives, _counting_starts(lives), strict=True):
        starts, taken = spell_starts(record, life, since), history.snapshots.get(record.number, {})
        by_part[record.groups.part_number].append((history, record, life, starts))
        if any(start not in taken for start in starts):
            lacking[record.device_id], times[record.device_id][record.number] = history, starts
    for history, stored in with_readings(context, lacking.values()):
        history.take_snapshots(stored, times.pop(history.device.id))
    gone = times.keys()  # removed or renamed meanwhile
    spells = []
    for part_number, own in by_part.items():
        for some in chunks(own, 200):
            with_snapshots = (
                (record, life, {start: history.summary_at(record.number, start) for start in starts})
                for history, record, life, starts in some
                if record.device_id not in gone
            )
            spells += spells_of(with_snapshots, model_for(part_number))
    return fit_calibration(spells)


def learn_now(context: Context) -> Calibration:
    """Refit the calibration, and store it."""
    return _learn_and_save(context, only_if_changed=False)


def learn_if_due(context: Context) -> None:
    """Refit each day, for another field bundle, and after an import or its undoing that has changed the outcomes."""
    with context.database.read() as connection:
        policy = Policy(connection, context)
        stored, occasion = policy.stored_calibration, _occasion(connection, policy)
    if stored is None or stored.bundles != policy.field_bundles or stored.learnt_at // DAY != policy.moment // DAY:
        learn_now(context)
    elif not stored.occasion.startswith(occasion):
        _learn_and_save(context, only_if_changed=True)


def _occasion(connection: sa.Connection, policy: Policy) -> str:
    """Name the day and the last import. The stored occasion is this, followed by the outcomes' digest."""
    return f"{policy.moment // DAY}/{imports.last_change(connection)}/"


def _digest(lives: Sequence[ModuleLife]) -> str:
    """Digest the lives that have ended, and roughly the time that counts, which every reading adds to."""
    ended = [(each.record.groups, each.record.installed_at, each.life) for each in lives if each.has_ended]
    spans = (each.life.ended_at - since for each, since in zip(lives, _counting_starts(lives), strict=True))
    years = sum(max(span, 0) for span in spans) / (YEAR * DAY)
    return hashlib.sha256(repr((ended, round(math.log(1 + years, _EXPOSURE_STEP)))).encode()).hexdigest()[:16]


def _learn_and_save(context: Context, only_if_changed: bool) -> Calibration:
    calibration, stored = offload_if_large(context, None, _learn, only_if_changed, pool=LEARNING)
    with context.database.write() as connection:
        forecasts.save_calibration(connection, stored)
    return calibration


def _learn(context: Context, only_if_changed: bool) -> tuple[Calibration, StoredCalibration]:
    with context.database.read() as connection:
        policy = Policy(connection, context)
        occasion, before = _occasion(connection, policy), policy.stored_calibration
        models = {part: policy.field_model(part) for part in (None, *policy.parts_with_bundles)}
    fleet = list(histories(context, devices.field_devices(None), with_snapshots=True))
    lives = lives_at(as_of_time(context, fleet, policy.moment), policy.moment)
    digest = _digest(lives)
    if only_if_changed and before and before.occasion.endswith(digest):
        calibration, stored = policy.calibration, before._replace(occasion=occasion + digest)
    else:
        calibration = calibration_from(context, lives, lambda part: models.get(part, models[None]))
        body = msgspec.json.encode(calibration).decode() if calibration.failures or calibration.module_years else "{}"
        stored = StoredCalibration(policy.field_bundles, occasion + digest, body, policy.moment)
    save(context, fleet)
    return calibration, stored
