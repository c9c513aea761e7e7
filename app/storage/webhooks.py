"""Queries on webhooks."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from app.storage.tables import webhooks


def add(connection: sa.Connection, **values: Any) -> None:
    connection.execute(webhooks.insert().values(values))


def every(connection: sa.Connection) -> Sequence[Any]:
    return connection.execute(sa.select(webhooks).order_by(webhooks.c.created_at)).all()


def change(connection: sa.Connection, webhook_id: str, **values: Any) -> bool:
    return connection.execute(webhooks.update().filter_by(id=webhook_id).values(values)).rowcount > 0


def remove(connection: sa.Connection, webhook_id: str) -> bool:
    return connection.execute(webhooks.delete().filter_by(id=webhook_id)).rowcount > 0
