"""Tokens."""

from app.api.admission import Call, needs
from app.api.body_limits import LIST
from app.api.routing import RecordId, v1_router
from app.schemas.base import DEFAULT_LIMIT, Cursor, Limit, Page
from app.schemas.tokens import NewToken, NewTokens, RevokeIn, TokenIn, TokensIn, TokenView
from app.services.access import tokens
from app.services.paging import page_of_list

router = v1_router("Tokens")


@router.post("/tokens", status_code=201)
@needs("administer")
def create_token(call: Call, given: TokenIn) -> NewToken:
    """The token is shown this once."""
    return tokens.create_tokens(call.context, call.who, [given])[0]


@router.post("/tokens/batch", status_code=201)
@needs("administer", LIST)
def create_tokens(call: Call, given: TokensIn) -> NewTokens:
    """All of them, or none."""
    return {"items": tokens.create_tokens(call.context, call.who, given.items)}


@router.get("/tokens")
@needs("administer")
def list_tokens(call: Call, limit: Limit = DEFAULT_LIMIT, cursor: Cursor = None) -> Page[TokenView]:
    return page_of_list(tokens.list_tokens(call.context), limit, cursor)


@router.delete("/tokens/{token_id}", status_code=204)
@needs("administer")
def revoke_token(call: Call, token_id: RecordId) -> None:
    """Its dashboard sign-ins end too."""
    tokens.revoke_tokens(call.context, call.who, [token_id])


@router.post("/tokens/revoke", status_code=204)
@needs("administer")
def revoke_tokens(call: Call, given: RevokeIn) -> None:
    tokens.revoke_tokens(call.context, call.who, given.ids)
