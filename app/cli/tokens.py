"""surgewatch token"""

from datetime import UTC, datetime
from typing import Annotated

import typer

from app.cli.base import new_command, print_columns
from app.cli.opening import open_context, open_database
from app.schemas.tokens import Role
from app.services.access.token_views import token_views

# The commands that write load the rest of the service themselves, so that `token list` need not.
command = new_command("Create, list and revoke tokens.")


@command.command()
def create(
    role: Annotated[Role, typer.Option()],
    devices: Annotated[str | None, typer.Option(help="Only ids under this prefix: line1 covers line1.a.")] = None,
    name: Annotated[str | None, typer.Option(help="Shown as who acknowledged, voided or replaced.")] = None,
    expires: Annotated[datetime | None, typer.Option(formats=["%Y-%m-%d"], help="As that day begins, in UTC.")] = None,
    if_first: Annotated[bool, typer.Option("--if-first", help="Do nothing if a token was ever made.")] = False,
) -> None:
    """Print a new token. Only its hash is stored, so it cannot be shown again."""
    from app.services.access import tokens

    context = open_context()
    if if_first:
        if tokens.list_tokens(context):
            return
        typer.echo(f"Your {role} token, shown this once:", err=True)
    typer.echo(tokens.create_token(context, role, devices, name, expires and expires.replace(tzinfo=UTC)))


@command.command("list")
def list_tokens() -> None:
    """List tokens, without their secrets."""
    rows: list[list[object]] = [
        [
            *(each["id"], each["name"], each["role"], each["devices"]),
            *(time and time[:10] for time in (each["created_at"], each["revoked_at"], each["expires_at"])),
        ]
        for each in token_views(open_database())
    ]
    print_columns(["id", "name", "role", "devices", "created", "revoked", "expires"], rows)


@command.command()
def revoke(id_or_name: str) -> None:
    """End a token, and the dashboard sign-ins made with it, on every worker."""
    from app.services.access import tokens

    tokens.revoke_token(open_context(), id_or_name)
    typer.echo("Revoked.", err=True)
