"""Queries on the outbox."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from app.storage.database import chunks
from app.storage.tables import deliveries
from app.times import CLOCK_SLACK, now


def enqueue(connection: sa.Connection, rows: list[dict[str, Any]]) -> None:
    if rows:
        connection.execute(deliveries.insert(), rows)


def _is_due(now: int) -> sa.ColumnElement[bool]:
    """A wait that is dated ahead was set by a fast clock, and has expired."""
    waiting = deliveries.c.next_attempt_at
    return (waiting <= now) | ((waiting > now) & (deliveries.c.scheduled_at > now + CLOCK_SLACK))


def receivers_with_due(connection: sa.Connection, now: int) -> set[str]:
    return set(connection.scalars(sa.select(deliveries.c.receiver_id).distinct().where(_is_due(now))))


def due(connection: sa.Connection, receiver_id: str, now: int, limit: int) -> Sequence[Any]:
    query = sa.select(deliveries).where(deliveries.c.receiver_id == receiver_id, _is_due(now))
    return connection.execute(query.order_by(deliveries.c.next_attempt_at, deliveries.c.id).limit(limit)).all()


def claim(connection: sa.Connection, delivery: Any, until: int) -> bool:
    """Count the attempt before it is made, so that of two senders only one gets it and a crash only delays it."""
    this = deliveries.update().filter_by(id=delivery.id, attempts=delivery.attempts)
    values = {"attempts": delivery.attempts + 1, "next_attempt_at": until, "scheduled_at": now()}
    return connection.execute(this.values(values)).rowcount > 0


def record(connection: sa.Connection, ids: Sequence[str], is_attempt: bool = False, **values: Any) -> None:
    values |= {"attempts": deliveries.c.attempts + 1} if is_attempt else {}
    values |= {"scheduled_at": now()} if "next_attempt_at" in values else {}
    for some in chunks(ids):
        connection.execute(deliveries.update().where(deliveries.c.id.in_(some)).values(values))


def newest(
    connection: sa.Connection, receiver_id: str, span: tuple[int, int], before: Sequence[Any] | None, limit: int
) -> Sequence[Any]:
    order = (deliveries.c.created_at, deliveries.c.id)
    query = sa.select(deliveries).filter_by(receiver_id=receiver_id).where(deliveries.c.created_at.between(*span))
    query = query.where(sa.tuple_(*order) < tuple(before) if before else sa.true())
    return connection.execute(query.order_by(*map(sa.desc, order)).limit(limit)).all()


def payloads_of_type(connection: sa.Connection, receiver_id: str, kind: str) -> Sequence[str]:
    """Of those that are kept, whether sent or not."""
    query = sa.select(deliveries.c.payload).filter_by(receiver_id=receiver_id)
    return connection.scalars(query.where(deliveries.c.payload.startswith(f'{{"type":"{kind}"'))).all()


def oldest_waiting(connection: sa.Connection) -> int | None:
    query = sa.select(sa.func.min(deliveries.c.created_at)).where(deliveries.c.next_attempt_at.is_not(None))
    oldest: int | None = connection.scalar(query)
    return oldest


def give_up(connection: sa.Connection, receiver_id: str) -> None:
    connection.execute(deliveries.update().filter_by(receiver_id=receiver_id).values(next_attempt_at=None))


def remove_of(connection: sa.Connection, receiver_id: str) -> None:
    connection.execute(deliveries.delete().filter_by(receiver_id=receiver_id))


def prune(connection: sa.Connection, before: int, limit: int) -> int:
    old = sa.select(deliveries.c.id).where(deliveries.c.created_at < before).limit(limit)
    return connection.execute(deliveries.delete().where(deliveries.c.id.in_(old))).rowcount
