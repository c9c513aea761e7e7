"""Forecasts from a history file, with no database."""

from typing import Any

from app.formats.tables.history import FleetFile
from app.formats.tables.module_histories import module_histories, modules_in_order, require_no_jump
from app.storage.database import chunks
from app.times import now
from app.varistor.case import Case
from app.varistor.outlook import Models, outlooks
from app.varistor.reading import Limits
from app.varistor.summary import summarise


def forecast_file(file: FleetFile, limits: Limits, models: Models) -> list[dict[str, Any]]:
    """One forecast for each device, of its last module, in the order of the file."""
    for modules in () if file.is_export else modules_in_order(file).values():
        require_no_jump(modules, modules[0].number or 0)
    installed = []
    for history in module_histories(file, limits):
        if history.installed:
            installed.append(history)
        else:
            list(history.readings)  # loading them refuses a contradiction, also in a module that gets no forecast
    results: list[dict[str, Any]] = []
    for some in chunks(installed):
        cases = [
            Case(summarise(each.readings, each.seen_from_new), each.limits, now(), each.installed_at) for each in some
        ]
        results += [
            {"device_id": history.device_id, **forecast}
            for history, (forecast, _) in zip(some, outlooks(cases, models), strict=True)
        ]
    return results
