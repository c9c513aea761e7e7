"""Create, upgrade and check the schema."""

from functools import cache
from importlib.resources import files

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory

from app.errors import Unavailable
from app.storage.database import Database


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", str(files("migrations")).replace("%", "%%"))
    return config


@cache
def _revisions() -> list[str]:
    """Newest first."""
    return [script.revision for script in ScriptDirectory.from_config(_config()).walk_revisions()]


def _is_current(connection: sa.Connection) -> bool:
    if not sa.inspect(connection).has_table("alembic_version"):
        return False
    revision = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
    if revision and revision not in _revisions():
        raise Unavailable(f"the database is at schema {revision}, from a later release: upgrade Surgewatch")
    return bool(revision == _revisions()[0])


def migrate(database: Database) -> None:
    """In one transaction, and one process at a time."""
    with database.read() as connection:
        if _is_current(connection):
            return
    with database.migration() as connection:
        config = _config()
        config.attributes["connection"] = connection
        command.upgrade(config, "head")


def require_current(database: Database) -> None:
    with database.read() as connection:
        if not _is_current(connection):
            raise Unavailable("the database's schema is missing or out of date: run `surgewatch migrate`")
