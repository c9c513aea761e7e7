"""Tokens as they are listed, without their secrets. This needs the database alone, so it is quick to load."""

from app.schemas.tokens import TokenView
from app.storage import tokens
from app.storage.database import Database
from app.storage.tokens import Token
from app.times import iso, iso_or_none, now


def token_views(database: Database) -> list[TokenView]:
    with database.read() as connection:
        return list(map(token_view, tokens.every(connection)))


def token_view(row: Token) -> TokenView:
    return {
        "id": row.id,
        "name": row.name,
        "role": row.role,
        "devices": row.device_prefix,
        "state": "revoked" if row.revoked_at else "expired" if has_expired(row) else "valid",
        "created_at": iso(row.created_at),
        "expires_at": iso_or_none(row.expires_at),
        "revoked_at": iso_or_none(row.revoked_at),
    }


def has_expired(row: Token) -> bool:
    return row.expires_at is not None and row.expires_at <= now()
