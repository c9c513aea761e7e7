"""Queries on alerts. Whoever changes one holds its device's lock."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import sqlalchemy as sa

from app.schemas.alerts import AlertState, Cause, Severity
from app.storage.database import chunks
from app.storage.devices import within
from app.storage.tables import alerts, devices


@dataclass(slots=True)
class Alert:
    device_id: str
    id: str
    cause: Cause
    severity: Severity
    message: str
    opened_at: int
    raised_at: int
    model: dict[str, str] | None = None
    switches: str = ""
    calm_count: int = 0
    acknowledged_at: int | None = None
    acknowledged_by: str | None = None
    shelved_at: int | None = None
    shelved_by: str | None = None
    shelved_until: int | None = None
    note: str | None = None
    closed_at: int | None = None
    closed_because: str | None = None


Place = tuple[str | None, str | None, str | None]
_COLUMNS = [field.name for field in fields(Alert)]
_SELECT = sa.select(*(alerts.c[name] for name in _COLUMNS))
_WEIGHTS = {"failed": 2 * 10**17, "replace": 10**17, "silent": 0}  # far above any time
_IS_OPEN = alerts.c.closed_at.is_(None)
_SEVERITY_WEIGHT = sa.case(_WEIGHTS, value=sa.case((_IS_OPEN, alerts.c.severity)), else_=0)
_OPEN_OF = _SELECT.where(_IS_OPEN, alerts.c.device_id.in_(sa.bindparam("ids", expanding=True)))
_UPDATE = alerts.update().where(alerts.c.device_id == sa.bindparam("device"), alerts.c.id == sa.bindparam("key"))


def open_of(connection: sa.Connection, ids: Sequence[str]) -> dict[tuple[str, Cause], Alert]:
    found = (Alert(*row) for some in chunks(ids) for row in connection.execute(_OPEN_OF, {"ids": some}).all())
    return {(alert.device_id, alert.cause): alert for alert in found}


def get(connection: sa.Connection, alert_id: str) -> Alert | None:
    row = connection.execute(_SELECT.where(alerts.c.id == alert_id)).first()
    return Alert(*row) if row else None


def save(connection: sa.Connection, changed: Sequence[Alert], new: Sequence[Alert] = ()) -> None:
    if changed:
        rows = [{"device": alert.device_id, "key": alert.id} | _values(alert, _COLUMNS[2:]) for alert in changed]
        connection.execute(_UPDATE, rows)
    if new:
        connection.execute(alerts.insert(), [_values(alert, _COLUMNS) for alert in new])


def _values(alert: Alert, names: list[str]) -> dict[str, Any]:
    return {name: getattr(alert, name) for name in names}


def urgency(alert: Alert) -> int:
    """The key of `most_urgent`: open alerts by severity, then all by time."""
    return alert.raised_at + (_WEIGHTS[alert.severity] if alert.closed_at is None else 0)


def matching(state: AlertState, prefix: str | None, device_id: str | None, now: int) -> sa.ColumnElement[bool]:
    shelved = sa.func.coalesce(alerts.c.shelved_until, 0) > now
    states = {"open": _IS_OPEN & ~shelved, "shelved": _IS_OPEN & shelved, "closed": ~_IS_OPEN, "all": sa.true()}
    return sa.and_(
        states[state], within(alerts.c.device_id, prefix), alerts.c.device_id == device_id if device_id else sa.true()
    )


def most_urgent(
    connection: sa.Connection, condition: sa.ColumnElement[bool], before: Sequence[Any] | None, limit: int
) -> list[tuple[Alert, Place]]:
    order = (alerts.c.raised_at + _SEVERITY_WEIGHT, alerts.c.id)
    query = _SELECT.add_columns(devices.c.site, devices.c.cabinet, devices.c.slot).join(
        devices, devices.c.id == alerts.c.device_id
    )
    query = query.where(condition, sa.tuple_(*order) < tuple(before) if before else sa.true())
    rows = connection.execute(query.order_by(*map(sa.desc, order)).limit(limit))
    return [(Alert(*row[:-3]), (row.site, row.cabinet, row.slot)) for row in rows]


def at_site(site: str | None) -> sa.ColumnElement[bool]:
    return devices.c.site == site if site else sa.true()


def count(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> int:
    return connection.scalar(sa.select(sa.func.count()).select_from(alerts).where(condition)) or 0


def device_has_open(cause: Cause) -> sa.ColumnElement[bool]:
    return sa.exists().where(alerts.c.device_id == devices.c.id, alerts.c.cause == cause, _IS_OPEN)
