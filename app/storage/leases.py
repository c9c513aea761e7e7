"""A lease lets one of many processes do a job, and another take over when that one is gone."""

import sqlalchemy as sa

from app.storage.database import upsertable
from app.storage.tables import leases


def acquire(connection: sa.Connection, name: str, holder: str, now: int, expires_at: int) -> bool:
    """Take or renew the lease, unless another holds it."""
    values = {"holder": holder, "expires_at": expires_at}
    free = (leases.c.holder == holder) | (leases.c.expires_at <= now)
    statement = upsertable(connection, leases).values(name=name, **values)
    statement = statement.on_conflict_do_update(index_elements=["name"], set_=values, where=free)
    return connection.execute(statement.returning(leases.c.name)).first() is not None


def release(connection: sa.Connection, name: str, holder: str) -> None:
    connection.execute(leases.delete().filter_by(name=name, holder=holder))
