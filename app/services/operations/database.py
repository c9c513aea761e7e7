"""The database as a whole: opening, migrating and backing up."""

from pathlib import Path
from typing import TYPE_CHECKING

from app.database_settings import DatabaseSettings
from app.storage import backup, schema
from app.storage.database import Database

if TYPE_CHECKING:
    from app.services.context import Context
    from app.settings import Settings


def open_current(settings: "Settings") -> "Context":
    """Open what use cases work with, on a database whose schema is up to date."""
    from app.services.context import Context  # it loads the models' runtime, which nothing else here needs

    context = Context.open(settings)
    _make_current(context.database)
    return context


def open_database(settings: DatabaseSettings) -> Database:
    """Open the database alone, with its schema up to date."""
    database = _database(settings)
    _make_current(database)
    return database


def file_to_be_created(settings: DatabaseSettings) -> Path | None:
    database = _database(settings)
    path = Path(database.url.database or "")
    return path.resolve() if database.is_sqlite and not path.exists() else None


def migrate(settings: DatabaseSettings) -> None:
    database = _database(settings)
    schema.migrate(database)
    database.close()


def back_up(settings: DatabaseSettings, target: Path) -> None:
    backup.back_up(_database(settings), target)


def _database(settings: DatabaseSettings) -> Database:
    return Database(settings.database_url, settings.database_timeout_s)


def _make_current(database: Database) -> None:
    """SQLite migrates itself. Replicas share PostgreSQL, so there the operator chooses the moment."""
    (schema.migrate if database.is_sqlite else schema.require_current)(database)
