"""Tokens."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field
from typing_extensions import TypedDict

from app.schemas.base import DeviceId, Strict, Text, Time

Role = Literal["terminal", "viewer", "maintainer", "admin"]
TokenId = Annotated[str, Field(pattern=r"^[0-9a-f]{1,32}$")]
Prefix = Annotated[DeviceId, BeforeValidator(lambda given: given.rstrip(".") if isinstance(given, str) else given)]


class TokenIn(Strict):
    role: Role
    name: Text | None = Field(None, description="Shown as who did the work.")
    devices: Prefix | None = Field(None, description="Only ids under this prefix: line1 covers line1.a.")
    expires_at: Time | None = None


class TokensIn(Strict):
    items: list[TokenIn] = Field(min_length=1, max_length=500)


class RevokeIn(Strict):
    ids: list[TokenId] = Field(min_length=1, max_length=500)


class TokenView(TypedDict):
    id: str
    name: str
    role: Role
    devices: str | None
    state: Literal["valid", "expired", "revoked"]
    created_at: str
    expires_at: str | None
    revoked_at: str | None


class NewToken(TokenView):
    token: str


class NewTokens(TypedDict):
    items: list[NewToken]
