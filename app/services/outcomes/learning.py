"""Refit the factors on the field model to the fleet's outcomes."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import asdict

import orjson
import sqlalchemy as sa

from app.services.context import Context
from app.services.varistors.records import logs_until, module_records
from app.services.varistors.standards import Standards
from app.services.weighing import LEARNING, weighed
from app.storage import devices, forecasts, imports
from app.storage.forecasts import StoredLessons
from app.times import DAY
from app.varistor.field import FieldModel, spells_of
from app.varistor.field_features import YEAR
from app.varistor.learning import Lessons, learn
from app.varistor.outcomes import Life, ModuleRecord, life_of


def lessons_until(
    context: Context, time: int, logs: dict[str | None, int], model_for: Callable[[str | None], FieldModel]
) -> Lessons:
    """From what was known at that time, of which `logs` are the `logs_until`."""

    def lives() -> Iterator[list[tuple[ModuleRecord, Life]]]:
        for records in module_records(context, devices.known_to(None)):
            yield [(known, life_of(known, time, logs)) for record in records if (known := record.until(time))]

    ends = (life.ended_at for some in lives() for record, life in some if life.failed or record.removed_at)
    first_outcome = min(ends, default=None)
    if first_outcome is None:
        return Lessons()
    spells = []
    for some in lives():
        by_part = defaultdict(list)
        for each in some:
            by_part[each[0].groups.part_number].append(each)
        # Long years without any outcome are rather a history of survivors than of a fleet that never failed.
        for part_number, own in by_part.items():
            spells += spells_of(own, model_for(part_number), first_outcome - YEAR * DAY)
    return learn(spells)


def _occasion(connection: sa.Connection, standards: Standards) -> str:
    return f"{standards.moment // DAY}/{imports.last_change(connection)}"


def learn_now(context: Context) -> Lessons:
    lessons, stored = weighed(context, None, _learn, lane=LEARNING)
    with context.database.write() as connection:
        forecasts.save_lessons(connection, stored)
    return lessons


def _learn(context: Context) -> tuple[Lessons, StoredLessons]:
    with context.database.read() as connection:
        standards = Standards(connection, context)
        occasion = _occasion(connection, standards)
        models = {part: standards.field_model(part) for part in (None, *standards.parts_with_bundles)}
    logs = logs_until(context, standards.moment)
    lessons = lessons_until(context, standards.moment, logs, lambda part: models.get(part, models[None]))
    body = orjson.dumps(asdict(lessons)).decode() if lessons.failures else "{}"
    return lessons, StoredLessons(standards.field_bundles, occasion, body, standards.moment)


def learn_if_due(context: Context) -> None:
    """Each day, after an import or its undoing, and for another field bundle."""
    with context.database.read() as connection:
        standards = Standards(connection, context)
        stored, wanted = standards.stored_lessons, (standards.field_bundles, _occasion(connection, standards))
    if stored is None or (stored.bundles, stored.occasion) != wanted:
        learn_now(context)
