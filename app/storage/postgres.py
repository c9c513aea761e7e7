"""PostgreSQL: directly or through a pooler, and with an end to every wait."""

import math
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import psycopg
import sqlalchemy as sa

Result = TypeVar("Result")
_MIGRATION_LOCK = 0x53757267
# For the transaction alone, since a pooler lends the server's connection to others in between.
# The second frees the locks of a replica that froze or was cut off.
_BEGIN = (
    "SELECT version_num, set_config('lock_timeout', '{0}', true), "
    "set_config('idle_in_transaction_session_timeout', '{1}', true) FROM alembic_version"
)


class _Connection(psycopg.Connection[Any]):
    """A frozen server or proxy sends no error and keeps TCP alive, so only the client can end the wait."""

    patience_s = math.inf
    is_new = True

    def wait(self, gen: Generator[Any, Any, Result], *arguments: Any, **options: Any) -> Result:
        return super().wait(self._until(gen, time.monotonic() + self.patience_s), *arguments, **options)

    def _until(self, steps: Generator[Any, Any, Result], deadline: float) -> Generator[Any, Any, Result]:
        """psycopg resumes this ten times a second, whether or not the socket is ready."""
        try:
            wanted = next(steps)
            while (ready := (yield wanted)) or time.monotonic() < deadline:
                wanted = steps.send(ready)
        except StopIteration as end:
            result: Result = end.value
            return result
        self.pgconn.finish()
        raise psycopg.OperationalError(f"no answer within {self.patience_s:g} s, so the connection was dropped")


class Postgres:
    def __init__(self, url: sa.URL, timeout_s: float) -> None:
        self._timeout_s, milliseconds = timeout_s, int(1000 * timeout_s)
        self._begin = _BEGIN.format(milliseconds, max(60_000, 6 * milliseconds))
        arguments = {
            "connect_timeout": max(2, int(timeout_s)),
            "tcp_user_timeout": milliseconds,
            "keepalives_idle": max(1, int(timeout_s)),
        }
        self.engine = sa.create_engine(
            url,
            connect_args={name: value for name, value in arguments.items() if name not in url.query},
            pool_size=8,
            max_overflow=17,
            pool_timeout=timeout_s,
            hide_parameters=True,
        )
        sa.event.listen(self.engine, "do_connect", self._connect)
        sa.event.listen(self.engine, "checkout", self._try_out)

    def _connect(self, _dialect: object, _record: object, arguments: list[Any], options: dict[str, Any]) -> _Connection:
        connection = _Connection.connect(*arguments, **options)
        connection.patience_s = self._timeout_s
        (serving,) = connection.execute("SELECT pg_backend_pid()").fetchone() or (None,)
        connection.rollback()
        if serving != connection.info.backend_pid:  # a pooler, behind which a prepared statement may be elsewhere
            connection.prepare_threshold = None
        return connection

    def _try_out(self, connection: _Connection, *_: object) -> None:
        """One that is dead or frozen is dropped, with all others of its age."""
        if not connection.is_new:
            connection.patience_s = self._timeout_s / 5
            try:
                self.engine.dialect.do_ping(connection)  # type: ignore[arg-type]
            except psycopg.Error as error:
                raise sa.exc.InvalidatePoolError from error
        # Longer than the wait for a lock, so that the server's own word on that comes first.
        connection.is_new, connection.patience_s = False, 1.5 * self._timeout_s

    @contextmanager
    def writing(self) -> Iterator[tuple[sa.Connection, str | None]]:
        """With the schema's revision, which a migration cannot change until the transaction ends."""
        with self.engine.begin() as connection:
            yield connection, connection.exec_driver_sql(self._begin).scalar()

    @contextmanager
    def migrating(self) -> Iterator[sa.Connection]:
        """One process at a time, after the writes under way and before any others. It may take as long as it needs."""
        with self.engine.begin() as connection:
            connection.connection.dbapi_connection.patience_s = math.inf  # type: ignore[union-attr]
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            connection.exec_driver_sql(f"SET LOCAL lock_timeout = {int(6000 * self._timeout_s)}")
            if sa.inspect(connection).has_table("alembic_version"):
                connection.exec_driver_sql("LOCK TABLE alembic_version")
            yield connection
