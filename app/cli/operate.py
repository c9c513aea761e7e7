"""Commands that run the service or look after its database."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.opening import from_environment, open_context
from app.database_settings import DatabaseSettings
from app.progress import console
from app.scratch import remove_abandoned_folders
from app.services.operations import database


def serve(
    host: str = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    workers: Annotated[int, typer.Option(min=1)] = 1,
) -> None:
    """Serve the API and the dashboard. SQLite is migrated first; PostgreSQL must be up to date."""
    from app import server  # FastAPI takes a while to load, and only this command needs it

    context = open_context()
    context.database.close()
    remove_abandoned_folders()
    server.serve(context.settings, host, port, workers)


def migrate() -> None:
    """Create or upgrade the database's schema."""
    database.migrate(from_environment(DatabaseSettings))
    console.print("The schema is up to date.")


def backup(file: Path) -> None:
    """Copy a SQLite database consistently, while the service runs."""
    database.back_up(from_environment(DatabaseSettings), file)
    console.print(f"Backed up to {file}")
