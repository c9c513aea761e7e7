"""A long change to some devices. On SQLite, where it would keep every post waiting, it is first made on a copy.

The copy is a file with those devices' rows. Its tables hide the live ones of the same name, and the rest are read as
they are. Only the difference is then written under the lock. If the devices have changed meanwhile, all is done
again there.
"""

import tempfile
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TypeVar

import sqlalchemy as sa

from app.storage import tables
from app.storage.database import Database, execute_many
from app.storage.events import NO_DEVICE
from app.storage.failures import translated

Result = TypeVar("Result")
_NEVER_READ = (tables.events, tables.deliveries, tables.captures)  # these begin empty
_HISTORY = (tables.readings, tables.sweeps, tables.diagnoses)
_ITS_DEVICES = "IN (SELECT id FROM drafted)"
_COPIED = {table: f"device_id {_ITS_DEVICES}" for table in tables.metadata.sorted_tables if "device_id" in table.c}
_COPIED |= {tables.devices: f"id {_ITS_DEVICES}", tables.unknown_devices: f"id {_ITS_DEVICES}", tables.imports: "true"}
_COPIED |= dict.fromkeys(_NEVER_READ, "false")


def write_long(
    database: Database,
    ids_in: Callable[[sa.Connection], Collection[str]],
    work: Callable[[sa.Connection], Result],
    changes_history: bool,
    rehearse: bool = False,
) -> Result:
    """`work` may be called twice. It must look at no other devices, and at no events."""
    if database.is_sqlite:
        copied = {table: which for table, which in _COPIED.items() if changes_history or table not in _HISTORY}
        with tempfile.TemporaryDirectory(prefix="surgewatch-draft-") as folder:
            file = Path(folder, "draft.db")
            engine = sa.create_engine(
                sa.URL.create("sqlite", database=str(file)),
                connect_args={"isolation_level": None, "timeout": database.timeout_s, "uri": True},
                poolclass=sa.NullPool,
                hide_parameters=True,
            )
            with translated(), engine.begin() as draft:
                last_event = _copy(draft, Path(database.url.database or "").resolve(), ids_in, copied)
                result = work(draft)
                if rehearse:
                    return result
                _find_difference(draft, copied)
            with database.write() as connection:
                connection.detach()  # closing it is what lets go of the file
                connection.exec_driver_sql("ATTACH ? AS draft", (str(file),))
                if not _is_outdated(connection, last_event):
                    _take_over(connection, copied)
                    return result
    with database.write(rehearse) as connection:
        return work(connection)


def _copy(
    draft: sa.Connection, live: Path, ids_in: Callable[[sa.Connection], Collection[str]], copied: dict[sa.Table, str]
) -> int:
    """Returns the place of the last event that it has seen."""
    run = draft.exec_driver_sql
    run("PRAGMA journal_mode=OFF")
    run("PRAGMA synchronous=OFF")
    run("ATTACH ? AS live", (f"{live.as_uri()}?mode=ro",))
    run("BEGIN")
    ids = ids_in(draft)
    tables.metadata.create_all(draft, list(copied), checkfirst=False)
    run("CREATE TABLE drafted (id TEXT PRIMARY KEY)")
    execute_many(draft, "INSERT INTO drafted VALUES (?)", [(key,) for key in ids])
    for table, which in copied.items():
        run(f"INSERT INTO {table} ({_names(table)}) SELECT {_names(table)} FROM live.{table} WHERE {which}")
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


def _is_outdated(connection: sa.Connection, last_event: int) -> bool:
    """A post changes its device's row, and whatever else matters writes an event."""
    same = _equal(tables.devices)
    return any(
        connection.exec_driver_sql(f"{query} LIMIT 1").first()
        for query in (
            f"SELECT 1 FROM main.events NOT INDEXED WHERE rowid > {last_event} "
            f"AND (device_id = '{NO_DEVICE}' OR device_id {_ITS_DEVICES})",
            f"SELECT 1 FROM gone_devices AS old WHERE NOT EXISTS (SELECT 1 FROM main.devices AS new WHERE {same})",
        )
    )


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
