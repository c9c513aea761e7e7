"""Queries on what happened in a period."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from app.schemas.alerts import Severity
from app.storage.modules import FIRST
from app.storage.tables import devices, diagnoses, events, modules, repairs

_PLACE = [devices.c[name] for name in ("id", "kind", "site", "cabinet", "slot", "part_number")]


def places(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> dict[str, Any]:
    return {row.id: row for row in connection.execute(sa.select(*_PLACE, devices.c.retired_at).where(condition))}


def replaced_since(time: int) -> sa.ColumnElement[bool]:
    is_replacement = (modules.c.id != FIRST) & modules.c.undone_at.is_(None)
    return sa.exists().where(modules.c.device_id == devices.c.id, is_replacement, modules.c.installed_at >= time)


def may_have_failed_since(time: int) -> sa.ColumnElement[bool]:
    return devices.c.status.in_(["failed", "replace"]) | replaced_since(time)


def repairs_of(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> Sequence[Any]:
    query = sa.select(repairs.c.device_id, repairs.c.done_at).join(devices, devices.c.id == repairs.c.device_id)
    return connection.execute(query.where(condition, repairs.c.undone_at.is_(None)).order_by(repairs.c.done_at)).all()


def faults_of(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> Sequence[Any]:
    query = sa.select(diagnoses.c.device_id, diagnoses.c.placed_at).join(devices, devices.c.id == diagnoses.c.device_id)
    is_fault = (diagnoses.c.status == "failed") & diagnoses.c.voided_at.is_(None)
    return connection.execute(query.where(condition, is_fault).order_by(diagnoses.c.placed_at)).all()


def severities_reached(connection: sa.Connection) -> dict[tuple[str, Severity], int]:
    """When each alert first had each severity."""
    query = sa.select(events.c.after, events.c.at).where(events.c.kind.in_(["alert.opened", "alert.worsened"]))
    return {
        (told["alert"], told["severity"]): at for told, at in connection.execute(query.order_by(events.c.at.desc()))
    }
