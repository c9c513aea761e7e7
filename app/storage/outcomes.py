"""Queries on the stored outcomes of varistors' modules."""

from collections import defaultdict
from collections.abc import Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import sqlalchemy as sa

from app.storage.database import upsert
from app.storage.readings import StoredReading
from app.storage.tables import NOT_HIDDEN, devices, outcomes, readings
from app.varistor.reading import Reading


class Varistor(NamedTuple):
    """The columns of a device that its modules' outcomes depend on. Its whole row is too wide to read for a fleet."""

    id: str
    site: str | None
    limits: str | None
    created_at: int
    retired_at: int | None
    history_complete: bool
    reposts: int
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
_IDS: sa.BindParameter[Any] = sa.bindparam("ids", expanding=True)
_VALID = sa.select(
    *(readings.c[name] for name in (*Reading._fields, "device_id", "id", "placed_at", "imported"))
).where(readings.c.device_id.in_(_IDS), readings.c.voided_at.is_(None), NOT_HIDDEN)
_ADDED = _VALID.join(outcomes, (outcomes.c.device_id == readings.c.device_id) & (readings.c.id > outcomes.c.reading_id))
_KNOWN_AT = sa.case(  # as `Reading.known_at`
    (readings.c.time_trusted & (readings.c.measured_at < readings.c.received_at), readings.c.measured_at),
    else_=readings.c.received_at,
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
    return _readings(connection, _ADDED, ids)


def readings_between(
    connection: sa.Connection, ids: Sequence[str], first: int, last: int
) -> dict[str, list[StoredReading]]:
    """Find the valid readings whose `known_at` lies between two times, in no order."""
    return _readings(connection, _VALID.where(_KNOWN_AT.between(first, last)), ids)


def _readings(connection: sa.Connection, query: sa.Select[Any], ids: Sequence[str]) -> dict[str, list[StoredReading]]:
    found = defaultdict(list)
    width = len(Reading._fields)
    for row in connection.execute(query, {"ids": ids}).all() if ids else ():
        key, reading_id, placed_at, imported = row[width:]
        found[key].append(StoredReading(Reading._make(row[:width]), key, reading_id, placed_at, imported=imported))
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
