"""What every use case works with."""

from dataclasses import dataclass, field

from app.schemas.devices import Kind
from app.services.live_models import LiveModels
from app.settings import Settings
from app.storage.database import Database


@dataclass(frozen=True)
class Context:
    settings: Settings
    database: Database
    models: LiveModels = field(default_factory=LiveModels)

    @classmethod
    def open(cls, settings: Settings) -> "Context":
        return cls(settings, Database(settings.database_url, settings.database_timeout_s))

    @property
    def silent_after_hours(self) -> dict[Kind, float]:
        return {
            "varistor": self.settings.varistor_silent_after_hours,
            "inverter": self.settings.inverter_silent_after_hours,
        }
