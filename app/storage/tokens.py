"""Queries on tokens and dashboard sign-ins. Only digests of their secrets are stored."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from app.storage.tables import sign_ins, tokens

_VALID = sa.select(tokens.c.id, tokens.c.name, tokens.c.role, tokens.c.device_prefix).where(
    tokens.c.revoked_at.is_(None)
)


def add(connection: sa.Connection, **values: Any) -> None:
    connection.execute(tokens.insert().values(values))


def every(connection: sa.Connection) -> Sequence[Any]:
    return connection.execute(sa.select(tokens).order_by(tokens.c.created_at)).all()


def revoke(connection: sa.Connection, token_id: str, now: int) -> None:
    connection.execute(tokens.update().filter_by(id=token_id, revoked_at=None).values(revoked_at=now))


def by_digest(connection: sa.Connection, digest: str) -> Any:
    return connection.execute(_VALID.where(tokens.c.digest == digest)).first()


def by_sign_in(connection: sa.Connection, digest: str, now: int) -> Any:
    query = _VALID.join(sign_ins, sign_ins.c.token_id == tokens.c.id)
    return connection.execute(query.where(sign_ins.c.digest == digest, sign_ins.c.expires_at > now)).first()


def add_sign_in(connection: sa.Connection, digest: str, token_id: str, now: int, expires_at: int) -> None:
    connection.execute(sign_ins.delete().where(sign_ins.c.expires_at <= now))
    connection.execute(sign_ins.insert().values(digest=digest, token_id=token_id, expires_at=expires_at))


def remove_sign_in(connection: sa.Connection, digest: str) -> None:
    connection.execute(sign_ins.delete().filter_by(digest=digest))
