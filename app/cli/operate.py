"""Commands that run the service or look after its database."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli import common
from app.progress import console, progress
from app.services.access.principals import COMMAND_LINE
from app.services.context import Context
from app.services.imports import importing
from app.services.operations import database as upkeep


def open_context() -> Context:
    settings = common.load_settings()
    if path := upkeep.file_to_be_created(settings):
        console.print(f"Starting a new database at {path}; set SURGEWATCH_DATABASE_URL for another.")
    return upkeep.open_current(settings)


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
    upkeep.migrate(common.load_settings())
    console.print("The schema is up to date.")


def backup(file: Path) -> None:
    """Copy a SQLite database consistently, while the service runs."""
    upkeep.back_up(common.load_settings(), file)
    console.print(f"Backed up to {file}")


def import_table(
    file: Path,
    date_order: common.DateOrderOption = None,
    timezone: common.TimezoneOption = None,
    encoding: common.EncodingOption = None,
    sheet: common.SheetOption = None,
    ignore_column: common.IgnoreOption = None,
) -> None:
    """Import a device list or a history from CSV or Excel: all of it, or none."""
    table = common.open_fleet_file(file, common.table_options(date_order, timezone, encoding, sheet, ignore_column))
    result = importing.import_file(open_context(), COMMAND_LINE, table, progress)
    typer.echo(
        ", ".join(f"{name.replace('_', ' ')}: {count}" for name, count in result.items() if isinstance(count, int))
    )
