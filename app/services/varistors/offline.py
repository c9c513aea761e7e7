"""Forecasts from a history file, with no database."""

from typing import Any

from app.formats.tables.history import FleetFile, module_histories
from app.inference.bundle import Bundle
from app.storage.database import chunks
from app.varistor.forecast import forecast_modules
from app.varistor.reading import Limits
from app.varistor.summary import summarise


def forecast_file(file: FleetFile, limits: Limits, bundle: Bundle) -> list[dict[str, Any]]:
    """One forecast for each device, of its last module, in the order of the file."""
    installed = [history for history in module_histories(file, limits) if history.installed]
    results: list[dict[str, Any]] = []
    for some in chunks(installed):
        modules = [(summarise(history.readings, history.seen_from_new), history.limits) for history in some]
        forecasts = forecast_modules(modules, bundle.life_model)
        results += [
            {"device_id": history.device_id, **forecast} for history, forecast in zip(some, forecasts, strict=True)
        ]
    return results
