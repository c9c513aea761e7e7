"""surgewatch token"""

from typing import Annotated

import typer

from app.cli.base import new_command, print_columns
from app.cli.operate import open_context
from app.progress import console
from app.services.access import tokens
from app.services.access.principals import Role
from app.times import iso

command = new_command("Create, list and revoke tokens.")


@command.command()
def create(
    role: Annotated[Role, typer.Option()],
    devices: Annotated[str | None, typer.Option(help="Only ids under this prefix: line1 covers line1.a.")] = None,
    name: Annotated[str | None, typer.Option(help="Shown as who acknowledged, voided or replaced.")] = None,
    if_first: Annotated[bool, typer.Option("--if-first", help="Do nothing if a token was ever made.")] = False,
) -> None:
    """Print a new token. Only its hash is stored, so it cannot be shown again."""
    context = open_context()
    if if_first:
        if tokens.list_tokens(context):
            return
        console.print(f"Your {role} token, shown this once:")
    typer.echo(tokens.create_token(context, role, devices, name))


@command.command("list")
def list_tokens() -> None:
    """List tokens, without their secrets."""
    rows: list[list[object]] = [
        [
            row.id,
            row.name,
            row.role,
            row.device_prefix,
            iso(row.created_at)[:10],
            row.revoked_at and iso(row.revoked_at)[:10],
        ]
        for row in tokens.list_tokens(open_context())
    ]
    print_columns(["id", "name", "role", "devices", "created", "revoked"], rows)


@command.command()
def revoke(id_or_name: str) -> None:
    """End a token, and the dashboard sign-ins made with it, on every worker."""
    tokens.revoke_token(open_context(), id_or_name)
    console.print("Revoked.")
