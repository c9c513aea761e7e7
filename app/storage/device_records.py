"""All the rows that belong to a device, across the tables: moved, merged or removed together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from app.storage import tables
from app.storage.database import chunks
from app.storage.modules import FIRST

_OWNED = [table for table in tables.metadata.sorted_tables if "device_id" in table.c]
_OWNED.remove(tables.events)  # a removed device's events stay


@dataclass(frozen=True)
class Merge:
    """What went from a device into another, so that it can go back."""

    id: str
    source_id: str
    reading_offset: int  # added to the ids of its readings
    last_reading_id: int
    ids: dict[str, list[str]]  # by table
    filled: dict[str, Any]  # the fields that the target lacked
    last_seen: list[int | None]  # the target's, before and after

    @property
    def hidden_id(self) -> str:
        return f"~{self.id}"


def with_history(connection: sa.Connection, ids: Sequence[str]) -> set[str]:
    """Those that have a reading or a capture, voided or not, or work that stands."""
    conditions = {
        tables.readings: sa.true(),
        tables.diagnoses: sa.true(),
        tables.merges: sa.true(),
        tables.repairs: tables.repairs.c.undone_at.is_(None),
        tables.modules: tables.modules.c.undone_at.is_(None) & (tables.modules.c.id != FIRST),
    }
    has_any = sa.or_(
        *(sa.exists().where(table.c.device_id == tables.devices.c.id, each) for table, each in conditions.items())
    )
    query = sa.select(tables.devices.c.id).where(has_any)
    return {key for some in chunks(ids) for key in connection.scalars(query.where(tables.devices.c.id.in_(some)))}


def remove(connection: sa.Connection, ids: Sequence[str]) -> None:
    for some in chunks(ids):
        for table in _OWNED:
            connection.execute(table.delete().where(table.c.device_id.in_(some)))
        for table in (tables.unknown_devices, tables.devices):
            connection.execute(table.delete().where(table.c.id.in_(some)))


def remove_modules(connection: sa.Connection, device_id: str) -> None:
    connection.execute(tables.modules.delete().filter_by(device_id=device_id))


def rename(connection: sa.Connection, old: str, new: str) -> None:
    for table in (*_OWNED, tables.events):
        _move(connection, table, old, new, sa.true())
    connection.execute(tables.unknown_devices.delete().filter_by(id=old))
    connection.execute(tables.devices.update().filter_by(id=old).values(id=new))


def ids_in(connection: sa.Connection, table_name: str, device_id: str) -> list[str]:
    table = tables.metadata.tables[table_name]
    return list(connection.scalars(sa.select(table.c.id).filter_by(device_id=device_id)))


def move_by_ids(connection: sa.Connection, ids: dict[str, list[str]], source: str, target: str) -> None:
    for name, keys in ids.items():
        table = tables.metadata.tables[name]
        for some in chunks(keys):
            _move(connection, table, source, target, table.c.id.in_(some))


def move_readings(connection: sa.Connection, ids: Sequence[int], source: str, target: str, offset: int) -> None:
    for table, key in ((tables.readings, "id"), (tables.sweeps, "reading_id")):
        for some in chunks(ids):
            _move(connection, table, source, target, table.c[key].in_(some), **{key: table.c[key] + offset})


def _move(
    connection: sa.Connection, table: sa.Table, source: str, target: str, which: sa.ColumnElement[bool], **more: Any
) -> None:
    if table is tables.events:
        more["scope"] = target
    connection.execute(table.update().where(table.c.device_id == source, which).values(device_id=target, **more))


def merges_into(connection: sa.Connection, device_id: str) -> list[Merge]:
    query = sa.select(tables.merges.c.moved).filter_by(device_id=device_id).order_by(tables.merges.c.id)
    return [Merge(**moved) for moved in connection.scalars(query)]


def add_merge(connection: sa.Connection, device_id: str, merge: Merge) -> None:
    connection.execute(tables.merges.insert().values(device_id=device_id, id=merge.id, moved=vars(merge)))


def forget_merge(connection: sa.Connection, device_id: str, merge: Merge) -> None:
    connection.execute(tables.merges.delete().filter_by(device_id=device_id, id=merge.id))
