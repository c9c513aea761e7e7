"""Histories in the form that import and training read."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import orjson

from app.formats.tables.csv_export import csv_chunks, csv_rows
from app.formats.tables.history import EXPORTED, MODULE_COLUMNS
from app.schemas.base import Period
from app.schemas.devices import DeviceFilter
from app.services.access.principals import Principal, read_device
from app.services.context import Context
from app.services.fleet.worklist import condition_for
from app.services.varistors.modules import module_views
from app.services.varistors.readings import in_surge_order, reading_view
from app.services.weighing import EXPORTS, MANY_READINGS, weight_of
from app.storage import devices, modules, readings
from app.storage.devices import Device
from app.storage.modules import Module
from app.storage.readings import StoredReading

_PLACE = ("site", "cabinet", "slot")
_ROWS_AT_ONCE = 2000


def export_history(
    context: Context, who: Principal, wanted: DeviceFilter, device_id: str | None, period: Period
) -> Iterator[str | bytes]:
    """CSV, with a column for any limit that devices have of their own. Retired devices are in it."""
    with context.database.read() as connection:
        if device_id:
            condition = devices.among([read_device(connection, who, device_id, "varistor").id])
        else:
            condition = condition_for(connection, context, who, wanted, retired_too=True)
        limits = sorted({name for text in devices.own_limits(connection, condition) for name in orjson.loads(text)})
        portions = devices.portions(connection, condition, MANY_READINGS)
    columns = list(dict.fromkeys((*EXPORTED, *MODULE_COLUMNS, "online_leakage_ua", *_PLACE, *limits)))
    return chain(csv_chunks(columns, []), *(_portion(context, some, period, columns) for some in portions))


def _portion(context: Context, ids: Sequence[str], period: Period, columns: list[str]) -> Iterator[str | bytes]:
    """A long history is put in order by a helper process, and comes through a file."""
    if len(ids) > 1 or weight_of(context, ids) <= MANY_READINGS:
        yield from _text(context, ids, period, columns)
        return
    with tempfile.TemporaryDirectory(prefix="surgewatch-export-") as folder:
        path = Path(folder) / "rows"
        context.apart(EXPORTS, _write, ids, period, columns, path)
        with path.open("rb") as file:
            yield from iter(lambda: file.read(2**18), b"")


def _write(context: Context, ids: Sequence[str], period: Period, columns: list[str], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(_text(context, ids, period, columns))


def _text(context: Context, ids: Sequence[str], period: Period, columns: list[str]) -> Iterator[str]:
    with context.database.read() as connection:
        stored, rows = readings.of_devices(connection, ids), modules.of_devices(connection, ids)
        found = devices.get_many(connection, ids)
        for device_id in ids:  # only where a sweep says more than its alpha
            readings.attach_sweeps(
                connection, device_id, [each for each in stored[device_id] if each.reading.sweep_state != "varistor"]
            )
    lines = (row for key in ids if key in found for row in _rows(found[key], rows[key], stored[key], period))
    yield from iter(lambda: csv_rows(columns, islice(lines, _ROWS_AT_ONCE)), "")


def _rows(device: Device, rows: list[Module], stored: list[StoredReading], period: Period) -> Iterator[dict[str, Any]]:
    """A module without readings has a row of its own, unless it is the only one."""
    measured = defaultdict(list)
    for module, _, each in in_surge_order(
        [each for each in stored if each.voided_at is None and period.holds(each.placed_at)],
        modules.replacement_times(rows),
    ):
        measured[module].append(each)
    shared = {name: getattr(device, name) for name in _PLACE} | orjson.loads(device.limits or "{}")
    for view in module_views(rows):
        of_module = {**view, **shared, "device_id": device.id}
        for each in measured[view["module"]]:
            as_sweep = {"sweep": orjson.dumps(each.sweep).decode(), "alpha": None} if each.sweep else {}
            yield {**reading_view(each, view["module"]), **as_sweep, **of_module}
        if len(rows) > 1 and not measured[view["module"]]:
            yield of_module
