"""Queries on the stored outcomes of varistors' modules."""

from collections import defaultdict
from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple

import sqlalchemy as sa

from app.storage.database import upsert
from app.storage.readings import StoredReading
from app.storage.tables import devices, outcomes, readings
from app.varistor.reading import Reading


class Varistor(NamedTuple):
    """The columns of a device that its modules' outcomes depend on. Its whole row is too wide to read for a fleet."""

    id: str
    site: str | None
    limits: str | None
    created_at: int
    retired_at: int | None
    last_seen_at: int | None
    revision: int
    last_reading_id: int


class OutcomeRow(NamedTuple):
    device_id: str
    policy_id: str
    revision: int
    reading_id: int
    basis: bytes
    body: bytes
    snapshots: bytes | None = None  # loaded only on request


_IS_VARISTOR = devices.c.kind == "varistor"
_IDS = sa.bindparam("ids", expanding=True)
_ADDED = (
    sa.select(*(readings.c[name] for name in (*Reading._fields, "device_id", "id", "placed_at", "imported")))
    .join(outcomes, (outcomes.c.device_id == readings.c.device_id) & (readings.c.id > outcomes.c.reading_id))
    .where(outcomes.c.device_id.in_(_IDS), readings.c.voided_at.is_(None))
)


def varistors(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> list[Varistor]:
    """In the order of their ids."""
    query = sa.select(*(devices.c[name] for name in Varistor._fields)).where(condition, _IS_VARISTOR)
    return sorted(map(Varistor._make, connection.execute(query).all()), key=itemgetter(0))


def of_devices(connection: sa.Connection, ids: Sequence[str], with_snapshots: bool) -> dict[str, OutcomeRow]:
    names = OutcomeRow._fields if with_snapshots else OutcomeRow._fields[:-1]
    query = sa.select(*(outcomes.c[name] for name in names)).where(outcomes.c.device_id.in_(_IDS))
    return {row[0]: OutcomeRow(*row) for row in connection.execute(query, {"ids": ids}).all()}


def readings_added(connection: sa.Connection, ids: Sequence[str]) -> dict[str, list[StoredReading]]:
    """Find the valid readings that came after each device's row was derived, in no order."""
    found = defaultdict(list)
    for *values, key, reading_id, placed_at, imported in connection.execute(_ADDED, {"ids": ids}).all() if ids else ():
        found[key].append(StoredReading(Reading._make(values), key, reading_id, placed_at, imported=imported))
    return found


def outdated_ids(connection: sa.Connection, policy_id: str) -> list[str]:
    """Find the varistors that have no row, or one from before a reading, a correction or a change of policy."""
    is_current = sa.exists().where(
        outcomes.c.device_id == devices.c.id,
        outcomes.c.policy_id == policy_id,
        outcomes.c.revision == devices.c.revision,
        outcomes.c.reading_id == devices.c.last_reading_id,
    )
    query = sa.select(devices.c.id).where(_IS_VARISTOR, devices.c.merged_into.is_(None), ~is_current)
    return sorted(connection.scalars(query))


def save(connection: sa.Connection, rows: Sequence[OutcomeRow]) -> None:
    upsert(connection, outcomes, [row._asdict() for row in rows])
