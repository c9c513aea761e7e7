"""Queries for storms. Storms themselves are not stored."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from app.findings import Status
from app.storage.database import chunks
from app.storage.tables import devices

Stamp = tuple[Any, ...]
_STAMP = ("site", "created_at", "revision", "last_reading_id", "reposts", "module", "module_since")


class Place(NamedTuple):
    """The columns of a device that a storm's view needs."""

    id: str
    cabinet: str | None
    slot: str | None
    limits: str | None
    status: Status
    tested_at: int | None
    retired_at: int | None


def stamps(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> dict[str, Stamp]:
    """For each varistor that has readings, its site and then the columns that change when its hits may."""
    query = sa.select(devices.c.id, *(devices.c[name] for name in _STAMP))
    query = query.where(condition, devices.c.kind == "varistor", devices.c.last_reading_id > 0)
    return {row[0]: row[1:] for row in connection.execute(query).all()}


def at_sites(sites: Collection[str | None]) -> sa.ColumnElement[bool]:
    return sa.func.coalesce(devices.c.site, "").in_([site or "" for site in sites])


def places(connection: sa.Connection, ids: Sequence[str]) -> dict[str, Place]:
    query = sa.select(*(devices.c[name] for name in Place._fields))
    found = (connection.execute(query.where(devices.c.id.in_(some))).all() for some in chunks(ids))
    return {row[0]: Place._make(row) for rows in found for row in rows}
