"""Histories in the form that import and training read."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import orjson

from app.formats.tables.history import EXPORTED, MODULE_COLUMNS
from app.schemas.base import Period
from app.schemas.devices import DeviceFilter
from app.services.access.principals import Principal, read_device
from app.services.context import Context
from app.services.fleet.worklist import condition_for
from app.services.varistors.modules import module_views
from app.services.varistors.readings import in_surge_order, reading_view
from app.storage import devices, modules, readings
from app.storage.database import chunks
from app.storage.devices import Device
from app.storage.modules import Module
from app.storage.readings import StoredReading

_PLACE = ("site", "cabinet", "slot")


def export_history(
    context: Context, who: Principal, wanted: DeviceFilter, device_id: str | None, period: Period
) -> tuple[list[str], Iterator[list[dict[str, Any]]]]:
    """The columns, with any limits that devices have of their own, and pages of rows. Retired devices are in it."""
    with context.database.read() as connection:
        if device_id:
            device = read_device(connection, who, device_id, "varistor")
            own_limits = {device.id: device.limits}
        else:
            condition = condition_for(connection, context, who, wanted, retired_too=True)
            own_limits = devices.own_limits(connection, condition)
    limits = sorted({name for text in set(own_limits.values()) for name in orjson.loads(text or "{}")})
    columns = list(dict.fromkeys((*EXPORTED, *MODULE_COLUMNS, "online_leakage_ua", *_PLACE, *limits)))
    return columns, (_page(context, some, period) for some in chunks(sorted(own_limits), 50))


def _page(context: Context, ids: Sequence[str], period: Period) -> list[dict[str, Any]]:
    with context.database.read() as connection:
        stored, rows = readings.of_devices(connection, ids), modules.of_devices(connection, ids)
        found = devices.get_many(connection, ids)
        for device_id in ids:  # only where a sweep says more than its alpha
            readings.attach_sweeps(
                connection, device_id, [each for each in stored[device_id] if each.reading.sweep_state != "varistor"]
            )
    return [row for key in ids if key in found for row in _rows(found[key], rows[key], stored[key], period)]


def _rows(device: Device, rows: list[Module], stored: list[StoredReading], period: Period) -> Iterator[dict[str, Any]]:
    """A module without readings has a row of its own, unless it is the only one."""
    measured: dict[int, list[dict[str, Any]]] = defaultdict(list)
    for module, _, each in in_surge_order(
        [each for each in stored if each.voided_at is None and period.holds(each.placed_at)],
        modules.replacement_times(rows),
    ):
        as_sweep = {"sweep": orjson.dumps(each.sweep).decode(), "alpha": None} if each.sweep else {}
        measured[module].append({**reading_view(each, module), **as_sweep})
    shared = {name: getattr(device, name) for name in _PLACE} | orjson.loads(device.limits or "{}")
    for view in module_views(rows):
        for values in measured[view["module"]] or [{}] * (len(rows) > 1):
            yield {**values, **view, **shared, "device_id": device.id}
