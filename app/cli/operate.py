"""Commands that run the service or look after its database."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli import common
from app.progress import console
from app.services.context import Context
from app.services.operations import database


def open_context() -> Context:
    settings = common.load_settings()
    if path := database.file_to_be_created(settings):
        console.print(f"Starting a new database at {path}; set SURGEWATCH_DATABASE_URL for another.")
    return database.open_current(settings)


def serve(
    host: str = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    workers: Annotated[int, typer.Option(min=1)] = 1,
) -> None:
    """Serve the API and the dashboard. SQLite is migrated first; PostgreSQL must be up to date."""
    from app import server  # FastAPI takes a while to load, and only this command needs it

    context = open_context()
    context.database.close()
    server.serve(context.settings, host, port, workers)


def migrate() -> None:
    """Create or upgrade the database's schema."""
    database.migrate(common.load_settings())
    console.print("The schema is up to date.")


def backup(file: Path) -> None:
    """Copy a SQLite database consistently, while the service runs."""
    database.back_up(common.load_settings(), file)
    console.print(f"Backed up to {file}")
