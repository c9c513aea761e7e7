"""surgewatch token"""

from datetime import UTC, datetime
from typing import Annotated

import typer

from app.cli.base import new_command, print_columns
from app.cli.operate import open_context
from app.progress import console
from app.schemas.tokens import Role
from app.services.access import tokens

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
    context = open_context()
    if if_first:
        if tokens.list_tokens(context):
            return
        console.print(f"Your {role} token, shown this once:")
    typer.echo(tokens.create_token(context, role, devices, name, expires and expires.replace(tzinfo=UTC)))


@command.command("list")
def list_tokens() -> None:
    """List tokens, without their secrets."""
    rows: list[list[object]] = [
        [
            *(each["id"], each["name"], each["role"], each["devices"]),
            *(time and time[:10] for time in (each["created_at"], each["revoked_at"], each["expires_at"])),
        ]
        for each in tokens.list_tokens(open_context())
    ]
    print_columns(["id", "name", "role", "devices", "created", "revoked", "expires"], rows)


@command.command()
def revoke(id_or_name: str) -> None:
    """End a token, and the dashboard sign-ins made with it, on every worker."""
    tokens.revoke_token(open_context(), id_or_name)
    console.print("Revoked.")
