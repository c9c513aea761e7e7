"""What every use case works with."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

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

    @classmethod
    def open(cls, settings: Settings) -> "Context":
        return cls(settings, Database(settings.database_url, settings.database_timeout_s))

    async def in_thread(self, use_case: Callable[..., Result], *arguments: object) -> Result:
        """Run a short use case off the event loop, giving up if the database does not answer."""
        return await within_deadline(self.database, asyncio.to_thread(use_case, self, *arguments))

    @property
    def silent_after_hours(self) -> dict[Kind, float]:
        return {
            "varistor": self.settings.varistor_silent_after_hours,
            "inverter": self.settings.inverter_silent_after_hours,
        }
