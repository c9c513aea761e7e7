"""A long change to some devices. On SQLite, where it would keep every post waiting, it is first made on a copy.

The copy is a file with those devices' rows. Its tables hide the live ones of the same name, and the rest are read as
they are. Only the difference is then written under the lock. If the devices have changed meanwhile, it is drafted
again, and this time they are held, as PostgreSQL would lock them.
"""

import secrets
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import sqlalchemy as sa

from app.errors import Unavailable
from app.scratch import no_room, temporary_folder
from app.storage import tables
from app.storage.database import Database, execute_many
from app.storage.failures import DatabaseUnavailable, translated
from app.times import SECOND, now

Result = TypeVar("Result")
Ids = Callable[[sa.Connection], Collection[str]]
_TRIES, _BRIEF_S = 3, 0.3
_ITS_DEVICES = "IN (SELECT id FROM drafted)"
_COPIED = {table: f"device_id {_ITS_DEVICES}" for table in tables.metadata.sorted_tables if "device_id" in table.c}
_COPIED |= {tables.devices: f"id {_ITS_DEVICES}", tables.unknown_devices: f"id {_ITS_DEVICES}", tables.imports: "true"}
_COPIED |= dict.fromkeys((tables.deliveries, tables.captures, tables.holds), "false")
_HISTORY = (tables.readings, tables.sweeps, tables.diagnoses)
_WITHOUT_HISTORY = {table: which for table, which in _COPIED.items() if table not in _HISTORY}
_WITHOUT_HISTORY[tables.events] = "false"
# What tells of a change to a device whose row the draft has left alone.
_SIGNS = (
    "SELECT id, last_seen_at, last_reading_id FROM {0}.devices WHERE id {1} "
    "UNION ALL SELECT device_id, import_id, NULL FROM {0}.import_parts WHERE device_id {1}"
)


def write_long(
    database: Database, ids_in: Ids, work: Callable[[sa.Connection], Result], with_history: bool, dry_run: bool = False
) -> Result:
    """`work` may run again. It must look at no other devices and no captures, and at events only `with_history`."""
    copied = _COPIED if with_history else _WITHOUT_HISTORY
    with ExitStack() as holds:
        for tries_left in reversed(range(_TRIES if database.is_sqlite else 0)):
            start = time.monotonic()
            with temporary_folder("draft") as folder:
                with _opened(folder / "draft.db", database) as draft:
                    last_event = _copy(draft, ids_in, copied)
                    result = work(draft)
                    if dry_run:
                        return result
                    _find_difference(draft, copied)
                with database.write() as connection:
                    connection.detach()  # closing it is what lets go of the file
                    connection.exec_driver_sql("ATTACH ? AS draft", (str(folder / "draft.db"),))
                    if not _is_outdated(connection, last_event, copied):
                        _take_over(connection, copied)
                        return result
            if not tries_left:
                raise Unavailable("its devices keep being changed by something else; try again")
            if (taken_s := time.monotonic() - start) < _BRIEF_S and tries_left == _TRIES - 1:
                break
            holds.enter_context(_holding(database, ids_in, 3 * taken_s + database.timeout_s))
    with database.write(dry_run) as connection:
        return work(connection)


@contextmanager
def _opened(file: Path, database: Database) -> Iterator[sa.Connection]:
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(file)),
        connect_args={"isolation_level": None, "timeout": database.timeout_s, "uri": True},
        poolclass=sa.NullPool,
        hide_parameters=True,
    )
    try:
        with translated(), engine.begin() as draft:
            draft.exec_driver_sql("PRAGMA journal_mode=OFF")
            draft.exec_driver_sql("PRAGMA synchronous=OFF")
            live = Path(database.url.database or "").resolve()
            draft.exec_driver_sql("ATTACH ? AS live", (f"{live.as_uri()}?mode=ro",))
            draft.exec_driver_sql("BEGIN")
            yield draft
    except DatabaseUnavailable as failure:
        if failure.is_full:
            raise no_room(failure.cause) from failure
        raise


