"""Queries on tokens and dashboard sign-ins. Only digests of their secrets are stored."""

from dataclasses import dataclass, fields

import sqlalchemy as sa

from app.schemas.tokens import Role
from app.storage.tables import sign_ins, tokens


@dataclass(frozen=True)
class Token:
    id: str
    digest: str
    name: str
    role: Role
    device_prefix: str | None
    created_at: int
    revoked_at: int | None
    expires_at: int | None


_SELECT = sa.select(*(tokens.c[field.name] for field in fields(Token)))
_UNREVOKED = _SELECT.where(tokens.c.revoked_at.is_(None))


def add(connection: sa.Connection, token: Token) -> None:
    connection.execute(tokens.insert().values(vars(token)))


def every(connection: sa.Connection) -> list[Token]:
    return [Token(*row) for row in connection.execute(_SELECT.order_by(tokens.c.created_at, tokens.c.id))]


def revoke(connection: sa.Connection, token_id: str, now: int) -> None:
    connection.execute(tokens.update().filter_by(id=token_id, revoked_at=None).values(revoked_at=now))


def by_digest(connection: sa.Connection, digest: str) -> Token | None:
    row = connection.execute(_UNREVOKED.where(tokens.c.digest == digest)).first()
    return Token(*row) if row else None


def by_sign_in(connection: sa.Connection, digest: str, now: int) -> Token | None:
    query = _UNREVOKED.join(sign_ins, sign_ins.c.token_id == tokens.c.id)
    row = connection.execute(query.where(sign_ins.c.digest == digest, sign_ins.c.expires_at > now)).first()
    return Token(*row) if row else None


def add_sign_in(connection: sa.Connection, digest: str, token_id: str, now: int, expires_at: int) -> None:
    connection.execute(sign_ins.delete().where(sign_ins.c.expires_at <= now))
    connection.execute(sign_ins.insert().values(digest=digest, token_id=token_id, expires_at=expires_at))


def remove_sign_in(connection: sa.Connection, digest: str) -> None:
    connection.execute(sign_ins.delete().filter_by(digest=digest))
