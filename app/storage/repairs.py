"""Queries on an inverter's repairs. One that was undone stays in the table, and counts for nothing."""

from dataclasses import dataclass, fields

import sqlalchemy as sa

from app.storage.database import upsert
from app.storage.tables import repairs


@dataclass
class Repair:
    device_id: str
    id: str
    done_at: int
    recorded_at: int
    recorded_by: str
    retry_key: str | None = None
    note: str | None = None
    undone_at: int | None = None
    undone_by: str | None = None


_SELECT = sa.select(*(repairs.c[field.name] for field in fields(Repair)))


def of_device(connection: sa.Connection, device_id: str) -> list[Repair]:
    """Oldest first."""
    query = _SELECT.filter_by(device_id=device_id, undone_at=None).order_by(repairs.c.done_at, repairs.c.id)
    return [Repair(*row) for row in connection.execute(query)]


def last(connection: sa.Connection, device_id: str) -> Repair | None:
    return next(reversed(of_device(connection, device_id)), None)


def get(connection: sa.Connection, device_id: str, repair_id: str) -> Repair | None:
    row = connection.execute(_SELECT.filter_by(device_id=device_id, id=repair_id)).first()
    return Repair(*row) if row else None


def save(connection: sa.Connection, repair: Repair) -> None:
    upsert(connection, repairs, [vars(repair)])
