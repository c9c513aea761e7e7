"""Queries on webhooks and the deliveries that wait for them."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from app.storage.tables import deliveries, webhooks


def add(connection: sa.Connection, **values: Any) -> None:
    connection.execute(webhooks.insert().values(values))


def every(connection: sa.Connection) -> Sequence[Any]:
    return connection.execute(sa.select(webhooks).order_by(webhooks.c.created_at)).all()


def remove(connection: sa.Connection, webhook_id: str) -> bool:
    connection.execute(deliveries.delete().filter_by(webhook_id=webhook_id))
    return connection.execute(webhooks.delete().filter_by(id=webhook_id)).rowcount > 0


def enqueue(connection: sa.Connection, rows: list[dict[str, Any]]) -> None:
    if rows:
        connection.execute(deliveries.insert(), rows)


def due(connection: sa.Connection, webhook_id: str, now: int, limit: int) -> Sequence[Any]:
    query = sa.select(deliveries).where(deliveries.c.webhook_id == webhook_id, deliveries.c.next_attempt_at <= now)
    return connection.execute(query.order_by(deliveries.c.next_attempt_at, deliveries.c.id).limit(limit)).all()


def claim(connection: sa.Connection, delivery: Any, retry_at: int | None) -> bool:
    """Count the attempt before it is made, so that of two senders only one gets it and a crash only delays it."""
    this = deliveries.update().filter_by(id=delivery.id, attempts=delivery.attempts)
    return connection.execute(this.values(attempts=delivery.attempts + 1, next_attempt_at=retry_at)).rowcount > 0


def record(connection: sa.Connection, delivery_id: str, **values: Any) -> None:
    connection.execute(deliveries.update().filter_by(id=delivery_id).values(values))


def latest_deliveries(
    connection: sa.Connection, webhook_id: str, before: Sequence[Any] | None, limit: int
) -> Sequence[Any]:
    order = (deliveries.c.created_at, deliveries.c.id)
    query = (
        sa.select(deliveries)
        .filter_by(webhook_id=webhook_id)
        .where(sa.tuple_(*order) < tuple(before) if before else sa.true())
    )
    return connection.execute(query.order_by(*map(sa.desc, order)).limit(limit)).all()
