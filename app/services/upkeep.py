"""The database as a whole: opening, migrating and backing up."""

from pathlib import Path

from app.services.context import Context
from app.settings import Settings
from app.storage import backup, schema


def open_current(settings: Settings) -> Context:
    """SQLite migrates itself. Replicas share PostgreSQL, so there the operator chooses the moment."""
    context = Context.open(settings)
    (schema.migrate if context.database.is_sqlite else schema.require_current)(context.database)
    return context


def migrate(settings: Settings) -> None:
    database = Context.open(settings).database
    schema.migrate(database)
    database.close()


def back_up(settings: Settings, target: Path) -> None:
    backup.back_up(Context.open(settings).database, target)
