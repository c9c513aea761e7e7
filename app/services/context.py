"""What every use case works with."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor
from contextvars import copy_context
from dataclasses import dataclass, field
from typing import TypeVar

import sqlalchemy as sa

from app.cancellation import forbid_cancelling
from app.helper_processes.pools import HelperPool
from app.logs import configure_logging
from app.schemas.base import Kind
from app.services.bundles.cache import BundleCache
from app.settings import Settings
from app.storage.database import Database, within_deadline

Result = TypeVar("Result")


@dataclass(frozen=True)
class Context:
    settings: Settings
    database: Database
    bundles: BundleCache = field(default_factory=BundleCache)
    is_serving: bool = False

    @classmethod
    def open(cls, settings: Settings) -> "Context":
        database = Database(settings.database_url, settings.database_timeout_s)
        # A use case may take several transactions, and must not be stopped between two of them.
        sa.event.listen(database.engine, "commit", lambda _: forbid_cancelling())
        return cls(settings, database)

    async def in_thread(
        self, use_case: Callable[..., Result], *arguments: object, threads: Executor | None = None
    ) -> Result:
        """Run a short use case off the event loop, giving up if the database does not answer."""
        running = asyncio.get_running_loop().run_in_executor(threads, copy_context().run, use_case, self, *arguments)
        return await within_deadline(self.database, running)

    def in_helper(self, pool: HelperPool, use_case: Callable[..., Result], *arguments: object) -> Result:
        """Run a long use case in a helper process, if there are others to serve meanwhile."""
        if not self.is_serving:
            return use_case(self, *arguments)
        result: Result = pool.run(_with_own_context, self.settings, use_case, arguments)
        return result

    @property
    def silent_after_hours(self) -> dict[Kind, float]:
        return {
            "varistor": self.settings.varistor_silent_after_hours,
            "inverter": self.settings.inverter_silent_after_hours,
        }


def _with_own_context(settings: Settings, use_case: Callable[..., Result], arguments: tuple[object, ...]) -> Result:
    configure_logging(settings.log_level)
    context = Context.open(settings)
    try:
        return use_case(context, *arguments)
    finally:
        context.database.close()
