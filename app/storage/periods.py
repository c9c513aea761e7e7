"""Queries on what happened in a period."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from app.schemas.alerts import Severity
from app.storage.modules import FIRST
from app.storage.tables import READING_STANDS, devices, diagnoses, events, modules, readings, repairs

Span = tuple[int, int]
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


def counter_steps(
    connection: sa.Connection, ids: Sequence[str], span: Span, longest: int
) -> dict[str, tuple[int, bool]]:
    """By how much each counter rose in the period, and whether it ever fell or leapt, which makes that sum wrong."""
    counted = (
        readings.c.voided_at.is_(None),
        readings.c.surge_count >= 0,
        readings.c.placed_at <= span[1],
        READING_STANDS,
    )
    order = (readings.c.placed_at, readings.c.surge_count)
    step = readings.c.surge_count - sa.func.lag(readings.c.surge_count).over(
        partition_by=readings.c.device_id, order_by=order
    )
    is_dated = readings.c.time_trusted | ~readings.c.imported
    steps = (
        sa.select(
            readings.c.device_id, step.label("step"), ((readings.c.placed_at >= span[0]) & is_dated).label("counts")
        )
        .where(readings.c.device_id.in_(ids), *counted)
        .subquery()
    )
    risen = sa.func.sum(sa.case((steps.c.counts, steps.c.step), else_=0))
    is_odd = sa.func.max(sa.case((steps.c.step.between(0, longest) | steps.c.step.is_(None), 0), else_=1))
    query = sa.select(steps.c.device_id, risen, is_odd).group_by(steps.c.device_id)
    return {key: (int(total or 0), bool(odd)) for key, total, odd in connection.execute(query)}


def severities_reached(connection: sa.Connection) -> dict[tuple[str, Severity], int]:
    """When each alert first had each severity."""
    query = sa.select(events.c.after, events.c.at).where(events.c.kind.in_(["alert.opened", "alert.worsened"]))
    return {
        (told["alert"], told["severity"]): at for told, at in connection.execute(query.order_by(events.c.at.desc()))
    }
