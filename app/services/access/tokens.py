"""Tokens, and dashboard sign-ins made with them."""

import hashlib
import re
import secrets
import time
from collections.abc import Sequence
from typing import Any

from app.errors import Invalid, NotFound, Unauthenticated
from app.schemas.base import PRINTABLE_PATTERN, is_device_id
from app.services.access.principals import COMMAND_LINE, Principal, Role
from app.services.context import Context
from app.services.events import Journal
from app.storage import tokens
from app.times import SECOND, now

REMEMBERED_S = 1.0  # how long a worker may go on trusting a token without asking the database again
SIGN_IN_S = 12 * 3600


def digest(secret: str) -> str:
    """Secrets are 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode()).hexdigest()


def create_token(context: Context, role: Role, prefix: str | None = None, name: str | None = None) -> str:
    if prefix is not None and not is_device_id(prefix := prefix.rstrip(".")):
        raise Invalid("must be the leading segments of device ids, like line1 or line1.north", "devices")
    if name and not re.fullmatch(PRINTABLE_PATTERN, name):
        raise Invalid("must not hold control characters", "name")
    token, token_id = "sw_" + secrets.token_urlsafe(32), secrets.token_hex(6)
    with context.database.write() as connection, Journal(connection, COMMAND_LINE) as journal:
        name = name or f"{role}-{token_id}"
        journal.add_for_fleet(
            "token.created", prefix, after={"id": token_id, "name": name, "role": role, "devices": prefix}
        )
        tokens.add(
            connection, id=token_id, digest=digest(token), name=name, role=role, device_prefix=prefix, created_at=now()
        )
    return token


def list_tokens(context: Context) -> Sequence[Any]:
    with context.database.read() as connection:
        return tokens.every(connection)


def revoke_token(context: Context, which: str) -> None:
    """By id, name or the token itself. Returns once no worker accepts it any more."""
    matches = [row for row in list_tokens(context) if which in (row.id, row.name) or digest(which) == row.digest]
    live = [row for row in matches if row.revoked_at is None]
    if not matches:
        raise NotFound("there is no token with that id or name; see `surgewatch token list`")
    if len(live) > 1:
        raise Invalid(f"several tokens are named {which}: give one id of {', '.join(row.id for row in live)}")
    for row in live:
        with context.database.write() as connection, Journal(connection, COMMAND_LINE) as journal:
            tokens.revoke(connection, row.id, now())
            journal.add_for_fleet(
                "token.revoked", row.device_prefix, {"id": row.id, "name": row.name, "role": row.role}
            )
        time.sleep(REMEMBERED_S)


def authenticate(context: Context, token: str) -> Principal:
    with context.database.read() as connection:
        row = tokens.by_digest(connection, digest(token))
    if row is None:
        raise Unauthenticated("the token is unknown or revoked")
    return Principal(*row)


def sign_in(context: Context, token: str) -> str:
    """A secret for the browser's cookie, so that the token itself is not kept there."""
    who = authenticate(context, token)
    who.require("read")
    secret = secrets.token_urlsafe(32)
    with context.database.write() as connection:
        tokens.add_sign_in(connection, digest(secret), who.token_id, now(), now() + SIGN_IN_S * SECOND)
    return secret


def signed_in(context: Context, secret: str) -> Principal:
    with context.database.read() as connection:
        row = tokens.by_sign_in(connection, digest(secret), now())
    if row is None:
        raise Unauthenticated("the sign-in has ended: sign in again")
    return Principal(*row)


def sign_out(context: Context, secret: str) -> None:
    with context.database.write() as connection:
        tokens.remove_sign_in(connection, digest(secret))


def csrf_token(secret: str) -> str:
    return digest("csrf " + secret)
