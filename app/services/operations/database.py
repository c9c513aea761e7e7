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


def file_to_be_created(settings: Settings) -> Path | None:
    database = Context.open(settings).database
    path = Path(database.url.database or "")
    return path.resolve() if database.is_sqlite and not path.exists() else None


def migrate(settings: Settings) -> None:
    database = Context.open(settings).database
    schema.migrate(database)
    database.close()


def back_up(settings: Settings, target: Path) -> None:
    backup.back_up(Context.open(settings).database, target)
