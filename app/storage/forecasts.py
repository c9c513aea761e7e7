"""Queries on kept forecasts, and on what the fleet's outcomes have taught."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from app.storage.database import chunks, upsert
from app.storage.tables import forecasts, lessons
from app.times import DAY
from app.varistor.track_record import Told


class StoredLessons(NamedTuple):
    bundles: str
    occasion: str
    body: str
    learnt_at: int


_LESSONS = sa.select(*(lessons.c[name] for name in StoredLessons._fields))


def keep(connection: sa.Connection, told: Sequence[tuple[str, Told]]) -> None:
    upsert(
        connection, forecasts, [{"device_id": key, "day": each.made_at // DAY, **each._asdict()} for key, each in told]
    )


def of_devices(connection: sa.Connection, ids: Sequence[str]) -> dict[str, list[Told]]:
    """Oldest first."""
    query = sa.select(forecasts.c.device_id, *(forecasts.c[name] for name in Told._fields)).order_by(forecasts.c.day)
    found = defaultdict(list)
    for some in chunks(ids):
        for key, *values in connection.execute(query.where(forecasts.c.device_id.in_(some))):
            found[key].append(Told(*values))
    return found


def get_lessons(connection: sa.Connection) -> StoredLessons | None:
    row = connection.execute(_LESSONS).first()
    return StoredLessons(*row) if row else None


def save_lessons(connection: sa.Connection, stored: StoredLessons) -> None:
    upsert(connection, lessons, [{"id": "fleet", **stored._asdict()}])