@contextmanager
def _holding(database: Database, ids_in: Ids, seconds: float) -> Iterator[None]:
    """If this process dies, the holds run out."""
    holder = secrets.token_hex(8)
    with database.write() as connection:
        connection.execute(tables.holds.delete().where(tables.holds.c.until <= now()))
        until = now() + round(seconds * SECOND)
        rows = [(key, holder, until) for key in ids_in(connection)]
        execute_many(connection, "INSERT OR REPLACE INTO holds VALUES (?, ?, ?)", rows)
    try:
        yield
    finally:
        with suppress(DatabaseUnavailable), database.write() as connection:
            connection.execute(tables.holds.delete().filter_by(holder=holder))


def _copy(draft: sa.Connection, ids_in: Ids, copied: dict[sa.Table, str]) -> int:
    """Returns the place of the last event that it has seen."""
    run, ids = draft.exec_driver_sql, set(ids_in(draft))
    tables.metadata.create_all(draft, list(copied), checkfirst=False)
    run("CREATE TABLE drafted (id TEXT PRIMARY KEY)")
    execute_many(draft, "INSERT INTO drafted VALUES (?)", [(key,) for key in ids])
    for table, which in copied.items():
        run(f"INSERT INTO {table} ({_names(table)}) SELECT {_names(table)} FROM live.{table} WHERE {which}")
    run(f"CREATE TABLE signs AS {_SIGNS.format('live', _ITS_DEVICES)}")
    return int(run("SELECT coalesce(max(rowid), 0) FROM live.events").scalar_one())


def _find_difference(draft: sa.Connection, copied: dict[sa.Table, str]) -> None:
    """Leaves the rows to add in each table, and those to remove in one beside it."""
    for table, which in copied.items():
        draft.exec_driver_sql(
            f"CREATE TABLE gone_{table} AS SELECT * FROM live.{table} AS old WHERE {which} "
            f"AND NOT EXISTS (SELECT 1 FROM main.{table} AS new WHERE {_equal(table)})"
        )
        draft.exec_driver_sql(
            f"DELETE FROM main.{table} AS new WHERE EXISTS (SELECT 1 FROM live.{table} AS old WHERE {_equal(table)})"
        )


def _is_outdated(connection: sa.Connection, last_event: int, copied: Collection[sa.Table]) -> bool:
    signs = f"SELECT * FROM ({_SIGNS.format('main', _ITS_DEVICES)})"
    queries = [
        f"SELECT 1 FROM main.events NOT INDEXED WHERE rowid > {last_event} "
        "AND (kind = 'part.edited' OR kind LIKE 'webhook.%' OR kind LIKE 'subscription.%' "
        f"OR device_id {_ITS_DEVICES})",
        f"{signs} EXCEPT SELECT * FROM signs",
        f"SELECT * FROM signs EXCEPT {signs}",
    ] + [
        f"SELECT 1 FROM gone_{table} AS old WHERE NOT EXISTS (SELECT 1 FROM main.{table} AS new WHERE {_equal(table)})"
        for table in copied
        if table is not tables.unknown_devices  # no hold keeps a terminal from knocking
    ]
    return any(connection.exec_driver_sql(f"{query} LIMIT 1").first() for query in queries)


def _take_over(connection: sa.Connection, copied: Collection[sa.Table]) -> None:
    for table in copied:
        key, names = ", ".join(f'"{column.name}"' for column in table.primary_key), _names(table)
        connection.exec_driver_sql(f"DELETE FROM main.{table} WHERE ({key}) IN (SELECT {key} FROM gone_{table})")
        connection.exec_driver_sql(f"INSERT INTO main.{table} ({names}) SELECT {names} FROM draft.{table}")


def _names(table: sa.Table) -> str:
    return ", ".join(f'"{column.name}"' for column in table.c)


def _equal(table: sa.Table) -> str:
    return " AND ".join(
        f'new."{column.name}" {"=" if column.primary_key else "IS"} old."{column.name}"' for column in table.c
    )
