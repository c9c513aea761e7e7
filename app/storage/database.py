"""Connections and transactions, the same on SQLite and PostgreSQL."""

import asyncio
import sqlite3
import threading
import time
from collections.abc import Awaitable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from app.errors import Invalid, Unavailable

Item = TypeVar("Item")
_CHUNK = 1000
_PRAGMAS = (
    "journal_mode=WAL",
    "synchronous=FULL",
    "cache_size=-8000",
    "wal_autocheckpoint=8000",  # pages; at the default, every large batch would be written twice at once
    "journal_size_limit=67108864",
)
_FAILURE_REMEMBERED_S = 3


class DatabaseUnavailable(Unavailable):
    """The cause may name hosts and users, so it is for the log and the commands, not for clients."""

    def __init__(self, cause: object) -> None:
        super().__init__("the database is not available; try again")
        self.cause = str(cause).strip().split("\n")[0]


class Database:
    def __init__(self, url: str, timeout_s: float = 10) -> None:
        self.url = _parse(url)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self.timeout_s = timeout_s
        self._one_writer = threading.Lock()
        self._failure: tuple[float, str] | None = None
        self.engine = self._sqlite_engine() if self.is_sqlite else self._postgres_engine()

    def _sqlite_engine(self) -> sa.Engine:
        arguments = {"timeout": self.timeout_s, "isolation_level": None}  # transactions are begun by hand, below
        engine = sa.create_engine(
            self.url, connect_args=arguments, pool_size=4, max_overflow=60, pool_use_lifo=True, hide_parameters=True
        )

        sa.event.listen(engine, "do_connect", lambda *_: _make_private(Path(self.url.database or "")))

        @sa.event.listens_for(engine, "connect")
        def make_durable(connection: sqlite3.Connection, _record: object) -> None:
            for pragma in _PRAGMAS:
                connection.execute(f"PRAGMA {pragma}")

        return engine

    def _postgres_engine(self) -> sa.Engine:
        milliseconds = int(1000 * self.timeout_s)
        arguments = {
            "connect_timeout": max(2, int(self.timeout_s)),
            "tcp_user_timeout": milliseconds,
            "keepalives_idle": max(1, int(self.timeout_s)),
            # The second frees the locks of a replica that froze or was cut off.
            "options": f"-c lock_timeout={milliseconds} -c idle_in_transaction_session_timeout={6 * milliseconds} "
            + str(self.url.query.get("options", "")),
        }
        try:
            return sa.create_engine(
                self.url,
                connect_args={
                    name: value for name, value in arguments.items() if name == "options" or name not in self.url.query
                },
                pool_pre_ping=True,
                pool_timeout=self.timeout_s,
                hide_parameters=True,
            )
        except ImportError as error:
            raise Invalid("PostgreSQL needs the postgres extra: pip install '.[postgres]'") from error

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        with _translated(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self, rehearse: bool = False) -> Iterator[sa.Connection]:
        """Commits on leaving, unless it is a rehearsal.

        SQLite takes its write lock first: a reader that turns writer fails without waiting.
        """
        turn = self._sqlite_turn() if self.is_sqlite else nullcontext()
        try:
            with turn, _translated(), self.engine.begin() as connection:
                if self.is_sqlite:
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
                if rehearse:
                    connection.rollback()
        except DatabaseUnavailable as failure:
            if "lock" not in failure.cause:  # having to wait is no sign of a sick database
                self._failure = (time.monotonic(), failure.cause)
            raise

    def require_recent_writes_succeeded(self) -> None:
        """On a nearly full disk a small write may still fit where readings do not."""
        if self._failure and time.monotonic() - self._failure[0] < _FAILURE_REMEMBERED_S:
            raise DatabaseUnavailable(self._failure[1])

    @contextmanager
    def _sqlite_turn(self) -> Iterator[None]:
        """Threads queue here; SQLite's own waiting is by sleeping, and would let a busy writer starve the others."""
        if not self._one_writer.acquire(timeout=self.timeout_s):
            raise DatabaseUnavailable("another write holds the lock")
        try:
            yield
        finally:
            self._one_writer.release()

    def close(self) -> None:
        self.engine.dispose()


def _make_private(file: Path) -> None:
    """The file holds the webhooks' secrets. SQLite gives its side files the same mode, and reports a bad path."""
    with suppress(OSError):
        file.touch(0o600, exist_ok=False)
    for suffix in ("", "-wal", "-shm"):
        with suppress(OSError):
            each = Path(f"{file.resolve()}{suffix}")
            if each.is_file() and each.stat().st_mode & 0o007:  # access for a group alone is the operator's choice
                each.chmod(0o600)


def _parse(url: str) -> sa.URL:
    try:
        parsed = sa.make_url(url)
    except (sa.exc.ArgumentError, ValueError):
        parsed = sa.URL.create("unknown")
    if parsed.get_backend_name() in ("postgresql", "postgres"):
        return parsed.set(drivername="postgresql+psycopg")
    if parsed.get_backend_name() == "sqlite" and parsed.database not in (None, "", ":memory:"):
        return parsed
    raise Invalid("must be like sqlite:///surgewatch.db or postgresql://user@host/name", "SURGEWATCH_DATABASE_URL")


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (sa.exc.IntegrityError, sa.exc.DataError, sa.exc.ProgrammingError):
        raise
    except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
        raise DatabaseUnavailable(getattr(error, "orig", error)) from error


async def within_deadline(database: Database, work: Awaitable[Item]) -> Item:
    """A frozen server answers nothing, not even an error, so waiting for it must have an end."""
    try:
        return await asyncio.wait_for(work, 2 * database.timeout_s)
    except TimeoutError:
        raise DatabaseUnavailable("it does not answer") from None


def upsertable(connection: sa.Connection, table: sa.Table) -> Any:
    """An insert that has ON CONFLICT."""
    return (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(table)


def upsert(connection: sa.Connection, table: sa.Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert whole rows, or overwrite those with the same key."""
    if rows:
        statement = upsertable(connection, table)
        values = {column.name: statement.excluded[column.name] for column in table.c if not column.primary_key}
        connection.execute(statement.on_conflict_do_update(index_elements=list(table.primary_key), set_=values), rows)


def execute_many(connection: sa.Connection, statement: str, rows: list[tuple[Any, ...]]) -> None:
    """Plain SQL with ? for each value. On a batch, SQLAlchemy's work per row would cost more than the database's."""
    if rows:
        connection.exec_driver_sql(
            statement if connection.dialect.name == "sqlite" else statement.replace("?", "%s"), rows
        )


def chunks(items: Sequence[Item], size: int = _CHUNK) -> Iterator[Sequence[Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))
