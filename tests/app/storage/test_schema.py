from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from app.errors import Unavailable
from app.storage import leases, schema
from app.storage.database import Database
from app.storage.tables import metadata


def test_tables_and_migrations_have_not_drifted(context):
    with context.database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection, opts={"compare_type": True}), metadata) == []
        for table in metadata.tables.values():
            key = sa.inspect(connection).get_pk_constraint(table.name)["constrained_columns"]
            assert key == [column.name for column in table.primary_key]
            assert "device_id" not in table.c or key[0] == "device_id"


def test_a_missing_or_later_schema_is_refused(empty_url):
    database = Database(empty_url)
    with pytest.raises(Unavailable, match="surgewatch migrate"):
        schema.require_current(database)
    schema.migrate(database)
    with database.write() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(Unavailable, match="later release"):
        schema.migrate(database)


def test_a_failed_transaction_leaves_nothing(context):
    with pytest.raises(ZeroDivisionError), context.database.write() as connection:
        leases.acquire(connection, "job", "first", 0, 100)
        raise ZeroDivisionError
    with context.database.write() as connection:
        assert leases.acquire(connection, "job", "second", 0, 100)


def test_a_lease_has_one_holder_until_it_runs_out(context):
    def acquire(holder, now=0):
        with context.database.write() as connection:
            return leases.acquire(connection, "job", holder, now, now + 100)

    assert sum(ThreadPoolExecutor(6).map(acquire, "abcdef")) == 1
    assert (acquire("z", 99), acquire("z", 100)) == (False, True)


@pytest.mark.only("sqlite")
def test_sqlite_commits_are_durable(context):
    with context.database.write() as connection:
        assert [connection.exec_driver_sql(f"PRAGMA {name}").scalar() for name in ("journal_mode", "synchronous")] == [
            "wal",
            2,
        ]
