"""Forecasts from a history file, with no database."""

from typing import Any

from app.formats.tables.history import FleetFile
from app.formats.tables.module_histories import module_histories, modules_in_order, require_no_jump
from app.inference.bundle import Bundle
from app.storage.database import chunks
from app.varistor.forecast import forecast_modules
from app.varistor.reading import Limits
from app.varistor.summary import summarise


def forecast_file(file: FleetFile, limits: Limits, bundle: Bundle) -> list[dict[str, Any]]:
    """One forecast for each device, of its last module, in the order of the file."""
    for modules in () if file.is_export else modules_in_order(file).values():
        require_no_jump(modules, modules[0].number or 0)
    installed = [history for history in module_histories(file, limits) if history.installed]
    results: list[dict[str, Any]] = []
    for some in chunks(installed):
        summaries = [(summarise(history.readings, history.seen_from_new), history.limits) for history in some]
        forecasts = forecast_modules(summaries, bundle.life_model)
        results += [
            {"device_id": history.device_id, **forecast} for history, forecast in zip(some, forecasts, strict=True)
        ]
    return results
