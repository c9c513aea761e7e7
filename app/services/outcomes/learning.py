"""Refit the factors on the field model to the fleet's outcomes."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import asdict

import orjson
import sqlalchemy as sa

from app.services.context import Context
from app.services.offload import LEARNING, offload_if_large
from app.services.varistors.policy import Policy
from app.services.varistors.records import logs_until, module_records
from app.storage import devices, forecasts, imports
from app.storage.forecasts import StoredCalibration
from app.times import DAY
from app.varistor.calibration import Calibration, fit_calibration
from app.varistor.field import FieldModel, spells_of
from app.varistor.field_features import YEAR
from app.varistor.outcomes import Life, ModuleRecord, life_of


def calibration_until(
    context: Context, time: int, logs: dict[str | None, int], model_for: Callable[[str | None], FieldModel]
) -> Calibration:
    """From what was known at that time, of which `logs` are the `logs_until`."""

    def lives() -> Iterator[list[tuple[ModuleRecord, Life]]]:
        for records in module_records(context, devices.known_to(None)):
            yield [(known, life_of(known, time, logs)) for record in records if (known := record.until(time))]

    ends = (life.ended_at for some in lives() for record, life in some if life.failed or record.removed_at)
    first_outcome = min(ends, default=None)
    if first_outcome is None:
        return Calibration()
    spells = []
    for some in lives():
        by_part = defaultdict(list)
        for each in some:
            by_part[each[0].groups.part_number].append(each)
        # Long years without any outcome are rather a history of survivors than of a fleet that never failed.
        for part_number, own in by_part.items():
            spells += spells_of(own, model_for(part_number), first_outcome - YEAR * DAY)
    return fit_calibration(spells)


def _occasion(connection: sa.Connection, policy: Policy) -> str:
    return f"{policy.moment // DAY}/{imports.last_change(connection)}"


def learn_now(context: Context) -> Calibration:
    calibration, stored = offload_if_large(context, None, _learn, pool=LEARNING)
    with context.database.write() as connection:
        forecasts.save_calibration(connection, stored)
    return calibration


def _learn(context: Context) -> tuple[Calibration, StoredCalibration]:
    with context.database.read() as connection:
        policy = Policy(connection, context)
        occasion = _occasion(connection, policy)
        models = {part: policy.field_model(part) for part in (None, *policy.parts_with_bundles)}
    logs = logs_until(context, policy.moment)
    calibration = calibration_until(context, policy.moment, logs, lambda part: models.get(part, models[None]))
    body = orjson.dumps(asdict(calibration)).decode() if calibration.failures else "{}"
    return calibration, StoredCalibration(policy.field_bundles, occasion, body, policy.moment)


def learn_if_due(context: Context) -> None:
    """Each day, after an import or its undoing, and for another field bundle."""
    with context.database.read() as connection:
        policy = Policy(connection, context)
        stored, wanted = policy.stored_calibration, (policy.field_bundles, _occasion(connection, policy))
    if stored is None or (stored.bundles, stored.occasion) != wanted:
        learn_now(context)
